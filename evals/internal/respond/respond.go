// Package respond runs any benchmark in generate mode: each model answers every problem, and the answers
// are graded.
package respond

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/moeval/moeval/evals/internal/task"
	"github.com/moeval/moeval/internal/engine/generate"
	"github.com/moeval/moeval/internal/engine/lineup"
	"github.com/moeval/moeval/internal/engine/stream"
	"github.com/moeval/moeval/internal/evals/longrun"
	"github.com/moeval/moeval/internal/results/assemble"
	"github.com/moeval/moeval/results"
)

// Options say how responses are drawn. What is 0 or nil is left to each item; Samples is required.
type Options struct {
	Samples, MaxTokens int
	Temperature, TopP  *float64
	TopK               int
	Stop               []string // besides the item's own
	Thinking           *bool
	Seed               uint64
	Context            int // tokens of prompt and response together; 0 for no limit

	Threads int
	Exact   bool
	Memory  int64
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
	lineup    *lineup.Lineup
	options   Options

	prompts    []prompt         // [item]
	requests   []lineup.Request // [item × sample]
	generators []lineup.Generator
	// responses are [model][item × sample], and nil until they have come.
	responses [][]*assemble.Response
	journal   Journal
}

// New prepares the requests, and checks that every model can take them.
func New(benchmark string, problems task.Task, models *lineup.Lineup, options Options) (*Runner, error) {
	r := &Runner{benchmark: benchmark, task: problems, lineup: models, options: options}
	if err := r.makePrompts(); err != nil {
		return nil, err
	}
	for index, item := range r.items {
		request := lineup.Request{
			Prompt: r.prompts[index].Prompt, Tokens: r.prompts[index].tokens, Sampling: r.sampling(item),
			MaxTokens: r.prompts[index].room, Stop: slices.Concat(item.Stop, options.Stop),
		}
		for sample := range options.Samples {
			request.Seed = seed(options.Seed, item.ID, sample)
			r.requests = append(r.requests, request)
		}
	}
	if options.Samples > 1 && r.Sampling().Temperature == 0 {
		r.warnf("at temperature 0 the %d samples of a problem are the same: give --samples 1", options.Samples)
	}
	reserved := stream.ProcessBytes()
	for _, model := range models.Models {
		var generator lineup.Generator = model.Server
		if model.Server == nil {
			engine := generate.New(model, models.Tokenizer, generate.Options{
				Threads: options.Threads, Exact: options.Exact, Memory: options.Memory, Reserved: reserved,
			})
			if err := engine.Check(r.requests); err != nil {
				return nil, err
			}
			generator = engine
		}
		r.generators, r.responses = append(r.generators, generator), append(r.responses, make([]*assemble.Response, len(r.requests)))
	}
	return r, nil
}

func (r *Runner) warnf(format string, arguments ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, arguments...))
}

// seed depends on nothing else, so that a response is the same whichever others are asked for.
func seed(base uint64, id string, sample int) uint64 {
	digest := sha256.Sum256(fmt.Appendf(nil, "%d %d %s", base, sample, id))
	return binary.LittleEndian.Uint64(digest[:])
}

func (r *Runner) sampling(item task.Item) lineup.Sampling {
	return lineup.Sampling{
		Temperature: *cmp.Or(r.options.Temperature, &item.Sampling.Temperature),
		TopP:        *cmp.Or(r.options.TopP, &item.Sampling.TopP),
		TopK:        cmp.Or(r.options.TopK, item.Sampling.TopK),
	}
}

// Sampling returns the settings as resolved. Where the items' own differ, it has the highest temperature,
// and no MaxTokens.
func (r *Runner) Sampling() results.Sampling {
	first := r.sampling(r.items[0])
	resolved := results.Sampling{
		Temperature: first.Temperature, TopP: first.TopP, TopK: first.TopK,
		MaxTokens: r.maxTokens(r.items[0]), Thinking: r.options.Thinking, Seed: r.options.Seed,
	}
	for _, item := range r.items {
		if resolved.Temperature = max(resolved.Temperature, r.sampling(item).Temperature); r.maxTokens(item) != resolved.MaxTokens {
			resolved.MaxTokens = 0
		}
	}
	return resolved
}

func (r *Runner) maxTokens(item task.Item) int { return cmp.Or(r.options.MaxTokens, item.MaxTokens) }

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
