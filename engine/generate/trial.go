package generate

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/paging"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/kernels/vector"
	"github.com/moeval/moeval/metrics/divergence"
)

// Forced tokens are the same for every profile.
type Forced []int32

// Generated tokens are those that one profile chose, greedily, from its own logits.
type Generated []int32

// Trial is one prompt.
type Trial struct {
	// Context is prefilled densely, and may be empty. Question, of one token or more, follows through each profile's
	// cache.
	Context, Question []int32
	// Forced, which may be empty, follows the question, and each of its tokens is scored.
	Forced Forced
	// After the question each profile also generates, until it has MaxTokens or Finished, which may be nil, says so.
	MaxTokens int
	Finished  func(Generated) bool
}

// Outcome is what one profile did.
type Outcome struct {
	Scores    []Score   `saved:"Scores"` // for each forced token
	Generated Generated `saved:"Generated"`
	// Steps is the time of each decode step, and Attention that of the paged layers' attention within it. The
	// question's last token is the first step.
	Steps     []time.Duration `saved:"Steps"`
	Attention []time.Duration `saved:"Attention"`
	// Prefill is the context's time, which all profiles share, and Packing that of this one's copy.
	Prefill time.Duration `saved:"Prefill"`
	Packing time.Duration `saved:"Packing"`

	// These are of the cache after the last generated token but one, when it held Length positions.
	Length int         `saved:"Length"`
	Bytes  int64       `saved:"Bytes"` // in the paged layers, for the dense cache too
	Size   paging.Size `saved:"Size"`  // zero for the dense cache
	// Counts covers the packing and the decode steps, except that Mass and Watched are of the forced tokens.
	Counts paging.Counts `saved:"Counts"`
}

// Score compares a profile's prediction of one forced token with the dense cache's.
type Score struct {
	KLD                 float64 `saved:"KLD"`
	SameTop             bool    `saved:"SameTop"`
	LogProbability      float64 `saved:"LogProbability"`
	DenseLogProbability float64 `saved:"DenseLogProbability"`
}

// TrialRunner runs trials, one at a time.
type TrialRunner struct {
	*TrialPlan
	dev device.Device
}

// Close frees its memory.
func (r *TrialRunner) Close() {
	r.dev.Close()
	r.model.DropViews()
}

// feed takes tokens into a cache, and returns in scratch the logits after the last few, at most forcedTokens.
func (r *TrialRunner) feed(cache *blocks.Cache, name string, tokens []int32, last int) (logits device.Tensor) {
	model := r.model.Model
	model.Name += name
	for len(tokens) > 0 && !r.dev.Idle() {
		var batch blocks.Batch
		var rows []int32
		count := (len(tokens)-1)%stepTokens + 1 // so that the last step is whole
		for row := count - last; row < count && count == len(tokens); row++ {
			rows = append(rows, int32(row))
		}
		batch.Extend(tokens[:count], cache)
		r.dev.Rewind(device.Mark{})
		logits, tokens = stream.Step(r.dev, model, batch, []int{0}, rows), tokens[count:]
	}
	return logits
}

func (r *TrialRunner) check(lists ...[]int32) error {
	all := slices.Concat(lists...)
	if len(all) > r.longest {
		return fmt.Errorf("a trial of %d tokens is longer than the %d that were planned for", len(all), r.longest)
	}
	if at := slices.IndexFunc(all, func(token int32) bool { return token < 0 || int(token) >= r.vocabulary }); at >= 0 {
		return fmt.Errorf("token id %d is outside the vocabulary of %s", all[at], r.model.Name)
	}
	return nil
}

// Examples returns the pages of a text, each labelled for the codecs of settings.
func (r *TrialRunner) Examples(tokens []int32, settings paging.Settings) ([]paging.Example, error) {
	if err := r.check(tokens); err != nil {
		return nil, err
	}
	cache := &blocks.Cache{Reach: len(tokens)}
	r.feed(cache, "", tokens, 0)
	settings.Storage, settings.Read = paging.Storage{Policy: paging.Uniform}, paging.Read{Policy: paging.All}
	var byHead [][]paging.Example
	cache.Page(r.dev, r.model.Network, r.Paged, &settings, func(head *paging.Head) {
		index := len(byHead)
		byHead = append(byHead, nil)
		head.Learn = func(example paging.Example) { byHead[index] = append(byHead[index], example) }
	})
	return slices.Concat(byHead...), r.dev.Err()
}

// branch is one profile's way through a trial.
type branch struct {
	*Outcome
	name  string // for messages
	cache *blocks.Cache
	heads []*paging.Head
	reads bool // it may leave pages out
}

// Run returns the dense cache's outcome, and then each profile's.
func (r *TrialRunner) Run(t Trial, profiles []paging.Settings) ([]Outcome, error) {
	if len(t.Question) == 0 {
		return nil, errors.New("a trial needs a question")
	}
	forcedErr := r.check(t.Context, t.Question, t.Forced)
	generatedErr := r.check(t.Context, t.Question, make([]int32, t.MaxTokens))
	if err := errors.Join(forcedErr, generatedErr); err != nil {
		return nil, err
	}
	prefilled, start := &blocks.Cache{Reach: len(t.Context) + len(t.Question)}, time.Now()
	r.feed(prefilled, "", t.Context, 0)
	prefill := time.Since(start)

	outcomes, branches := make([]Outcome, 1+len(profiles)), make([]branch, 1+len(profiles))
	for index := range branches {
		b, start := branch{Outcome: &outcomes[index], cache: prefilled.Copy(r.dev)}, time.Now()
		b.Prefill = prefill
		if index > 0 {
			settings := &profiles[index-1]
			b.cache.Page(r.dev, r.model.Network, r.Paged, settings, nil)
			b.name = " with " + settings.String()
			b.heads = b.cache.Heads(r.model.Network, r.Paged)
			b.Packing = time.Since(start)
			b.reads = settings.Read.Policy != paging.All
		}
		r.feed(b.cache, b.name, t.Question[:len(t.Question)-1], 0)
		for _, head := range b.heads {
			head.Counts.Queries, head.Counts.PagesRead, head.Counts.PagesStored, head.Counts.BytesRead = 0, 0, 0, 0
		}
		branches[index] = b
	}
	r.force(t, branches)
	r.generate(t, branches)
	for _, b := range branches {
		for _, head := range b.heads {
			head.AddSize(&b.Size)
			b.Counts.Add(head.Counts)
		}
		b.Length, b.Bytes = b.cache.Length(), b.Size.Bytes()
	}
	outcomes[0].Bytes = 2 * r.HalfBytes * int64(outcomes[0].Length) // float32, without its room to grow
	return outcomes, r.dev.Err()
}

// force scores the forced tokens on copies of the caches, a few at a time.
func (r *TrialRunner) force(t Trial, branches []branch) {
	if len(t.Forced) == 0 {
		return
	}
	copies := make([]*blocks.Cache, len(branches))
	for index, b := range branches {
		copies[index] = b.cache.Copy(r.dev)
		for _, head := range copies[index].Heads(r.model.Network, r.Paged) {
			head.Watch = b.reads
		}
	}
	inputs := slices.Concat(t.Question[len(t.Question)-1:], t.Forced[:len(t.Forced)-1])
	var dense []float32
	for first := 0; first < len(inputs); first += forcedTokens {
		count := min(forcedTokens, len(inputs)-first)
		for index, b := range branches {
			logits := r.feed(copies[index], b.name, inputs[first:][:count], count)
			if r.dev.Idle() {
				return
			}
			own, ids := r.dev.Download(logits), logits.Width
			if index == 0 {
				dense = append(dense[:0], own...)
			}
			b.Scores = append(b.Scores, make([]Score, count)...)
			r.options.InParallel(count, func(_, row int) {
				b.Scores[first+row] = score(dense[row*ids:][:ids], own[row*ids:][:ids], t.Forced[first+row])
			})
		}
	}
	for index, b := range branches {
		for _, head := range copies[index].Heads(r.model.Network, r.Paged) {
			b.Counts.Mass, b.Counts.Watched = b.Counts.Mass+head.Counts.Mass, b.Counts.Watched+head.Counts.Watched
		}
	}
}

func score(dense, own []float32, token int32) Score {
	var pair divergence.Pair
	pair.Add(0, dense, own)
	denseTop, top := pair.Tops()
	return Score{
		pair.KLD(), denseTop == top, pair.Coder.LogProbability(own[token]), pair.Ref.LogProbability(dense[token]),
	}
}

// generate has the profiles take their steps in turn, so that a change in the machine's speed falls on all alike.
func (r *TrialRunner) generate(t Trial, branches []branch) {
	paged := map[*device.Causal]bool{}
	for _, layer := range r.Paged {
		paged[&r.model.Network.Layers[layer].Mixer.(*blocks.Attention).Causal] = true
	}
	going := slices.Clone(branches)
	for step := 0; step < t.MaxTokens && len(going) > 0; step++ {
		for _, b := range going {
			var attention time.Duration
			b.cache.Timed = func(layer *device.Causal, spent time.Duration) {
				if paged[layer] {
					attention += spent
				}
			}
			token, start := t.Question[len(t.Question)-1], time.Now()
			if step > 0 {
				token = b.Generated[step-1]
			}
			logits := r.feed(b.cache, b.name, []int32{token}, 1)
			if r.dev.Idle() {
				return
			}
			drawable := r.dev.Download(logits)[:r.vocabulary] // padding is never drawn
			b.Generated = append(b.Generated, int32(slices.Index(drawable, vector.Largest(drawable))))
			b.Steps, b.Attention = append(b.Steps, time.Since(start)), append(b.Attention, attention)
		}
		going = slices.DeleteFunc(going, func(b branch) bool { return t.Finished != nil && t.Finished(b.Generated) })
	}
}
