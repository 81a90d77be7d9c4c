package divergence

import (
	"encoding/binary"
	"math"
)

// Record is the ref's log-probabilities at one position, as llama.cpp's logits file stores them: each is
// Floor + Scale × its code. They are rounded, and those below Floor were raised to it, so they do not quite sum to 1.
type Record struct {
	Scale, Floor float32
	Codes        []byte // a little-endian uint16 for each token id
}

const (
	// cutOff is the log-probability at and below which llama-perplexity leaves a token out of the KLD.
	cutOff = -16
	// weightless stands for such a token. Its exponential is 0 in float64, whereas -Inf would mark a fault.
	weightless = -1e4
)

// Window is the distance in nats from the most probable token down to the Floor.
func (r Record) Window() float64 { return math.MaxUint16 * float64(r.Scale) }

// LogProbability returns one token's, however low it is.
func (r Record) LogProbability(id int) float32 {
	// The conversion keeps the product from being fused with the sum, so that all processors round alike.
	return float32(r.Scale*float32(binary.LittleEndian.Uint16(r.Codes[2*id:]))) + r.Floor
}

// Decode fills a band, for Pair.Add, with the log-probabilities of the ids from firstID on. Those that
// llama-perplexity leaves out of the KLD get no weight.
func (r Record) Decode(band []float32, firstID int) {
	for index := range band {
		band[index] = r.LogProbability(firstID + index)
		if band[index] <= cutOff {
			band[index] = weightless
		}
	}
}

// Recorded is a Pair whose ref's bands came from Record.Decode. As in llama-perplexity, those are taken as the
// log-probabilities that they stand for, and are not normalised again.
type Recorded struct{ *Pair }

// RefTopProbability returns the probability of the ref's most probable token, which rounding may not take past 1.
func (r Recorded) RefTopProbability() float64 { return min(math.Exp(r.Ref.shift), 1) }

// KLD returns Σ p ln(p / q) over the tokens that count, in nats. Rounding can take it a little below 0.
func (r Recorded) KLD() float64 {
	coderNormaliser := -r.Coder.LogProbability(0)
	return math.Exp(r.Ref.shift) * (r.weighted + r.Ref.sum*coderNormaliser)
}

// Plausible reports whether the ref's probabilities sum to 1, as nearly as the format allows with so many ids.
func (r Recorded) Plausible(vocabulary int) bool {
	const rounding = 0.01
	total := r.Ref.sum * math.Exp(r.Ref.shift)
	return math.Abs(total-1) <= rounding+float64(vocabulary)*math.Exp(cutOff)
}
