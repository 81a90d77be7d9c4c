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
// One that is read to its end is known by its documents, as Work.Record would have it. One that --limit cuts short is
// known by the ids that were taken from it, since how far the reading ran ahead of those depends on the format.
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

func (f *fingerprint) addChat(messages []datasets.Message) {
	f.begin()
	fmt.Fprintf(f.documents, "%q", datasets.Document{Messages: messages})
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
