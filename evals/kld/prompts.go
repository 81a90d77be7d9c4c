package kld

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/internal/caveat"
	"github.com/moeval/moeval/results/page"
)

// ReplyTokens is the limit of a reply that the ref writes, unless the user gives another.
const ReplyTokens = 512

// ErrOnlyPrompts is wrapped by the error for data in which every row awaits its first reply.
var ErrOnlyPrompts = errors.New("has only prompts, and no reply by the assistant to score")

// Prompts are what the ref is to reply to. They are a task.Task with nothing to grade.
type Prompts struct{ items []task.Item }

// Items implements task.Task.
func (p *Prompts) Items() []task.Item { return p.items }

// Grade implements task.Task.
func (*Prompts) Grade(context.Context, int, task.Reply) (task.Verdict, error) {
	return task.Verdict{}, errors.ErrUnsupported
}

// ReadPrompts reads the settings' data as far as their limit, and records them in a work. It needs no model. What the
// budget has no room for is told to its Omit.
func ReadPrompts(settings task.Settings, w *task.Work) (*Prompts, error) {
	prompts := new(Prompts)
	for index, source := range settings.Data {
		r := promptReader{Prompts: prompts, source: source, limit: settings.Limit, budget: settings.Budget}
		if len(settings.Data) > 1 {
			r.idPrefix = strconv.Itoa(index+1) + "-"
		}
		if err := r.read(w); err != nil {
			return nil, err
		}
	}
	if len(prompts.items) == 0 {
		return nil, settings.Budget.Err()
	}
	return prompts, nil
}

// promptReader adds the prompts of one source.
type promptReader struct {
	*Prompts
	source   task.Source
	idPrefix string
	limit    int
	budget   *budget.Budget

	fingerprint    *fingerprint
	rows, answered int // the latter end with a reply
}

func (r *promptReader) read(w *task.Work) error {
	if r.source.Path == datasets.Sample {
		corpus, err := datasets.SampleCorpus("chat")
		if err != nil {
			return err
		}
		return r.addAll(corpus.Entries(), w)
	}
	reader, err := datasets.OpenCorpus(r.source.Path, r.budget)
	if err != nil {
		return err
	}
	defer func() { _ = reader.Close() }()
	if reader.Plain {
		return fmt.Errorf(`%s is plain text, which has no prompts: give rows {"prompt"} or {"messages"}, `+
			"or leave out --mode generate", r.source.Path)
	}
	reader.PrefersPrompts = true
	return r.addAll(reader.Entries(), w)
}

func (r *promptReader) addAll(entries iter.Seq2[datasets.Entry, error], w *task.Work) error {
	r.fingerprint = newFingerprint()
	for entry, err := range entries {
		if err != nil {
			return err
		}
		r.rows++
		if err := r.add(entry); err != nil {
			return fmt.Errorf("%s: row %d: %w", r.source.Path, r.rows, err)
		}
		if r.rows == r.limit {
			break
		}
	}
	record(w, r.source, r.fingerprint.sum(true))
	if r.answered > 0 && r.source.Path != datasets.Sample {
		w.Warnf("%s: the ref writes the last reply of %s anew; without --mode generate, the file's own are scored"+
			caveat.Harmless, r.source.Path, page.Count(r.answered, "chat"))
	}
	return nil
}

func (r *promptReader) add(entry datasets.Entry) error {
	switch {
	case entry.Unread != nil:
		r.budget.Omit(entry.Unread.Documents, entry.Unread.Bytes)
		return nil
	case entry.Messages == nil:
		return errors.New(`it is a text, and no prompt: call its column "prompt", or leave out --mode generate`)
	}
	messages := entry.Messages
	for len(messages) > 0 && messages[len(messages)-1].Role == "assistant" {
		messages = messages[:len(messages)-1]
	}
	asks := func(message datasets.Message) bool { return message.Role == "user" }
	if !slices.ContainsFunc(messages, asks) {
		return errors.New("it has no message by the user to reply to; remove it")
	}
	if len(messages) < len(entry.Messages) {
		r.answered++
	}
	r.fingerprint.addChat(messages)

	const bytesPerByte = 8 // as text, and as ids in the prompt, the request and the sequence
	size := int64(chatBytes(messages))
	if !r.budget.Borrow(longChat, bytesPerChatByte*size) || !r.budget.Keep(task.SequenceBytes+bytesPerByte*size) {
		r.budget.Omit(1, size)
		return nil
	}
	r.items = append(r.items, task.Item{
		ID: r.idPrefix + strconv.Itoa(r.rows), Group: r.source.Domain,
		Prompt: llm.Prompt{Messages: forModels(messages)},
		// Unless its files advise otherwise, the ref draws from its own distribution as it is.
		MaxTokens: ReplyTokens, Sampling: llm.Sampling{Temperature: 1, TopP: 1}, Open: true,
	})
	return nil
}
