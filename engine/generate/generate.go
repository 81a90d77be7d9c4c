// Package generate writes responses with the built-in engine. All of them are decoded together, so that
// each weight that is read serves many, and each is the same as it would be alone.
package generate

import (
	"context"
	"runtime"
	"runtime/metrics"
	"slices"
	"time"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
)

// Options are the engine's.
type Options = stream.Options

// Engine is an llm.Generator. It needs each request's Tokens.
type Engine struct {
	model     llm.Model
	tokenizer llm.Tokenizer
	options   Options
}

// New returns a generator for a model that is no server.
func New(model llm.Model, tokenizer llm.Tokenizer, options Options) *Engine {
	return &Engine{model, tokenizer, options.OnHost()}
}

// Check reports whether the requests can be begun within the memory budget, and unless they are elastic, finished.
// It reads no weights.
func (e *Engine) Check(requests []llm.Request) error {
	_, err := e.planStage(requests, 0)
	return err
}

// Generate implements llm.Generator. Responses that outgrow a plan go on, together, under the next.
func (e *Engine) Generate(
	ctx context.Context, requests []llm.Request, progress func(tokens int), done func(int, llm.Response) error,
) error {
	s := newScheduler(e, requests)
	for reached := 0; len(s.waiting) > 0; reached = s.plan.longest {
		var unfinished []llm.Request
		for _, r := range s.waiting {
			unfinished = append(unfinished, *r.Request)
		}
		p, err := e.planStage(unfinished, reached)
		if err != nil {
			return err
		}
		if err := s.follow(ctx, p, progress, done); err != nil {
			return err
		}
	}
	return nil
}

// Time answers a request twice, and returns how long each step took the second time: the prompt's, then each
// further token's. By then the weights that it needs have been read and packed, if they can stay so.
func (e *Engine) Time(ctx context.Context, request llm.Request) (steps []time.Duration, err error) {
	p, err := e.planStage([]llm.Request{request}, 0) // a plan for one response has the second wait
	if err != nil {
		return nil, err
	}
	s, last := newScheduler(e, []llm.Request{request, request}), time.Now()
	second := s.waiting[1]
	progress := func(int) {
		if len(second.tokens) > 0 {
			steps = append(steps, time.Since(last))
		}
		last = time.Now()
	}
	err = s.follow(ctx, p, progress, func(int, llm.Response) error { return nil })
	return steps, err
}

// follow finishes the responses that wait, but for those that outgrow the plan, which wait again afterwards.
func (s *scheduler) follow(ctx context.Context, p *plan, progress func(int), done func(int, llm.Response) error) error {
	dev, err := s.options.OpenDevice(ctx, p.activationBytes)
	if err != nil {
		return err
	}
	defer dev.Close()
	if p.resident {
		defer s.model.DropViews()
		if err := dev.KeepResident(p.packed); err != nil {
			return err
		}
	}
	s.plan, s.dev = p, dev
	for len(s.active)+len(s.waiting) > 0 {
		s.balance()
		drawn, finished := s.step()
		if dev.Err() != nil {
			return dev.Err()
		}
		for _, r := range finished {
			if err := done(r.index, r.response(s.tokenizer)); err != nil {
				return err
			}
		}
		s.generated += drawn
		if progress != nil {
			progress(s.generated)
		}
	}
	s.waiting, s.outgrown = s.outgrown, nil
	return nil
}

// scheduler keeps as many responses going as their caches leave room for.
type scheduler struct {
	*Engine
	plan            *plan
	dev             device.Device
	active, waiting []*writer // oldest first
	outgrown        []*writer // unfinished, and as long as the plan allows
	candidates      [][]int32 // each worker's scratch for sampling
	generated       int       // tokens
	previousCaches  uint64    // their caches' bytes at the previous step
}

func newScheduler(e *Engine, requests []llm.Request) *scheduler {
	s := &scheduler{Engine: e, candidates: make([][]int32, e.options.Threads)}
	for index := range requests {
		s.waiting = append(s.waiting, newWriter(index, &requests[index]))
	}
	return s
}

// balance sets the youngest responses aside if the next step would not fit, or else starts more.
func (s *scheduler) balance() {
	var bytes int64
	for _, r := range s.active {
		if short := s.model.Network.ShortContext; r.cache.Reach <= short && r.length() > short {
			r.cache = &blocks.Cache{Reach: r.length()} // its keys are rotated for a short sequence
		}
		bytes += s.plan.cacheOf(r.length())
	}
	for bytes > s.plan.cacheBytes && len(s.active) > 1 {
		r := s.active[len(s.active)-1]
		r.cache = nil
		s.active, s.waiting = s.active[:len(s.active)-1], slices.Insert(s.waiting, 0, r)
		bytes -= s.plan.cacheOf(r.length())
	}
	// A response starts only if all can then grow by a page, lest it be set aside again at once.
	for len(s.waiting) > 0 && len(s.active) < s.plan.stepResponses {
		r := s.waiting[0]
		more := s.plan.cacheOf(r.length())
		if len(s.active) > 0 && bytes+more+int64(len(s.active)+1)*s.plan.pageBytes > s.plan.cacheBytes {
			break
		}
		r.cache = &blocks.Cache{Reach: r.length()}
		s.active, s.waiting = append(s.active, r), s.waiting[1:]
		bytes += more
	}
	s.collect()
}

// collect runs the collector if the heap exceeds the plan. Left alone, it would wait until the caches'
// memory had doubled.
func (s *scheduler) collect() {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	var caches uint64
	for _, r := range s.active {
		caches += uint64(r.cache.Bytes())
	}
	used, live, slack := heap[0].Value.Uint64(), heap[1].Value.Uint64(), uint64(s.options.Memory/16)
	if used > caches+uint64(s.options.Reserved)+slack && (used > live+slack || caches < s.previousCaches) {
		runtime.GC()
	}
	s.previousCaches = caches
}

// step feeds the prompts that are new or, if there are none, every response's next tokens. The two are
// kept apart since latent attention computes them differently, and no response may depend on the others.
func (s *scheduler) step() (drawn int, finished []*writer) {
	starting := slices.ContainsFunc(s.active, func(r *writer) bool { return r.cache.Length() == 0 })
	room := s.plan.stepTokens
	if !starting {
		room = device.PagePositions + s.plan.stepResponses - 1
	}
	var batch blocks.Batch
	var owners []int
	var rows []int32
	var drawing []*writer
	for _, r := range s.active {
		if starting != (r.cache.Length() == 0) || len(batch.Tokens)+len(r.pending()) > room {
			continue
		}
		batch.Extend(r.pending(), r.cache)
		owners = append(owners, r.index)
		if r.cache.Length() == r.length() {
			rows, drawing = append(rows, int32(len(batch.Tokens)-1)), append(drawing, r)
		}
	}

	s.dev.Rewind(device.Mark{})
	tokens := s.draw(drawing, stream.Step(s.dev, s.model.Model, batch, owners, rows))
	for index, r := range drawing {
		if r.accept(tokens[index], s.Engine) {
			r.cache, finished = nil, append(finished, r)
		} else if r.length() >= s.plan.longest {
			r.cache, s.outgrown = nil, append(s.outgrown, r)
		}
	}
	s.active = slices.DeleteFunc(s.active, func(r *writer) bool { return r.cache == nil })
	return len(drawing), finished
}

// draw returns each response's next token, from its row of the logits.
func (s *scheduler) draw(drawing []*writer, logits device.Tensor) []int32 {
	tokens := make([]int32, len(drawing))
	if s.dev.Idle() {
		return tokens
	}
	values, vocabulary := s.dev.Download(logits), min(logits.Width, s.tokenizer.Size()) // padding is never drawn
	s.options.InParallel(len(drawing), func(worker, index int) {
		if s.candidates[worker] == nil {
			s.candidates[worker] = make([]int32, vocabulary)
		}
		tokens[index] = drawing[index].draw(values[index*logits.Width:][:vocabulary], s.candidates[worker])
	})
	return tokens
}
