package prune

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
	expertsdoc "github.com/moeval/moeval/results/experts"
	prunedoc "github.com/moeval/moeval/results/prune"
)

// findings are a sweep's as plain values. A shard saves them, with the passes apart.
type findings struct {
	Shared   prunedoc.Sweep `json:"Shared"`
	Variants []finding      `json:"Variants"`
	// Profile is nil in a shard of the first release.
	Profile *expertsdoc.Profile `json:"Profile"`
}

type finding struct {
	prunedoc.Measured
	Steered bool             `json:"Steered"` // it has a twin under cache-prior routing
	Samples []results.Sample `json:"Samples"`
}

func (f findings) result(warnings []string) (result prunedoc.Result) {
	for _, v := range f.Variants {
		result.Rows = append(result.Rows, f.Shared.Row(v.Measured))
		result.Samples = append(result.Samples, v.Samples...)
	}
	result.Title, result.Profile = f.Shared.Title, f.Profile
	result.Tokens, result.Warnings = f.tokens, warnings
	return result
}

// tokens yields the rows of every pass, so that they are not all held a second time.
func (f findings) tokens(yield func(prunedoc.Token) bool) {
	for _, v := range f.Variants {
		name, passes := v.Name(), []prunedoc.Pass{v.Standard}
		if v.Steered {
			passes = append(passes, v.Prior)
		}
		for kind, pass := range passes {
			for _, token := range pass.Tokens {
				token.Benchmark = results.KLD
				if !yield(prunedoc.Token{Variant: name, CachePrior: kind > 0, Token: token}) {
					return
				}
			}
		}
	}
}

// Merge joins a sweep's shards, each of which has some sequences of every variant, and the rubric of some variants.
// The device is the first shard's.
func Merge(parts task.Parts) (prunedoc.Result, error) {
	var whole findings
	if err := json.Unmarshal(parts[0].Sweep, &whole); err != nil {
		return prunedoc.Result{}, err
	}
	for _, part := range parts {
		var own findings
		if err := json.Unmarshal(part.Sweep, &own); err != nil {
			return prunedoc.Result{}, err
		}
		for index, v := range own.Variants {
			joined := &whole.Variants[index]
			if v.Capacity != joined.Capacity {
				return prunedoc.Result{}, fmt.Errorf("the caches of %s hold %d experts in shard %v and %d in the "+
					"first, whose machines differ: give all shards one --device or --cache-experts", v.Name(),
					v.Capacity, part.Shard, joined.Capacity)
			}
			recorded := v.Selections != nil && joined.Selections != nil
			if recorded && !reflect.DeepEqual(v.Selections, joined.Selections) {
				return prunedoc.Result{}, fmt.Errorf("%s keeps other experts in shard %v than in the first, whose "+
					"machines round differently: give all shards one --profile", v.Name(), part.Shard)
			}
			if part.Shard.Owns(index) {
				joined.Passed = v.Passed
				joined.Stalls = v.Stalls
				joined.Truncated = v.Truncated
				joined.Samples = v.Samples
			}
			for kind, pass := range []*prunedoc.Pass{&joined.Standard, &joined.Prior} {
				addPass(pass, part.Passes[index][kind], part.Numbers, len(whole.Shared.Lengths))
			}
		}
	}
	for _, v := range whole.Variants {
		for _, pass := range []prunedoc.Pass{v.Standard, v.Prior} {
			slices.SortStableFunc(pass.Tokens, func(a, b results.Token) int { return int(a.Sequence - b.Sequence) })
		}
	}
	return whole.result(parts.Warnings()), nil
}

func addPass(whole *prunedoc.Pass, part task.Pass, numbers []int, sequences int) {
	if whole.Misses == nil {
		whole.Misses = make([]int64, sequences)
	}
	for index, number := range numbers {
		whole.Misses[number] = part.Misses[index]
	}
	whole.Tokens = append(whole.Tokens, part.Tokens...)
}
