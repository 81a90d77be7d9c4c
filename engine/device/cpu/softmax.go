package cpu

import (
	"math"
	"math/bits"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/vector"
)

// nothing is a score that gets no weight.
const nothing = -math.MaxFloat32

// seen is one query's scores, of which it sees those from first to end.
type seen struct {
	scores     []float32
	first, end int
}

func (c *attention) sink(head int) float32 {
	if c.sinks == nil {
		return nothing
	}
	return c.sinks[head]
}

// hide takes the weight from what a token's indexer has not chosen for a key-value head: pooled groups if the
// attention has any, and otherwise positions. It returns false if the indexer has met a NaN, and so chosen nothing.
func (c *attention) hide(positions, groups seen, token, head int) (chose bool) {
	visible := bitsOf(c.Visible, token)
	if c.VisibleByHead {
		words := len(visible) / c.KeyValueHeads
		visible = visible[head*words:][:words]
	}
	if c.PooledTokens == 0 {
		// No model's indexer chooses within a window, so the scores start at position 0.
		return hidePositions(positions.scores[:positions.end], visible)
	}
	chose = groups.end == 0
	for group := range groups.end {
		if position := group * c.PooledTokens; visible[position/32]>>(position%32)&1 == 0 {
			groups.scores[group] = nothing
		} else {
			chose = true
		}
	}
	return chose
}

// hidePositions takes the weight from those whose bits are clear. It reports whether any are left.
func hidePositions(scores []float32, visible []int32) (left bool) {
	for word := 0; 32*word < len(scores); word++ {
		left = left || visible[word] != 0
		for hidden := ^uint32(visible[word]); hidden != 0; hidden &= hidden - 1 {
			if position := 32*word + bits.TrailingZeros32(hidden); position < len(scores) {
				scores[position] = nothing
			}
		}
	}
	return left
}

// softmax turns the scores that are seen into weights and the rest into zeros. It returns the factor that makes the
// weights, and the sink's, sum to 1, or NaN if the model is broken. groups may be the zero value.
func (c *attention) softmax(positions, groups seen, sink float32) float32 {
	near, far := positions.wholeVectors(), groups.wholeVectors()
	top := max(vector.Largest(near), vector.Largest(far))
	sum := vector.Exponentiate(near, top, c.Scale) + vector.Exponentiate(far, top, c.Scale)
	if sink != nothing {
		sum += float32(math.Exp(float64(sink - top*c.Scale)))
	}
	positions.clearRest()
	groups.clearRest()
	// If every score is -Inf, or the sink is +Inf, all the weights are 0, and the output would pass for a sound one.
	if top <= nothing || sink == infinity {
		return float32(math.NaN())
	}
	return 1 / sum
}

// wholeVectors returns the scores that are seen, filled up to a whole vector, which is quicker than a scalar remainder.
func (s seen) wholeVectors() []float32 {
	whole := s.scores[s.first:][:device.Pieces(s.end-s.first, 16)*16]
	for index := s.end - s.first; index < len(whole); index++ {
		whole[index] = nothing
	}
	return whole
}

func (s seen) clearRest() {
	clear(s.scores[:s.first])
	clear(s.scores[s.end:])
}
