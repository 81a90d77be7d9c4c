package metrics

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// This file computes the statistics that llama-perplexity prints. Its errors take tokens as independent; they are here
// so that published figures can be reproduced.

// The percentage points that the tool prints, in its order.
var (
	KLDPercents    = []float64{100, 99.9, 99, 95, 90, 50, 10, 5, 1, 0.1, 0}
	DeltaPPercents = []float64{100, 99.9, 99, 95, 90, 75, 50, 25, 10, 5, 1, 0.1, 0}
)

// tooFew is the number of tokens up to which the tool gives no errors.
const tooFew = 10

// LlamaCppToken holds what the statistics need of one scored token. Losses are in nats.
type LlamaCppToken struct {
	CoderLoss, RefLoss, KLD float64
	SameTop                 bool
}

// LlamaCppFigure is a value and one standard error, which is NaN for ten tokens or fewer.
type LlamaCppFigure struct{ Value, Error float64 }

// LlamaCppStatistics holds probabilities and the correlation as fractions, where the tool prints percentages.
type LlamaCppStatistics struct {
	PPLCoder, PPLRef, LogRatio, Ratio, Difference LlamaCppFigure
	Correlation                                   float64 // NaN if either loss has no error
	KLD, DeltaP, RMSDeltaP, SameTop               LlamaCppFigure
	KLDPoints, DeltaPPoints                       []float64 // at KLDPercents and DeltaPPercents
}

// series is one quantity of each token, which is computed again whenever it is needed.
type series struct {
	count int
	at    func(index int) float64
}

func (s series) values() []float64 {
	values := make([]float64, s.count)
	for index := range values {
		values[index] = s.at(index)
	}
	return values
}

// LlamaCpp needs at least one token.
func LlamaCpp(count int, token func(index int) LlamaCppToken) LlamaCppStatistics {
	each := func(value func(LlamaCppToken) float64) series {
		return series{count, func(index int) float64 { return value(token(index)) }}
	}
	deltaP := func(t LlamaCppToken) float64 { return math.Exp(-t.CoderLoss) - math.Exp(-t.RefLoss) }
	coderLosses := each(func(t LlamaCppToken) float64 { return t.CoderLoss })
	refLosses := each(func(t LlamaCppToken) float64 { return t.RefLoss })
	divergences, changes := each(func(t LlamaCppToken) float64 { return t.KLD }), each(deltaP)

	s := LlamaCppStatistics{
		PPLCoder: exp(mean(coderLosses)),
		PPLRef:   exp(mean(refLosses)),
		// The tool expands the errors of these differences into variances and a covariance. Taking the
		// difference first is the same algebra, without the cancellation.
		LogRatio: mean(each(func(t LlamaCppToken) float64 { return t.CoderLoss - t.RefLoss })),
		KLD:      mean(divergences),
		DeltaP:   mean(changes),
		SameTop: mean(each(func(t LlamaCppToken) float64 {
			if t.SameTop {
				return 1
			}
			return 0
		})),
		Correlation:  math.NaN(),
		KLDPoints:    points(divergences, KLDPercents),
		DeltaPPoints: points(changes, DeltaPPercents),
	}
	s.Ratio = exp(s.LogRatio)
	s.Difference = LlamaCppFigure{s.PPLCoder.Value - s.PPLRef.Value, mean(each(func(t LlamaCppToken) float64 {
		return float64(s.PPLCoder.Value*t.CoderLoss) - float64(s.PPLRef.Value*t.RefLoss)
	})).Error}
	if s.PPLCoder.Error > 0 && s.PPLRef.Error > 0 {
		s.Correlation = stat.Correlation(coderLosses.values(), refLosses.values(), nil)
	}
	square := mean(each(func(t LlamaCppToken) float64 { return deltaP(t) * deltaP(t) }))
	s.RMSDeltaP = LlamaCppFigure{math.Sqrt(square.Value), square.Error}
	if square.Value > 0 {
		s.RMSDeltaP.Error /= 2 * s.RMSDeltaP.Value
	}
	return s
}

func mean(values series) LlamaCppFigure {
	count := float64(values.count)
	var sum, squares float64
	for index := range values.count {
		sum += values.at(index)
	}
	centre := sum / count
	if values.count <= tooFew {
		return LlamaCppFigure{centre, math.NaN()}
	}
	for index := range values.count {
		value := values.at(index)
		squares += (value - centre) * (value - centre)
	}
	return LlamaCppFigure{centre, math.Sqrt(squares / count / (count - 1))}
}

func exp(log LlamaCppFigure) LlamaCppFigure {
	value := math.Exp(log.Value)
	return LlamaCppFigure{value, value * log.Error}
}

func points(values series, percents []float64) []float64 {
	sorted := values.values()
	slices.Sort(sorted)
	at := func(rank int) float64 { return sorted[rank] }
	found := make([]float64, len(percents))
	for i, percent := range percents {
		found[i] = interpolate(at, len(sorted), percent/100)
	}
	return found
}
