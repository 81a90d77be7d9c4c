package kld

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"
	"iter"
	"strconv"

	"github.com/moeval/moeval/datasets"
)

// fingerprint follows a source as it is read.
//
// One that is read to its end is known by its documents. One that --limit cuts short is known by the ids that were
// taken from it, since how far the reading ran ahead of those depends on the format.
// That kind begins with "ids-", since it says nothing about a fingerprint of the other kind.
type fingerprint struct {
	documents, ids hash.Hash
	count          int
}

func newFingerprint() *fingerprint { return &fingerprint{documents: sha256.New(), ids: sha256.New()} }

func (f *fingerprint) begin() {
	f.count++
	if f.count == 1 {
		fmt.Fprint(f.documents, "[")
	} else {
		fmt.Fprint(f.documents, " ")
	}
}

// addChat writes what belongs to tools only where there is any, so that other chats keep the fingerprints that runs
// and profiles have recorded.
func (f *fingerprint) addChat(messages []datasets.Message) {
	f.begin()
	turns := make([]string, len(messages))
	for index, m := range messages {
		turns[index] = fmt.Sprintf("{%q %q %q}", m.Role, m.Content, m.Reasoning)
		if len(m.Calls)+len(m.Tools)+len(m.CallID)+len(m.Name) > 0 {
			turns[index] += fmt.Sprintf("{%q %q %q %q}", m.Calls, m.CallID, m.Name, m.Tools)
		}
	}
	fmt.Fprintf(f.documents, `{"" %s}`, turns)
}

// fingerprintOf is for documents that are held whole, and covers them all whatever the limit.
func fingerprintOf(documents []datasets.Document) string {
	f := newFingerprint()
	for _, document := range documents {
		if document.Messages != nil {
			f.addChat(document.Messages)
		} else {
			f.begin()
			fmt.Fprintf(f.documents, "{%q []}", document.Text)
		}
	}
	return f.sum(true)
}

// addText returns the text, which counts as it is read.
func (f *fingerprint) addText(text iter.Seq2[string, error]) iter.Seq2[string, error] {
	f.begin()
	return func(yield func(string, error) bool) {
		fmt.Fprint(f.documents, `{"`)
		var quoted []byte
		for piece, err := range text {
			quoted = strconv.AppendQuote(quoted[:0], piece)
			f.documents.Write(quoted[1 : len(quoted)-1])
			if !yield(piece, err) {
				return
			}
		}
		fmt.Fprint(f.documents, `" []}`)
	}
}

func (f *fingerprint) addSequence(tokens []int32) {
	encoded, _ := binary.Append(binary.AppendUvarint(nil, uint64(len(tokens))), binary.LittleEndian, tokens)
	f.ids.Write(encoded)
}

// sum takes whether the source was read to its end.
func (f *fingerprint) sum(whole bool) string {
	if !whole {
		return fmt.Sprintf("ids-%x", f.ids.Sum(nil))
	}
	fmt.Fprint(f.documents, "]")
	return fmt.Sprintf("%x", f.documents.Sum(nil))
}
