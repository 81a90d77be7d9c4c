// Package respond runs any benchmark in generate mode: each model answers every problem, and the answers
// are graded.
package respond

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/moeval/moeval/engine/generate"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
)

// Runner holds one benchmark's requests, and then their responses.
type Runner struct {
	Warnings []string

	benchmark string
	task      task.Task
	items     []task.Item
	models    *llm.Group
	settings  task.Settings

	advice  llm.Advice           // the ref's, if the benchmark follows it
	dropped map[llm.Setting]bool // defaults that a server would not apply
	ceiling int                  // the context within which elastic responses end; 0 if none is known

	prompts    []prompt      // [item]
	requests   []llm.Request // [item × sample]
	generators []llm.Generator
	// responses are [model][item × sample], and nil until they have come.
	responses [][]*assemble.Response
	journal   task.Journal
	held      struct{ responses, bytes int64 } // that have come
}

// New prepares the requests, and checks that every model can take them. samples is the benchmark's own number, and
// the settings' Context holds a prompt and its response together.
func New(
	ctx context.Context, settings task.Settings, models *llm.Group, benchmark string, problems task.Task, samples int,
) (*Runner, error) {
	r := &Runner{
		benchmark: benchmark, task: problems, items: problems.Items(), models: models, settings: settings,
		dropped: map[llm.Setting]bool{},
	}
	if err := r.settle(ctx, samples); err != nil {
		return nil, err
	}
	if err := r.loadWhole(); err != nil {
		return nil, err
	}
	if err := r.makePrompts(); err != nil {
		return nil, err
	}
	for index, item := range r.items {
		p := r.prompts[index]
		request := llm.Request{
			Prompt: p.Prompt, Tokens: p.tokens, Sampling: r.sampling(item),
			MaxTokens: p.room, Elastic: r.elastic(item), Stop: r.stops(item), OpensThinking: p.opensThinking,
		}
		for sample := range r.settings.Samples {
			request.Seed = seed(settings.Seed, item.ID, sample)
			r.requests = append(r.requests, request)
		}
	}
	reserved := settings.Budget.Reserved()
	for _, model := range models.Models {
		var generator llm.Generator = model.Server
		if model.Server == nil {
			engine := generate.New(model, models.Tokenizer, settings.Engine(reserved))
			if err := settings.Budget.Defer(engine.Check(r.requests)); err != nil {
				return nil, err
			}
			generator = engine
		}
		r.generators = append(r.generators, generator)
		r.responses = append(r.responses, make([]*assemble.Response, len(r.requests)))
	}
	return r, nil
}

// settle decides how responses are drawn.
func (r *Runner) settle(ctx context.Context, usualSamples int) error {
	if len(r.items) == 0 {
		return errors.New("there are no problems to answer")
	}
	if err := r.checkTemplate(); err != nil {
		return err
	}
	if err := r.takeAdvice(ctx); err != nil {
		return err
	}
	if err := r.negotiate(ctx); err != nil {
		return err
	}
	r.findCeiling(ctx)
	greedy := r.Sampling().Temperature == 0
	switch {
	case r.settings.Samples == 0 && greedy:
		r.settings.Samples = 1 // more would be the same
	case r.settings.Samples == 0:
		r.settings.Samples = usualSamples
	case r.settings.Samples > 1 && greedy:
		r.warnf("at temperature 0 the %d samples of a problem are the same: give --samples 1", r.settings.Samples)
	}
	return ctx.Err()
}

func (r *Runner) stops(item task.Item) []string { return slices.Concat(item.Stop, r.settings.Stop) }

func (r *Runner) warnf(format string, arguments ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, arguments...))
}

// seed depends on nothing else, so that a response is the same whichever others are asked for.
func seed(base uint64, id string, sample int) uint64 {
	digest := sha256.Sum256(fmt.Appendf(nil, "%d %d %s", base, sample, id))
	return binary.LittleEndian.Uint64(digest[:])
}

// Attempts pairs a coder's graded responses with the ref's. A coder counts from 1. Before Run they are
// placeholders, enough for an outline.
func (r *Runner) Attempts(coder int) []assemble.Attempt {
	attempts := make([]assemble.Attempt, len(r.items))
	for index, item := range r.items {
		of := func(model int) (responses []assemble.Response) {
			for _, response := range r.responses[model][index*r.settings.Samples:][:r.settings.Samples] {
				responses = append(responses, *cmp.Or(response, &assemble.Response{}))
			}
			return responses
		}
		attempts[index] = assemble.Attempt{
			ID: item.ID, Group: item.Group, Gold: item.Gold, Labels: item.Labels, Truncated: r.prompts[index].cut,
			Ref: of(0), Coder: of(coder),
		}
	}
	return attempts
}

// Replies returns the ref's first response to each prompt. Before Write they are placeholders.
func (r *Runner) Replies() []assemble.Reply {
	replies := make([]assemble.Reply, len(r.items))
	for index, item := range r.items {
		request := index * r.settings.Samples
		response := r.responses[0][request]
		replies[index] = assemble.Reply{
			ID: item.ID, Domain: item.Group, Prompt: lastWords(item.Prompt),
			Response: *cmp.Or(response, &assemble.Response{}), Unanswered: r.endsInThinking(request, response),
		}
	}
	return replies
}

func lastWords(p llm.Prompt) string {
	if len(p.Messages) == 0 {
		return p.Text
	}
	return p.Messages[len(p.Messages)-1].Content
}

// noun is what messages call an item.
func (r *Runner) noun() string {
	if r.benchmark == results.KLD {
		return "prompt"
	}
	return "problem"
}
