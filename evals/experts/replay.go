package experts

import (
	"context"
	"slices"
	"sync"

	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/metrics/moe"
	expertsdoc "github.com/moeval/moeval/results/experts"
)

// replay is what the traces show, token by token.
type replay struct {
	*profiler
	cacheSizes []int
	headline   int          // one of cacheSizes
	saved      [][]uint8    // the tiers that all the text gives, [layer][expert]
	counts     [2][][]int64 // by which the even and the odd sequences are ranked, [layer][expert]: the other half's
	assigned   [2][][]uint8 // the tiers that those give

	lock    sync.Mutex
	tallies []tally              // by sequence
	curves  [][]hits             // [sequence][size]
	byLayer []expertsdoc.Figures // as measured gives them, with hit rates
}

// newReplay takes the counts of the even and of the odd sequences.
func (p *profiler) newReplay(u usage, halves [2][][]int64) *replay {
	var whole [][]int64
	for _, layer := range u.total {
		whole = append(whole, layer.Counts)
	}
	r := &replay{profiler: p, saved: p.plan.Assign(whole, p.sizes), counts: [2][][]int64{halves[1], halves[0]}}
	r.cacheSizes, r.headline = p.cacheSizes(r.saved)
	r.tallies, r.byLayer = make([]tally, len(p.text.Sequences)), make([]expertsdoc.Figures, len(p.layers))
	for half, counts := range r.counts {
		r.assigned[half] = p.plan.Assign(counts, p.sizes)
	}
	for range r.tallies {
		r.curves = append(r.curves, make([]hits, len(r.cacheSizes)))
	}
	return r
}

func (p *profiler) countHalves(routes []stream.Routes) (halves [2][][]int64) {
	for index, layer := range p.layers {
		for half := range halves {
			halves[half] = append(halves[half], make([]int64, layer.experts))
		}
		for sequence, trace := range routes[layer.number].Trace {
			for _, expert := range trace {
				halves[sequence%2][index][expert]++
			}
		}
	}
	return halves
}

// run replays so many layers at once.
func (r *replay) run(
	ctx context.Context, routes []stream.Routes, threads int, progress func(done float64, stage string),
) error {
	var workers sync.WaitGroup
	done := 0
	for first := range min(threads, len(r.layers)) {
		workers.Go(func() {
			for layer := first; layer < len(r.layers) && ctx.Err() == nil; layer += threads {
				r.runLayer(ctx, layer, routes[r.layers[layer].number])
				r.lock.Lock()
				done++
				progress(float64(done)/float64(len(r.layers)), "caches")
				r.lock.Unlock()
			}
		})
	}
	workers.Wait()
	return ctx.Err()
}

func (r *replay) runLayer(ctx context.Context, layer int, routes stream.Routes) {
	rankings := [2][]int32{moe.Ranking(r.counts[0][layer]), moe.Ranking(r.counts[1][layer])}
	r.addLayer(layer, func(sequence int, curve []hits) (t tally) {
		if ctx.Err() != nil {
			return t
		}
		var predicted []int32
		if routes.PredictedTrace != nil {
			predicted = routes.PredictedTrace[sequence]
		}
		t = count(routes.Trace[sequence], predicted, routes.TopK, r.assigned[sequence%2][layer])
		for policy := range moe.CachePolicies {
			bySize := policy.Hits(routes.Trace[sequence], routes.TopK, rankings[sequence%2])
			for index, size := range r.cacheSizes {
				curve[index][policy] = bySize[min(size, routes.Experts)]
			}
		}
		return t
	})
}

// addLayer adds each sequence's tally, and the hits that measure puts in its curve.
func (r *replay) addLayer(layer int, measure func(sequence int, curve []hits) tally) {
	sequences, tokens := r.members(everyGroup)
	tallies := make([]tally, len(sequences))
	headlines := make([]hits, len(sequences))
	curve := make([]hits, len(r.cacheSizes))
	for _, sequence := range sequences {
		tallies[sequence] = measure(sequence, curve)
		if !r.crossFits() {
			clear(tallies[sequence][ranked:])
		}
		headlines[sequence] = curve[slices.Index(r.cacheSizes, r.headline)]
		r.lock.Lock()
		for counter, value := range tallies[sequence] {
			r.tallies[sequence][counter] += value
		}
		for index := range curve {
			for policy, value := range curve[index] {
				r.curves[sequence][index][policy] += value
			}
		}
		r.lock.Unlock()
	}
	r.byLayer[layer] = measured(sequences, tokens, tallies)
	r.byLayer[layer].HitRates = hitRates(sequences, tallies, func(sequence int) hits { return headlines[sequence] })
}

// count tallies one sequence in one layer. predicted is nil if the layer has no prediction.
func count(trace, predicted []int32, topK int, assigned []uint8) (t tally) {
	t[ranked] = int64(len(trace))
	for _, expert := range trace {
		t[hot+assigned[expert]-moe.Hot]++
	}
	if predicted == nil {
		return t
	}
	t[foreseeable], t[coldForeseeable] = t[ranked], t[cold]
	for index, expert := range predicted {
		isCold := assigned[expert] == moe.Cold
		if isCold {
			t[prefetched]++
		}
		if slices.Contains(trace[index-index%topK:][:topK], expert) {
			t[foreseen]++
			if isCold {
				t[coldForeseen]++
			}
		}
	}
	return t
}
