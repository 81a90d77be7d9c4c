package kld

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/moeval/moeval/evals/task"
)

// addChunks cuts a text as llama-perplexity does: whole chunks only, BOS in place of each one's first
// token, and the tokens after the middle one scored.
func (c *cutter) addChunks(text iter.Seq2[string, error]) error {
	size := c.work.Context
	secondHalf := func(position int) bool { return position > size/2 }
	ids, total := slices.Clone(c.prefix), len(c.prefix)
	for part, err := range task.Encode(c.Tokenizer, withoutLastLineEnd(text), true, c.Budget) {
		if err == nil && part.Unread > 0 {
			total, err = total+2*size, c.addUnread(1, part.Unread)
		}
		total += len(part.IDs)
		for ids = append(ids, part.IDs...); err == nil && len(ids) >= size; ids = ids[size:] {
			if !c.full() {
				err = c.add(slices.Concat(c.prefix, ids[len(c.prefix):size]), secondHalf, nil)
			}
		}
		if err != nil || c.full() && total/2 >= size {
			return err
		}
	}
	if total/2 < size {
		return fmt.Errorf("it has %d tokens, and --protocol llama.cpp needs two chunks of %d: "+
			"give more text or a shorter --ctx", total, size)
	}
	return nil
}

func withoutLastLineEnd(text iter.Seq2[string, error]) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		held := ""
		for piece, err := range text {
			piece = held + piece
			body := strings.TrimSuffix(piece, "\n")
			held = piece[len(body):]
			if !yield(body, err) {
				return
			}
		}
	}
}
