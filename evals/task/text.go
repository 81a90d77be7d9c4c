package task

import (
	"iter"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/internal/budget"
)

// Piece is the ids of the next part of a text, or the size of a part that there was no memory to encode.
type Piece struct {
	IDs    []int32
	Unread int64 // bytes
}

// TokensIn is a generous guess at the tokens in a text that was not encoded. A space can be several.
func TokensIn(bytes int64) int64 { return bytes + bytes/2 }

var (
	longWord = budget.Use{
		Needs:  "the longest stretch of text that the tokenizer must take in one piece needs",
		Advice: "break that stretch into words or rows",
	}
	wholeText = budget.Use{
		Needs:  "a server's tokenizer must be sent each text whole, which needs",
		Advice: "give a shorter text, or rows",
	}
)

// uncut is the stream of a tokenizer that cannot tell where a text may be cut.
type uncut func(text string) ([]int32, error)

func (uncut) LastCut(string) int                    { return 0 }
func (u uncut) Encode(text string) ([]int32, error) { return u(text) }

// Encode yields the ids that the tokenizer gives for a whole text, while it holds and reads only a part of it. With
// plain, the text of a special token is ordinary text. memory may be nil.
func Encode(
	tokenizer llm.Tokenizer, text iter.Seq2[string, error], plain bool, memory *budget.Budget,
) iter.Seq2[Piece, error] {
	// Encoding takes so many bytes for each byte of a part that has no cut: to match and merge it, or to send it.
	const toMerge, toSend = 160, 40
	// A text up to this size is not worth cutting.
	const shortText = 16 << 10
	return func(yield func(Piece, error) bool) {
		var stream llm.TextStream = uncut(tokenizer.Encode)
		use, cost := wholeText, int64(toSend)
		if streamer, streams := tokenizer.(llm.Streamer); streams {
			stream, use, cost = streamer.NewStream(plain), longWord, toMerge
		} else if plain {
			stream = uncut(tokenizer.EncodePlain)
		}
		var pending []byte
		var unread int64 // in place of pending, once that has outgrown the memory
		flush := func(end string) bool {
			if unread > 0 {
				return yield(Piece{Unread: unread + int64(len(end))}, nil)
			}
			ids, err := stream.Encode(string(pending) + end)
			return yield(Piece{IDs: ids}, err) && err == nil
		}
		for piece, err := range text {
			if err != nil {
				yield(Piece{}, err)
				return
			}
			size, cut := unread+int64(len(pending)+len(piece)), 0
			if size > shortText {
				cut = stream.LastCut(piece)
			}
			switch {
			case cut > 0:
				if !flush(piece[:cut]) {
					return
				}
				pending, unread = []byte(piece[cut:]), 0
			case memory.Borrow(use, cost*size) && unread == 0:
				pending = append(pending, piece...)
			default:
				pending, unread = nil, size
			}
		}
		flush("")
	}
}
