// Package divergence compares two models at one position. Logits are reduced a band of the vocabulary at a
// time, and the bands must come in ascending order of token id.
package divergence

import (
	"math"
	"slices"

	"github.com/moeval/moeval/kernels/vector"
)

// Mass is Σ exp(logit), held as sum × exp(shift). The zero Mass is empty.
type Mass struct {
	shift, sum float64
}

// raise makes the shift at least top, and returns the factor by which sums under the old shift shrink.
func (m *Mass) raise(top float32) float64 {
	factor := 1.0
	if m.sum == 0 {
		m.shift = float64(top)
	} else if float64(top) > m.shift {
		factor = math.Exp(m.shift - float64(top))
		m.shift, m.sum = float64(top), m.sum*factor
	}
	return factor
}

// Add counts a band.
func (m *Mass) Add(band []float32) {
	if len(band) > 0 {
		m.raise(vector.Largest(band))
		sum, _, _ := vector.Divergence(band, band, m.shift, m.shift)
		m.sum += sum
	}
}

// LogProbability returns ln(exp(logit) / mass).
func (m *Mass) LogProbability(logit float32) float64 {
	return float64(logit) - m.shift - math.Log(m.sum)
}

// Share returns m / (m + other).
func (m *Mass) Share(other *Mass) float64 {
	if m.sum == 0 {
		return 0
	}
	return 1 / (1 + other.sum/m.sum*math.Exp(other.shift-m.shift))
}

// Ranked is the number of the coder's best tokens that a Pair remembers.
const Ranked = 12

// Pair compares the ref's distribution p with the coder's q. The zero Pair has seen nothing.
type Pair struct {
	Ref, Coder Mass
	weighted   float64 // Σ exp(ref logit - Ref.shift) × (ref logit - coder logit)

	refTop int32
	// coderAtRefTop is the coder's logit for the ref's most probable token.
	coderAtRefTop float32

	ranked     int
	rankedIDs  [Ranked]int32
	rankLogits [Ranked]float32
}

// Add counts both models' logits for the ids from firstID on.
func (p *Pair) Add(firstID int, ref, coder []float32) {
	if len(ref) == 0 {
		return
	}
	refTop, coderTop := vector.Largest(ref), vector.Largest(coder)
	if p.Ref.sum == 0 || float64(refTop) > p.Ref.shift {
		if index := slices.Index(ref, refTop); index >= 0 { // a band of NaNs has no top
			p.refTop, p.coderAtRefTop = int32(firstID+index), coder[index]
		}
	}
	if p.ranked < Ranked || coderTop > p.rankLogits[Ranked-1] {
		p.rank(firstID, coder)
	}
	p.weighted *= p.Ref.raise(refTop)
	p.Coder.raise(coderTop)
	refSum, coderSum, weighted := vector.Divergence(ref, coder, p.Ref.shift, p.Coder.shift)
	// A logit of -Inf adds nothing to a mass, so the fault must be marked on its own model.
	if weighted-weighted != 0 {
		refSum += 0 * vector.SumSquares(ref)
		coderSum += 0 * vector.SumSquares(coder)
	}
	p.Ref.sum, p.Coder.sum, p.weighted = p.Ref.sum+refSum, p.Coder.sum+coderSum, p.weighted+weighted
}

func (p *Pair) rank(firstID int, coder []float32) {
	for index, logit := range coder {
		if p.ranked < Ranked {
			p.ranked++
		} else if !(logit > p.rankLogits[Ranked-1]) {
			continue
		}
		slot := p.ranked - 1
		for ; slot > 0 && logit > p.rankLogits[slot-1]; slot-- {
			p.rankLogits[slot], p.rankedIDs[slot] = p.rankLogits[slot-1], p.rankedIDs[slot-1]
		}
		p.rankLogits[slot], p.rankedIDs[slot] = logit, int32(firstID+index)
	}
}

// KLD returns KL(p ‖ q) in nats: exactly 0 for equal logits, and not finite if any logit was not.
func (p *Pair) KLD() float64 {
	divergence := p.weighted/p.Ref.sum - (p.Ref.shift - p.Coder.shift) - math.Log(p.Ref.sum/p.Coder.sum)
	if divergence < 0 && divergence > -1e-9 {
		return 0 // rounding, between logits that are all but equal
	}
	return divergence
}

// Tops returns each model's most probable token. Ties go to the lower id.
func (p *Pair) Tops() (ref, coder int32) { return p.refTop, p.rankedIDs[0] }

// RefTopProbability returns the probability of the ref's most probable token, whose logit is the mass's shift.
func (p *Pair) RefTopProbability() float64 { return 1 / p.Ref.sum }

// Rank returns where the coder ranks the ref's most probable token, counted from 1. If that is beyond
// Ranked it returns false, and the bands must be gone through again with Ahead.
func (p *Pair) Rank() (int, bool) {
	rank := slices.Index(p.rankedIDs[:p.ranked], p.refTop) + 1
	return rank, rank > 0
}

// Ahead counts the tokens of a band that the coder ranks before the ref's most probable token.
func (p *Pair) Ahead(firstID int, coder []float32) (count int) {
	for index, logit := range coder {
		if logit > p.coderAtRefTop || logit == p.coderAtRefTop && firstID+index < int(p.refTop) {
			count++
		}
	}
	return count
}
