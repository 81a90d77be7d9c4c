package kld

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/task"
)

// cutter makes the sequences of one source.
type cutter struct {
	task.Request
	ctx    context.Context
	work   *task.Work
	prefix []int32

	domain      string
	fingerprint *fingerprint
	overlong    overlong
	count       int // of its sequences, kept or not
}

func (c *cutter) full() bool { return c.Limit > 0 && c.count >= c.Limit }

// addText cuts a text into windows, each of which starts anew.
func (c *cutter) addText(text iter.Seq2[string, error]) error {
	room := c.work.Context - len(c.prefix)
	var ids []int32
	for part, err := range task.Encode(c.Tokenizer, text, false, c.Budget) {
		if err == nil && part.Unread > 0 {
			err = c.addUnread(1, part.Unread)
		}
		for ids = append(ids, part.IDs...); err == nil && len(ids) >= room && !c.full(); ids = ids[room:] {
			err = c.add(slices.Concat(c.prefix, ids[:room]), task.Everything, nil)
		}
		if err != nil || c.full() {
			return err
		}
	}
	return c.add(slices.Concat(c.prefix, ids), task.Everything, nil)
}

// mostOmitted is the number of tokens after which data that do not fit are no longer counted.
const mostOmitted = 1 << 27

// add keeps a sequence that has something to score, or if the budget has no room for it, counts it. words may be nil:
// see task.Work.Append.
func (c *cutter) add(tokens []int32, scored func(position int) bool, words []int32) error {
	sequence := c.work.Sequence(tokens, scored)
	if sequence.Scored == nil {
		return nil
	}
	c.count++
	c.fingerprint.addSequence(tokens)
	// The pass is planned for the sequence that takes most, so that one is kept in any case.
	if c.Budget.Keep(task.HeldBytes(sequence)+4*int64(len(words))) || c.work.Outdoes(sequence) {
		c.work.Append(c.domain, sequence, words)
		return c.ctx.Err()
	}
	c.work.Omitted.Add(stream.SizeOf(sequence))
	if c.work.Omitted.Tokens > mostOmitted {
		return fmt.Errorf("it has more than %d million tokens, far more than --memory holds: "+
			"take less of it with --limit", mostOmitted/1_000_000)
	}
	return c.ctx.Err()
}

// addUnread counts the most that some documents could give. One window of zeros stands for them in the plans.
func (c *cutter) addUnread(documents, bytes int64) error {
	window := int64(c.work.Context)
	tokens := task.TokensIn(bytes) + documents
	sequences, least := documents+tokens/(window-1), max(tokens/window/8, 1)
	if c.Limit > 0 {
		sequences = min(sequences, int64(c.Limit-c.count))
		tokens, least = min(tokens, sequences*window), min(least, sequences)
	}
	c.work.Omitted.Add(stream.Size{Sequences: sequences, Tokens: tokens, Scored: tokens})
	c.Budget.Drop(task.SequenceBytes*sequences + 4*tokens)
	if standIn := c.work.Sequence(make([]int32, min(window, tokens+1)), task.Everything); c.work.Outdoes(standIn) {
		c.work.Append(c.domain, standIn, nil)
	}
	c.count += int(least)
	return c.ctx.Err()
}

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
