package tokenizer

import (
	"math"
	"slices"
	"unicode/utf8"
)

// SentencePiece's constants, in the units of its scores, which are log-probabilities.
const (
	unknownPenalty   = 10  // an unknown character scores so far below the worst piece
	userDefinedBonus = 0.1 // for each byte but the first
	rebaseBeyond     = 1e5 // a running sum this large is brought back to 0
)

// unigram cuts a text into the pieces whose scores have the highest sum.
//
// The library adds in float32 from the start of the text, and the rounding decides between cuts that tie, such as
// "aa a" and "a aa". So a text is searched whole, never by words.
type unigram struct {
	// ids has each piece, and with the id none, each other string with which a piece begins.
	ids          map[string]int32
	scores       []float32 // by id
	unknownScore float32
}

func newUnigram(pieces []sentencePiece) *unigram {
	u := &unigram{ids: make(map[string]int32, 2*len(pieces)), scores: make([]float32, len(pieces))}
	worst := float32(math.MaxFloat32)
	for id, piece := range pieces {
		switch piece.kind {
		case typeNormal:
			u.scores[id] = piece.score
			worst = min(worst, piece.score)
		case typeUserDefined:
			u.scores[id] = float32(userDefinedBonus * float64(len(piece.spelling)-1))
		default:
			continue
		}
		for end := range piece.spelling {
			if _, found := u.ids[piece.spelling[:end]]; !found {
				u.ids[piece.spelling[:end]] = none
			}
		}
		u.ids[piece.spelling] = int32(id)
	}
	u.unknownScore = worst - unknownPenalty
	return u
}

// path is the best way found to cut a text up to some byte.
type path struct {
	score    float32
	id, size int32 // of its last piece, in bytes; size is 0 until there is one
}

// segment appends the best pieces to symbols, which must be empty. A character that no piece covers has the id none.
func (u *unigram) segment(symbols []symbol, text string) []symbol {
	best := make([]path, len(text)+1) // by the byte at which they end
	furthest := 0
	extend := func(start, end int, id int32, score float32) {
		if sum := best[start].score + score; best[end].size == 0 || sum > best[end].score {
			best[end] = path{sum, id, int32(end - start)}
		}
		furthest = max(furthest, end)
	}
	for start, first := range text {
		if sum := best[start].score; sum < -rebaseBeyond || sum > rebaseBeyond {
			for at := start; at <= furthest; at++ {
				best[at].score -= sum
			}
		}
		for offset, last := range text[start:] {
			end := start + offset + utf8.RuneLen(last)
			id, begins := u.ids[text[start:end]]
			if !begins {
				break
			}
			if id != none {
				extend(start, end, id, u.scores[id])
			}
		}
		end := start + utf8.RuneLen(first)
		if id, begins := u.ids[text[start:end]]; !begins || id == none {
			extend(start, end, none, u.unknownScore)
		}
	}
	for end := int32(len(text)); end > 0; end -= best[end].size {
		symbols = append(symbols, symbol{id: best[end].id, start: end - best[end].size, end: end})
	}
	slices.Reverse(symbols)
	return symbols
}
