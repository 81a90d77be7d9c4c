package cpu

import (
	"math"
	"slices"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/vector"
	"github.com/moeval/moeval/metrics/moe"
)

func (w *workspace) Route(
	routing device.Routing, all device.Tensor, r *device.Router, batch *device.Batch, prior *device.CachePrior,
) {
	defer w.Release(w.Mark())
	bias, scales := w.decoded(r.SelectionBias), w.decoded(r.ExpertScales)
	one := func(worker *thread, token int, s *steering) {
		logits, chosen, weights := rowOf(all, token), routing.Of(token), rowOf(routing.Weights, token)
		top, total := float64(vector.Largest(logits)), 1.0
		score := func(logit float32) float64 {
			switch r.Scoring {
			case device.BySigmoid:
				return 1 / (1 + math.Exp(-float64(logit)))
			case device.BySqrtSoftplus:
				return math.Sqrt(float64(softplus(logit)))
			}
			return math.Exp(float64(logit)-top) / total
		}
		adjusted := bias != nil || r.Groups > r.KeptGroups
		if r.Scoring == device.BySoftmax && (adjusted || !r.Renormalise) {
			total, _, _ = vector.Divergence(logits, logits, top, top)
		}

		// All kinds of score keep the logits' order.
		merits := logits
		if adjusted {
			merits = adjust(r, worker, logits, bias, score)
		}
		switch {
		case routing.Pinned:
		case r.Table != nil:
			copy(chosen, r.Table[int(batch.Tokens[token])*r.TopK:])
		default:
			chooseLargest(chosen, weights, merits)
		}
		if s != nil {
			if r.Table == nil {
				s.steer(chosen, merits)
			}
			s.misses += int64(s.cache.Use(chosen))
		}
		divisor := 1 + 0*vector.SumSquares(logits) + 0*vector.SumSquares(bias) // 1, or NaN
		if r.Renormalise {
			sum := 1e-20
			for _, expert := range chosen {
				sum += score(logits[expert])
			}
			divisor *= sum
		}
		for index, expert := range chosen {
			weights[index] = float32(score(logits[expert])/divisor) * r.Scale
			if scales != nil {
				weights[index] *= scales[expert]
			}
		}
	}
	if prior == nil {
		w.eachRow(all.Rows, func(worker *thread, token int) { one(worker, token, nil) })
		return
	}
	// The cache must advance token by token: against a frozen one, the prior would look free.
	w.each(len(batch.Segments), func(worker *thread, index int) {
		s := steering{CachePrior: prior, cache: moe.NewLRU(all.Width, prior.Capacity, prior.Warm)}
		segment := batch.Segments[index]
		for offset := range segment.Length {
			one(worker, segment.Start+offset, &s)
		}
		prior.Misses[index] += s.misses
	})
}

// adjust returns the scores plus their bias, and -Inf outside the best groups.
func adjust(r *device.Router, worker *thread, logits, bias []float32, score func(float32) float64) []float32 {
	scratch := worker.scratch(len(logits) + r.Groups + r.KeptGroups)
	merits, rest := scratch[:len(logits)], scratch[len(logits):]
	groupMerits, best := rest[:r.Groups], rest[r.Groups:]
	for expert, logit := range logits {
		merits[expert] = float32(score(logit))
	}
	if bias != nil {
		vector.AddScaled(merits, bias, 1)
	}
	if r.Groups <= r.KeptGroups {
		return merits
	}
	size, kept := len(merits)/r.Groups, worker.integers(r.KeptGroups)
	for group := range groupMerits {
		var experts [2]int32
		var two [2]float32
		chooseLargest(experts[:], two[:], merits[group*size:][:size])
		groupMerits[group] = two[0] + two[1]
	}
	chooseLargest(kept, best, groupMerits)
	for expert := range merits {
		if !slices.Contains(kept, int32(expert/size)) {
			merits[expert] = -infinity
		}
	}
	return merits
}

// chooseLargest fills chosen with the indices of the largest scores and best with those scores, in
// descending order. Ties go to the lower index.
func chooseLargest(chosen []int32, best, scores []float32) {
	for index, score := range scores {
		slot := min(index, len(best)-1)
		if index >= len(best) && !(score > best[slot]) {
			continue
		}
		for ; slot > 0 && score > best[slot-1]; slot-- {
			best[slot], chosen[slot] = best[slot-1], chosen[slot-1]
		}
		best[slot], chosen[slot] = score, int32(index)
	}
}
