// Package strata estimates a weighted mean of means, such as a benchmark's headline over its tasks.
package strata

import (
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/moeval/moeval/metrics"
)

// Stratum holds independent values, at least one, and the weight of their mean.
type Stratum struct {
	Weight float64
	Values []float64
}

// Mean returns the weighted sum of the strata's means, with a Student t interval on Welch and Satterthwaite's
// degrees of freedom. The strata themselves are fixed, not sampled. One of a single value allows no interval.
func Mean(strata []Stratum) metrics.Estimate {
	var value, variance, spread float64
	single := false
	for _, stratum := range strata {
		value += stratum.Weight * stat.Mean(stratum.Values, nil)
		count := float64(len(stratum.Values))
		if single = single || count < 2; !single {
			share := stratum.Weight * stratum.Weight * max(0, stat.Variance(stratum.Values, nil)) / count
			variance += share
			spread += share * share / (count - 1)
		}
	}
	if single {
		return metrics.Estimate{Value: value}
	}
	half := 0.0
	if spread > 0 {
		half = distuv.StudentsT{Sigma: 1, Nu: variance * variance / spread}.Quantile(0.975) * math.Sqrt(variance)
	}
	return metrics.Estimate{Value: value, CI: &metrics.Interval{value - half, value + half}}
}
