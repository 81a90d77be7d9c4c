package datasets

import (
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/moeval/moeval/datasets/rows"
	"github.com/moeval/moeval/internal/budget"
)

// Reader gives the documents of a file one at a time, and reads no further than it is asked to.
type Reader struct {
	// Plain says that the file is plain text, not rows. It is then the one Entry.
	Plain bool
	// PrefersPrompts, which is the caller's to set, takes the prompt of a row that has a text too.
	PrefersPrompts bool

	stream *rows.Stream
	count  int
}

// Entry is a document that is being read: a text, a chat, or what there was no memory for. One field is set.
type Entry struct {
	// Text comes in pieces of whole characters. It can be read once, before the Reader moves on.
	Text     iter.Seq2[string, error]
	Messages []Message
	Unread   *Unread
}

// Unread describes documents that were passed over, by upper bounds.
type Unread struct {
	Documents, Bytes int64
	ChatBytes        int64 // of the longest chat among them
}

// OpenCorpus opens what ReadCorpus reads, apart from the Sample.
//
// The type of memory is internal: it serves moeval's command. If it is nil, nothing is left Unread.
func OpenCorpus(path string, memory *budget.Budget) (*Reader, error) {
	stream, err := rows.OpenStream(path, corpusLayout, memory)
	if err != nil {
		return nil, err
	}
	return newReader(stream), nil
}

func newReader(stream *rows.Stream) *Reader { return &Reader{Plain: stream.IsPlain(), stream: stream} }

// Close closes the file.
func (r *Reader) Close() error { return r.stream.Close() }

// Entries yields at least one document, or an error. Rows in which there is nothing are left out.
func (r *Reader) Entries() iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		if r.Plain {
			yield(Entry{Text: r.stream.Text()}, nil)
			return
		}
		for {
			entry, err := r.next()
			if errors.Is(err, io.EOF) || !yield(entry, err) || err != nil {
				return
			}
		}
	}
}

func (r *Reader) next() (Entry, error) {
	for {
		row, err := r.stream.Next()
		if skipped, is := errors.AsType[*rows.Skipped](err); is {
			r.count++
			unread := &Unread{Documents: skipped.Rows, Bytes: skipped.Bytes}
			if skipped.Columns.Has(chatColumns...) || skipped.Columns.Has(promptColumn) {
				unread.ChatBytes = skipped.RowBytes
			}
			return Entry{Unread: unread}, nil
		}
		if errors.Is(err, io.EOF) && r.count == 0 {
			return Entry{}, fmt.Errorf("%s: the text of every row is empty", r.stream.Name)
		} else if err != nil {
			return Entry{}, err
		}
		entry, err := entryOf(row, r.PrefersPrompts)
		if err != nil {
			return Entry{}, r.stream.At(row, err)
		}
		if entry.Text != nil || entry.Messages != nil {
			r.count++
			return entry, nil
		}
	}
}

// Entries gives the documents of a corpus as a Reader would.
func (c Corpus) Entries() iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for _, document := range c.Documents {
			entry := Entry{Messages: document.Messages}
			if document.Messages == nil {
				entry.Text = rows.TextOf(document.Text).Pieces()
			}
			if !yield(entry, nil) {
				return
			}
		}
	}
}
