// Package layers turns what an analysis of the layers has summed into the figures of a result.
package layers

import (
	"fmt"
	"math"
	"slices"

	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
)

// Describe returns one layer's figures, with none for a block that it lacks.
func Describe(d *stream.Detail, sequences []stream.Sequence, hasMixer, hasFeedForward bool) *results.LayerDetail {
	cosine := func(c stream.Closeness) (*float64, *metrics.Interval) {
		value, interval := mean(c.CosineSums, sequences, func(s stream.Sequence) int { return len(s.Tokens) }, -1, 1)
		return &value, interval
	}
	distance := func(c stream.Closeness) *float64 { return relative(total(c.SquaredErrorSums), total(c.RefSquareSums)) }
	own, isolated := d.Propagated, d.Isolated
	row := &results.LayerDetail{
		StateError: distance(own.State), IsolatedStateError: distance(isolated.State),
		WorstTokenCos: min(own.State.Worst, 1), WorstTokenSequence: own.State.WorstSequence,
		WorstTokenPosition: own.State.WorstPosition, IsolatedWorstTokenCos: min(isolated.State.Worst, 1),
	}
	stateCosine, interval := cosine(isolated.State)
	row.IsolatedStateCos, row.IsolatedStateCosCI = *stateCosine, interval
	if hasMixer {
		row.MixerError, row.IsolatedMixerError = distance(own.Mixer), distance(isolated.Mixer)
		row.MixerCos, row.MixerCosCI = cosine(own.Mixer)
		row.IsolatedMixerCos, row.IsolatedMixerCosCI = cosine(isolated.Mixer)
	}
	if hasFeedForward {
		row.MoEError, row.IsolatedMoEError = distance(own.FeedForward), distance(isolated.FeedForward)
		row.IsolatedMoECos, row.IsolatedMoECosCI = cosine(isolated.FeedForward)
	}
	if d.AttributedKLDSums != nil {
		kld, interval := meanKLD(d.AttributedKLDSums, sequences)
		row.AttributedKLD, row.AttributedKLDCI = &kld, interval
	}
	row.Tensors, row.BitsPerWeight = tensors(d.Tensors)
	if d.Experts == nil {
		return row
	}
	row.ExpertsRef = new(d.RefExperts)
	row.ExpertsCoder = new(len(d.Experts))
	row.ExpertsMatched = new(len(d.Experts) - unmatched(d))
	if unmatched(d) == 0 {
		row.RoutingOverlap = percent(float64(own.SharedChoices), float64(d.Choices))
		row.IsolatedRoutingOverlap = percent(float64(isolated.SharedChoices), float64(d.Choices))
		row.MissingExpertWeight = percent(total(d.MissingWeightSums), total(d.RoutingWeightSums))
	}
	return row
}

// Attribute returns the parts outside the layers, and the sum of all; nil if the analysis did not attribute.
func Attribute(measured *stream.Measurement, sequences []stream.Sequence) *results.Attribution {
	if measured.HeadKLDSums == nil {
		return nil
	}
	a := new(results.Attribution)
	a.Embedding, a.EmbeddingCI = meanKLD(measured.EmbeddingKLDSums, sequences)
	a.Head, a.HeadCI = meanKLD(measured.HeadKLDSums, sequences)
	a.Sum = a.Embedding + a.Head
	for _, layer := range measured.Layers {
		if layer.Detail != nil {
			kld, _ := meanKLD(layer.Detail.AttributedKLDSums, sequences)
			a.Sum += kld
		}
	}
	return a
}

// Warnings says which of a coder's figures are left out.
func Warnings(coder string, measured *stream.Measurement) []string {
	var affected []int
	for index, layer := range measured.Layers {
		if layer.Detail != nil && unmatched(layer.Detail) > 0 {
			affected = append(affected, index)
		}
	}
	if affected == nil {
		return nil
	}
	return []string{fmt.Sprintf("%s: in %d of its layers, first in layer %d, some router rows resemble none of the "+
		"ref's, so routing is not compared there, nor are those experts' weights", coder, len(affected), affected[0])}
}

func unmatched(d *stream.Detail) int {
	return len(slices.DeleteFunc(slices.Clone(d.Experts), func(expert int32) bool { return expert >= 0 }))
}

func meanKLD(sums []float64, sequences []stream.Sequence) (float64, *metrics.Interval) {
	return mean(sums, sequences, func(s stream.Sequence) int { return len(s.Scored) }, 0, math.MaxFloat64)
}

func mean(
	sums []float64, sequences []stream.Sequence, count func(stream.Sequence) int, low, high float64,
) (float64, *metrics.Interval) {
	clusters := make([]metrics.Cluster, len(sums))
	for index, sum := range sums {
		clusters[index] = metrics.Cluster{Sum: sum, Count: count(sequences[index])}
	}
	estimate := metrics.Mean(clusters)
	return min(max(estimate.Value, low), high), estimate.CI.Clamp(low, high)
}

func total(sums []float64) (all float64) {
	for _, sum := range sums {
		all += sum
	}
	return all
}

// relative is an error's norm over the ref's.
func relative(squaredError, refSquare float64) *float64 {
	switch {
	case squaredError == 0:
		return new(0.0)
	case refSquare == 0:
		return nil
	}
	return new(math.Sqrt(squaredError / refSquare))
}

func percent(part, whole float64) *float64 {
	if part == 0 {
		return new(0.0)
	}
	return new(100 * (part / whole))
}
