package kld

import (
	"cmp"
	"math"
	"slices"

	"github.com/moeval/moeval/engine/stream"
)

// knowledge is what is known of one model's distribution at one position.
type knowledge struct {
	known []stream.Choice // by ascending id; the true token is among them
	top   []int32         // the likeliest first
}

func newKnowledge(top []stream.Choice, known ...[]stream.Choice) knowledge {
	k := knowledge{known: slices.Concat(known...), top: make([]int32, len(top))}
	slices.SortStableFunc(k.known, func(a, b stream.Choice) int { return cmp.Compare(a.ID, b.ID) })
	k.known = slices.CompactFunc(k.known, func(a, b stream.Choice) bool { return a.ID == b.ID })
	for index, choice := range top {
		k.top[index] = choice.ID
	}
	return k
}

func (k knowledge) of(id int32) (logProbability float64, found bool) {
	index, found := slices.BinarySearchFunc(k.known, id, func(choice stream.Choice, id int32) int {
		return cmp.Compare(choice.ID, id)
	})
	if !found {
		return math.NaN(), false
	}
	return k.known[index].LogProbability, true
}

// rounding is how far the sum of a list of float32 probabilities may be from the truth.
const rounding = 2e-6

// bound returns KL(p ‖ q) over the tokens known on both sides and one bucket for the rest, with that bucket's
// masses. Merging outcomes never adds to a divergence, so this is at most the full one.
//
// Each outcome adds p ln(p/q) - p + q. The last two terms cancel in the sum, and make every outcome's share
// non-negative.
func bound(ref, coder knowledge) (kld, refRest, coderRest float64) {
	refRest, coderRest = 1, 1
	for _, choice := range ref.known {
		if own, found := coder.of(choice.ID); found {
			p, q := math.Exp(choice.LogProbability), math.Exp(own)
			kld += max(p*(choice.LogProbability-own)-p+q, 0)
			refRest, coderRest = refRest-p, coderRest-q
		}
	}
	// A rest is a small difference of large numbers, and a coder's rest that was rounded to 0 would give
	// infinity. So the two are taken to be as near each other as rounding allows.
	slack := rounding + max(-refRest, -coderRest, 0)
	refRest, coderRest = max(refRest, 0), max(coderRest, 0)
	if gap := refRest - coderRest; math.Abs(gap) > 2*slack {
		p, q := refRest-math.Copysign(slack, gap), coderRest+math.Copysign(slack, gap)
		kld += max(p*math.Log(p/q)-p+q, 0)
	}
	return kld, refRest, coderRest
}
