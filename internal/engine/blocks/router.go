package blocks

import (
	"math"

	"github.com/moeval/moeval/internal/engine/compute"
	"github.com/moeval/moeval/internal/kernels/vector"
)

// Router chooses each token's TopK experts by a softmax over its logits.
type Router struct {
	compute.Linear // [experts, hidden]
	TopK           int
	Renormalise    bool // the chosen experts' weights are scaled to sum to 1
}

// Routing is a router's choices for a batch.
type Routing struct {
	Experts []int32        // [tokens × TopK], each token's best first
	Weights compute.Tensor // [tokens, TopK]
}

// Of returns one token's experts.
func (r Routing) Of(token int) []int32 { return r.Experts[token*r.Weights.Width:][:r.Weights.Width] }

// Route returns the choices in scratch. A token whose logits are not finite gets NaN weights.
func (r *Router) Route(w *compute.Workspace, input compute.Tensor) Routing {
	routing := Routing{w.Indices(input.Rows * r.TopK), w.Tensor(input.Rows, r.TopK)}
	defer w.Release(w.Mark())
	logits := w.Apply(r.Linear, input)
	w.EachRow(input.Rows, func(_ *compute.Worker, token int) {
		scores, chosen, weights := logits.Row(token), routing.Of(token), routing.Weights.Row(token)
		chooseLargest(chosen, weights, scores)
		top, competing := float64(weights[0]), scores
		if r.Renormalise {
			competing = weights
		}
		sum := 0 * vector.SumSquares(scores) // 0, or NaN
		for _, score := range competing {
			sum += math.Exp(float64(score) - top)
		}
		for index, score := range weights {
			weights[index] = float32(math.Exp(float64(score)-top) / sum)
		}
	})
	return routing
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
