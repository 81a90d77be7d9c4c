package metrics

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// This file estimates a weighted mean of means, such as a benchmark's headline over its tasks.

// Stratum holds independent values, at least one, and the weight of their mean.
type Stratum struct {
	Weight float64
	Values []float64
}

// StratifiedMean returns the weighted sum of the strata's means, with a Student t interval on Welch and Satterthwaite's
// degrees of freedom. The strata themselves are fixed, not sampled. One of a single value allows no interval.
func StratifiedMean(strata []Stratum) Estimate {
	value := 0.0
	for _, stratum := range strata {
		value += stratum.Weight * stat.Mean(stratum.Values, nil)
	}
	if slices.ContainsFunc(strata, func(stratum Stratum) bool { return len(stratum.Values) < 2 }) {
		return Estimate{Value: value}
	}
	half := 0.0
	if variance, spread := variances(strata); spread > 0 {
		half = distuv.StudentsT{Sigma: 1, Nu: StratifiedFreedom(strata)}.Quantile(upperTail) * math.Sqrt(variance)
	}
	return Estimate{Value: value, CI: &Interval{value - half, value + half}}
}

// StratifiedFreedom returns the degrees of freedom of StratifiedMean's interval, if that has a width.
func StratifiedFreedom(strata []Stratum) float64 {
	variance, spread := variances(strata)
	return variance * variance / spread
}

// variances returns the variance of the weighted mean, and half the variance of that estimate.
func variances(strata []Stratum) (variance, spread float64) {
	for _, stratum := range strata {
		count := float64(len(stratum.Values))
		share := stratum.Weight * stratum.Weight * max(0, stat.Variance(stratum.Values, nil)) / count
		variance += share
		spread += share * share / (count - 1)
	}
	return variance, spread
}

// StratifiedShare estimates, in per cent, the mean of values from 0 to 1. The interval is Wilson's where they are
// independent trials, or all 0 or all 1, which would leave a t interval no width.
func StratifiedShare(strata []Stratum) (float64, *Interval) {
	inPercent := func(share float64) float64 { return 100 * share }
	zeros, ones, all := 0, 0, 0
	for _, stratum := range strata {
		for _, value := range stratum.Values {
			all++
			switch value {
			case 0:
				zeros++
			case 1:
				ones++
			}
		}
	}
	if zeros+ones == all && (len(strata) == 1 || zeros == 0 || ones == 0) {
		return 100 * float64(ones) / float64(all), Wilson(ones, all).Map(inPercent)
	}
	estimate := StratifiedMean(strata)
	if ci := estimate.CI; ci != nil {
		// Near 0 or 1 the values hardly vary, yet this share of problems could be unlike all that were seen.
		unseen := Wilson(0, all)[1]
		ci[0], ci[1] = min(ci[0], estimate.Value*(1-unseen)), max(ci[1], estimate.Value+(1-estimate.Value)*unseen)
	}
	return inPercent(estimate.Value), estimate.CI.Clamp(0, 1).Map(inPercent)
}
