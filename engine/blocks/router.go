package blocks

import (
	"math"
	"slices"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/vector"
	"github.com/moeval/moeval/metrics/moe"
)

// Router scores the experts, and chooses each token's TopK.
type Router struct {
	device.Linear // [experts, hidden]
	TopK          int
	Sigmoid       bool    // scores are the logits' sigmoids, not their softmax
	Renormalise   bool    // the chosen experts' scores are scaled to sum to 1
	Scale         float32 // then multiplies them

	// SelectionBias, if set, is added to the scores for choosing, but not for weighting.
	SelectionBias *device.Matrix
	// With more Groups than KeptGroups, experts come only from the groups whose two best are best.
	Groups, KeptGroups int
}

// Routing is a router's choices for a batch.
type Routing struct {
	Experts []int32       // [tokens × TopK], each token's best first
	Weights device.Tensor // [tokens, TopK]
}

// Of returns one token's experts.
func (r Routing) Of(token int) []int32 { return r.Experts[token*r.Weights.Width:][:r.Weights.Width] }

// Route returns the choices in scratch. A token whose logits are not finite gets NaN weights.
func (r *Router) Route(w *device.Workspace, input device.Tensor) Routing {
	return r.route(w, new(Batch), input)
}

// route is Route under the batch's prior, if it has one.
func (r *Router) route(w *device.Workspace, batch *Batch, input device.Tensor) Routing {
	routing := Routing{w.Indices(input.Rows * r.TopK), w.Tensor(input.Rows, r.TopK)}
	defer w.Release(w.Mark())
	all, bias := w.Apply(r.Linear, input), w.Floats(r.SelectionBias)
	one := func(worker *device.Worker, token int, s *steering) {
		logits, chosen, weights := all.Row(token), routing.Of(token), routing.Weights.Row(token)
		top, total := float64(vector.Largest(logits)), 1.0
		score := func(logit float32) float64 {
			if r.Sigmoid {
				return 1 / (1 + math.Exp(-float64(logit)))
			}
			return math.Exp(float64(logit)-top) / total
		}
		adjusted := bias != nil || r.Groups > r.KeptGroups
		if !r.Sigmoid && (adjusted || !r.Renormalise) {
			total, _, _ = vector.Divergence(logits, logits, top, top)
		}

		// Both kinds of score keep the logits' order.
		merits := logits
		if adjusted {
			merits = r.adjust(worker, logits, bias, score)
		}
		if chooseLargest(chosen, weights, merits); s != nil {
			s.steer(chosen, merits)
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
		}
	}
	prior := batch.Prior
	if prior == nil {
		w.EachRow(input.Rows, func(worker *device.Worker, token int) { one(worker, token, nil) })
		return routing
	}
	// The cache must advance token by token: against a frozen one, the prior would look free.
	w.For(len(batch.Segments), func(worker *device.Worker, index int) {
		s, segment := steering{CachePrior: prior, cache: moe.NewLRU(all.Width, prior.Capacity, prior.Warm)}, batch.Segments[index]
		for offset := range segment.Length {
			one(worker, segment.Start+offset, &s)
		}
		prior.Misses[index] += s.misses
	})
	return routing
}

// adjust returns the scores plus their bias, and -Inf outside the best groups.
func (r *Router) adjust(worker *device.Worker, logits, bias []float32, score func(float32) float64) []float32 {
	scratch := worker.Floats(len(logits) + r.Groups + r.KeptGroups)
	merits, groupMerits, best := scratch[:len(logits)], scratch[len(logits):][:r.Groups], scratch[len(logits)+r.Groups:]
	for expert, logit := range logits {
		merits[expert] = float32(score(logit))
	}
	if bias != nil {
		vector.AddScaled(merits, bias, 1)
	}
	if r.Groups <= r.KeptGroups {
		return merits
	}
	size, kept := len(merits)/r.Groups, worker.Indices(r.KeptGroups)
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
