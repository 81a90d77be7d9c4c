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
	"github.com/moeval/moeval/evals/longrun"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/results/assemble"
)

// Options say how responses are drawn. What is 0 or nil is left to the ref or to each item.
type Options struct {
	Samples, MaxTokens      int
	UsualSamples            int // the benchmark's own number, unless decoding is greedy; required
	Temperature, TopP       *float64
	TopK                    *int
	MinP, RepetitionPenalty *float64
	Stop                    []string // besides the item's own
	Thinking                *bool
	Effort                  string
	Seed                    uint64
	Context                 int // tokens of prompt and response together; 0 for no limit

	Threads int
	Exact   bool
	Memory  int64
	Budget  *budget.Budget // of that Memory; it takes any shortfall of the plans, and may be nil
	Long    longrun.Options
	// Phase is told when a model starts to generate and when grading starts, and Progress how far that is.
	Phase    func(name string)
	Progress func(done float64, detail string)
}

// Runner holds one benchmark's requests, and then their responses.
type Runner struct {
	Warnings []string

	benchmark string
	task      task.Task
	items     []task.Item
	lineup    *llm.Group
	options   Options

	advice  llm.Advice           // the ref's, if the benchmark follows it
	dropped map[llm.Setting]bool // defaults that a server would not apply
	ceiling int                  // the context within which elastic responses end; 0 if none is known

	prompts    []prompt      // [item]
	requests   []llm.Request // [item × sample]
	generators []llm.Generator
	// responses are [model][item × sample], and nil until they have come.
	responses [][]*assemble.Response
	journal   Journal
	held      struct{ responses, bytes int64 } // that have come
}

// New prepares the requests, and checks that every model can take them.
func New(ctx context.Context, benchmark string, problems task.Task, models *llm.Group, options Options) (*Runner, error) {
	r := &Runner{
		benchmark: benchmark, task: problems, items: problems.Items(), lineup: models, options: options,
		dropped: map[llm.Setting]bool{},
	}
	if err := r.settle(ctx); err != nil {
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
		for sample := range r.options.Samples {
			request.Seed = seed(options.Seed, item.ID, sample)
			r.requests = append(r.requests, request)
		}
	}
	reserved := options.Budget.Reserved()
	for _, model := range models.Models {
		var generator llm.Generator = model.Server
		if model.Server == nil {
			engine := generate.New(model, models.Tokenizer, generate.Options{
				Threads: options.Threads, Exact: options.Exact, Memory: options.Memory, Reserved: reserved,
			})
			if err := options.Budget.Defer(engine.Check(r.requests)); err != nil {
				return nil, err
			}
			generator = engine
		}
		r.generators, r.responses = append(r.generators, generator), append(r.responses, make([]*assemble.Response, len(r.requests)))
	}
	return r, nil
}

// settle decides how responses are drawn.
func (r *Runner) settle(ctx context.Context) error {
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
	case r.options.Samples == 0 && greedy:
		r.options.Samples = 1 // more would be the same
	case r.options.Samples == 0:
		r.options.Samples = r.options.UsualSamples
	case r.options.Samples > 1 && greedy:
		r.warnf("at temperature 0 the %d samples of a problem are the same: give --samples 1", r.options.Samples)
	}
	return ctx.Err()
}

func (r *Runner) stops(item task.Item) []string { return slices.Concat(item.Stop, r.options.Stop) }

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
			for _, response := range r.responses[model][index*r.options.Samples:][:r.options.Samples] {
				responses = append(responses, *cmp.Or(response, &assemble.Response{}))
			}
			return responses
		}
		attempts[index] = assemble.Attempt{
			ID: item.ID, Group: item.Group, Gold: item.Gold, Labels: item.Labels, Truncated: r.prompts[index].cut, Ref: of(0), Coder: of(coder),
		}
	}
	return attempts
}
