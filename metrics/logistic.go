package metrics

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

// This file fits a logistic regression on standardised features.

// Logistic gives the log-odds of a label. Its lists have an entry for each feature.
type Logistic struct {
	Means   []float64 `saved:"Means"`
	Scales  []float64 `saved:"Scales"`
	Weights []float64 `saved:"Weights"`
	Bias    float64   `saved:"Bias"`
}

// Logit returns the log-odds for one example.
func (m *Logistic) Logit(features []float64) float64 {
	logit := m.Bias
	for index, weight := range m.Weights {
		logit += weight * (features[index] - m.Means[index]) / m.Scales[index]
	}
	return logit
}

// LogisticPenalty is λ in the loss, which is the mean cross-entropy plus λ/2 times the sum of the squared weights and
// bias. With the bias in it, there is a finite best fit even when all labels are the same.
const LogisticPenalty = 1e-3

// FitLogistic minimises that loss by Newton's method. It needs one example or more, all finite.
func FitLogistic(examples [][]float64, labels []bool) *Logistic {
	count, size := float64(len(examples)), len(examples[0])
	m := &Logistic{Means: make([]float64, size), Scales: make([]float64, size)}
	column := make([]float64, len(examples))
	for feature := range size {
		for index, example := range examples {
			column[index] = example[feature]
		}
		// A constant feature's deviation would be rounding error.
		m.Means[feature], m.Scales[feature] = stat.PopMeanStdDev(column, nil)
		if floats.Min(column) == floats.Max(column) {
			m.Means[feature], m.Scales[feature] = column[0], 1
		}
	}
	weights, row := mat.NewVecDense(size+1, nil), mat.NewVecDense(size+1, nil)
	for range 100 {
		gradient, curvature := mat.NewVecDense(size+1, nil), mat.NewSymDense(size+1, nil)
		gradient.ScaleVec(LogisticPenalty, weights)
		for feature := range size + 1 {
			curvature.SetSym(feature, feature, LogisticPenalty)
		}
		row.SetVec(size, 1)
		for index, example := range examples {
			for feature, value := range example {
				row.SetVec(feature, (value-m.Means[feature])/m.Scales[feature])
			}
			probability, label := 1/(1+math.Exp(-mat.Dot(weights, row))), 0.0
			if labels[index] {
				label = 1
			}
			gradient.AddScaledVec(gradient, (probability-label)/count, row)
			curvature.SymRankOne(curvature, probability*(1-probability)/count, row)
		}
		var step mat.VecDense
		if step.SolveVec(curvature, gradient) != nil { // the penalty keeps it far from singular
			break
		}
		// Far from the best fit a whole step can overshoot, so its length in the curvature's measure is bounded.
		length := math.Sqrt(max(mat.Dot(&step, gradient), 0))
		weights.AddScaledVec(weights, -1/(1+length), &step)
		if length < 1e-9 {
			break
		}
	}
	m.Weights, m.Bias = weights.RawVector().Data[:size], weights.AtVec(size)
	return m
}
