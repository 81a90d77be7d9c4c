package paging

import (
	"math"
	"slices"

	"github.com/moeval/moeval/kernels/vector"
)

// Features describe a page to a Selector, in the order of FeatureNames.
type Features [13]float64

// FeatureNames names them. A page's age is the number of tokens that follow it when it is packed.
var FeatureNames = [len(Features{})]string{
	"is_decode", "is_key", "layer_fraction", "head_fraction", "log_first_position", "log_age", "tokens", "head_size",
	"rms", "log_max_abs", "mean_channel_range", "outlier_share", "age_per_token",
}

// rawPage is a page before it is packed: [Tokens, width] values, of which each token's first size are its own.
type rawPage struct {
	values      []float32
	width, size int
	key, decode bool // it holds keys; it was filled after the prefill
	first, age  int
}

func (p rawPage) rms() float64 {
	return math.Sqrt(vector.SumSquares(p.values) / float64(Tokens*p.size))
}

// extremes sets each channel's least and greatest value.
func (p rawPage) extremes(low, high []float32) {
	copy(low, p.values)
	copy(high, p.values)
	widen(low, high, p.values[p.width:], p.width)
}

// widen moves each channel's bounds to hold some more tokens, [tokens, width].
func widen(low, high, tokens []float32, width int) {
	for token := range slices.Chunk(tokens, width) {
		for channel, value := range token[:len(low)] {
			if value < low[channel] {
				low[channel] = value
			} else if !(value <= high[channel]) { // a NaN stays
				high[channel] = value
			}
		}
	}
}

func (p rawPage) features(place Place, s *Scratch) Features {
	s.trial = grow(s.trial, 2*p.size)
	low, high, rms := s.trial[:p.size], s.trial[p.size:], p.rms()
	p.extremes(low, high)
	var ranges, outliers float64
	for channel := range low {
		ranges += float64(high[channel] - low[channel])
	}
	largest := float64(max(slices.Max(high), -slices.Min(low)))
	if threshold := max(3*rms, 6); largest >= threshold {
		for _, value := range p.values {
			if math.Abs(float64(value)) >= threshold {
				outliers++
			}
		}
	}
	return Features{
		flag(p.decode), flag(p.key),
		float64(place.Layer) / float64(max(place.Layers-1, 1)), float64(place.Head) / float64(max(place.Heads-1, 1)),
		math.Log1p(float64(p.first)), math.Log1p(float64(p.age)), Tokens, float64(p.size),
		rms, math.Log1p(largest), ranges / float64(p.size), outliers / float64(Tokens*p.size), float64(p.age) / Tokens,
	}
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

// safe is the oracle's rule: with r the page's root mean square, the codec errs by at most 0.1 r on average, by r at
// most, and by 0.25 r at the 95th percentile of the tokens' greatest errors.
func (p rawPage) safe(codec *Codec, packed []byte, s *Scratch) bool {
	s.trial = grow(s.trial, len(p.values))
	codec.decodeByToken(s.trial, packed, s)
	var total float64
	var greatest [Tokens]float64
	for token := range greatest {
		for index := token * p.width; index < token*p.width+p.size; index++ {
			distance := math.Abs(float64(s.trial[index] - p.values[index]))
			total, greatest[token] = total+distance, max(greatest[token], distance)
		}
	}
	slices.Sort(greatest[:])
	// The 95th percentile of sixteen lies a quarter of the way from the fifteenth to the last.
	rms, worst := p.rms(), greatest[Tokens-1]
	return total/float64(Tokens*p.size) <= 0.1*rms && worst <= rms && 0.75*greatest[Tokens-2]+0.25*worst <= 0.25*rms
}

// Example is a page for a selector to learn from.
type Example struct {
	Features Features
	Unsafe   bool // by the oracle's rule
	// Its size in the codec, and as float16.
	PackedBytes, EscapedBytes int
}

// Bytes is the page's size if it escapes, or does not.
func (e Example) Bytes(escapes bool) int {
	if escapes {
		return e.EscapedBytes
	}
	return e.PackedBytes
}
