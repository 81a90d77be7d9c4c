// Package kld cuts text and chats into the sequences whose divergence is measured.
package kld

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/datasets/rows"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
)

const (
	defaultContext      = 2048
	defaultLlamaContext = 512
)

// Check comes before the models are opened, so that a mistake does not wait for a download. It reads the start of each
// source that is no pipe: a megabyte, or fewer rows if limit is not 0.
func Check(sources []task.Source, protocol string, limit int) error {
	for _, source := range sources {
		if source.Path == datasets.Sample {
			continue
		}
		pipe, err := rows.IsPipe(source.Path)
		if err == nil && !pipe {
			err = checkStart(source.Path, protocol, limit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func checkStart(path, protocol string, limit int) error {
	const mostBytes = 1 << 20
	// With no room, a large row is only measured, and left for Prepare to find the memory for.
	reader, err := open(path, protocol, budget.None())
	if err != nil {
		return err
	}
	defer func() { _ = reader.Close() }()
	count, size, prompts := 0, 0, 0
	for entry, err := range reader.Entries() {
		if err != nil || entry.Unread != nil {
			return err
		}
		if entry.Text != nil {
			for piece, err := range entry.Text {
				size += len(piece)
				if err != nil || size >= mostBytes {
					return err
				}
			}
		}
		count, size = count+1, size+chatBytes(entry.Messages)
		if isPrompt(entry) {
			prompts++
		}
		// A prompt gives no sequence, and so does not count towards the limit.
		if limit > 0 && count-prompts == limit || size >= mostBytes {
			return nil
		}
	}
	if prompts == count {
		return fmt.Errorf("%s %w", path, ErrOnlyPrompts)
	}
	return nil
}

func isPrompt(entry datasets.Entry) bool { return entry.Messages != nil && !hasReply(entry.Messages) }

func open(path, protocol string, memory *budget.Budget) (*datasets.Reader, error) {
	reader, err := datasets.OpenCorpus(path, memory)
	if err == nil && protocol == assemble.ProtocolLlamaCpp && !reader.Plain {
		wrong := fmt.Errorf("%s holds rows, but --protocol llama.cpp takes plain text: leave the protocol out", path)
		return nil, errors.Join(wrong, reader.Close())
	}
	return reader, err
}

// Prepare reads the request's data as far as its limit, tokenises them and adds their windows to a work. What the
// budget has no room for is counted in the work's Omitted.
func Prepare(ctx context.Context, request task.Request, w *task.Work) error {
	usual := defaultContext
	if request.Protocol == assemble.ProtocolLlamaCpp {
		usual = defaultLlamaContext
	}
	w.Context = cmp.Or(request.Context, min(usual, cmp.Or(request.ModelContext, usual)))
	for _, source := range request.Data {
		c := &cutter{Request: request, ctx: ctx, work: w, prefix: task.Prefix(request.Tokenizer)}
		if err := c.addSource(source); err != nil {
			return err
		}
	}
	return nil
}

func (c *cutter) addSource(source task.Source) error {
	if source.Path == datasets.Sample {
		return c.addSample(source)
	}
	return c.addFile(source)
}

func (c *cutter) addFile(source task.Source) error {
	reader, err := open(source.Path, c.Protocol, c.Budget)
	if err != nil {
		return err
	}
	defer func() { _ = reader.Close() }()
	if err := c.addEntries(source, reader.Entries(), reader.Plain); err != nil {
		return err
	}
	record(c.work, source, c.fingerprint.sum(!c.full()))
	return nil
}

func record(w *task.Work, source task.Source, fingerprint string) {
	w.Data = append(w.Data,
		results.DataFingerprint{Domain: source.Domain, Source: source.Path, Fingerprint: fingerprint})
}

// addSample gives the built-in sample a domain for each of its kinds, unless it has one. They share its limit.
func (c *cutter) addSample(source task.Source) error {
	var joined string
	for _, kind := range []string{"prose", "code", "chat"} {
		corpus, err := datasets.SampleCorpus(kind)
		switch {
		case err != nil:
			return err
		case c.Protocol == assemble.ProtocolLlamaCpp:
			for _, document := range corpus.Documents {
				if document.Text != "" {
					joined += document.Text + "\n\n"
				}
			}
		case c.full():
		case kind == "chat" && !c.Tokenizer.HasChatTemplate():
			c.work.Warnf("the ref has no chat template, so the sample's chats are left out")
		default:
			own := task.Source{Domain: cmp.Or(source.Domain, kind), Path: source.Path}
			if err := c.addHeld(own, corpus); err != nil {
				return err
			}
		}
	}
	if joined == "" {
		return nil
	}
	return c.addHeld(source, datasets.Corpus{Documents: []datasets.Document{{Text: joined}}, Plain: true})
}

func (c *cutter) addHeld(source task.Source, corpus datasets.Corpus) error {
	before := c.count
	err := c.addEntries(source, corpus.Entries(), corpus.Plain)
	if errors.Is(err, errPromptsTooLong) && before > 0 { // the sample's texts are enough
		c.work.Warnf("no reply in the sample's chats begins within a window of %d tokens, so they are left out",
			c.work.Context)
		return nil
	}
	record(c.work, source, fingerprintOf(corpus.Documents))
	return err
}

// readError is the data's own, and so names its file and its row.
type readError struct{ error }

func (e readError) Unwrap() error { return e.error }

func marked(text iter.Seq2[string, error]) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for piece, err := range text {
			if err != nil {
				err = readError{err}
			}
			if !yield(piece, err) {
				return
			}
		}
	}
}

// addEntries adds the documents of one source, until it has given all the sequences that the limit allows.
func (c *cutter) addEntries(source task.Source, entries iter.Seq2[datasets.Entry, error], plain bool) error {
	c.domain, c.fingerprint, c.overlong = source.Domain, newFingerprint(), overlong{}
	first, row, empty, prompts := c.count, 0, 0, 0
	for entry, err := range entries {
		if err != nil {
			return err
		}
		before, cutBefore := c.count, c.overlong.chats
		row++
		switch err := c.addEntry(entry); {
		case errors.As(err, new(readError)):
			return err
		case err != nil && plain:
			return fmt.Errorf("%s: %w", source.Path, err)
		case err != nil:
			return fmt.Errorf("%s: row %d: %w", source.Path, row, err)
		}
		if c.count == before && c.overlong.chats == cutBefore {
			empty++
		}
		if isPrompt(entry) {
			prompts++
		}
		if c.full() {
			break
		}
	}
	switch {
	case c.count == first && c.overlong.chats > 0:
		return fmt.Errorf("%s: %w of %d tokens: give --ctx %d",
			source.Path, errPromptsTooLong, c.work.Context, c.overlong.longest)
	case prompts == row:
		return fmt.Errorf("%s %w", source.Path, ErrOnlyPrompts)
	case c.count == first:
		return fmt.Errorf("%s has nothing to score: a text needs two tokens, and a chat a reply by the assistant",
			source.Path)
	case empty > 0:
		c.work.Warnf("%s: %d of its rows have nothing to score (under two tokens, or no reply by the assistant), "+
			"and are left out", source.Path, empty)
	}
	c.warnOfOverlong(source.Path)
	return nil
}

func (c *cutter) addEntry(entry datasets.Entry) error {
	switch {
	case entry.Unread != nil:
		c.Budget.Borrow(longChat, bytesPerChatByte*entry.Unread.ChatBytes)
		return c.addUnread(entry.Unread.Documents, entry.Unread.Bytes)
	case entry.Messages != nil:
		c.fingerprint.addChat(entry.Messages)
		return c.addChat(entry.Messages)
	case c.Protocol == assemble.ProtocolLlamaCpp:
		return c.addChunks(c.fingerprint.addText(marked(entry.Text)))
	}
	return c.addText(c.fingerprint.addText(marked(entry.Text)))
}
