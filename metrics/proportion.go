package metrics

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// Wilson returns the score interval, within 0 to 1, of a proportion of independent trials. It is nil
// without trials, or if the successes are not between 0 and their number.
func Wilson(successes, trials int) *Interval {
	if trials <= 0 || successes < 0 || successes > trials {
		return nil
	}
	z := distuv.UnitNormal.Quantile(upperTail)
	k, n := float64(successes), float64(trials)
	centre := (k + z*z/2) / (n + z*z)
	half := z * math.Sqrt(k*(n-k)/n+z*z/4) / (n + z*z)
	interval := Interval{centre - half, centre + half}
	if successes == 0 {
		interval[0] = 0
	}
	if successes == trials {
		interval[1] = 1
	}
	return &interval
}

// McNemar returns the exact two-sided p-value for flips in either direction being equally likely.
func McNemar(rightToWrong, wrongToRight int) float64 {
	if difference := rightToWrong - wrongToRight; -1 <= difference && difference <= 1 {
		return 1
	}
	flips := distuv.Binomial{N: float64(rightToWrong + wrongToRight), P: 0.5}
	return min(1, 2*flips.CDF(float64(min(rightToWrong, wrongToRight))))
}

// PassAtK estimates, without bias, the chance that at least one of k samples passes, from a problem's samples
// of which so many passed. It is NaN unless 1 <= k <= samples and 0 <= passed <= samples.
func PassAtK(samples, passed, k int) float64 {
	switch {
	case k < 1 || k > samples || passed < 0 || passed > samples:
		return math.NaN()
	case samples-passed < k:
		return 1
	case k == 1: // the product below would round, and pass@1 is the plain mean
		return float64(passed) / float64(samples)
	}
	none := 1.0 // C(samples-passed, k) / C(samples, k), as a product that cannot overflow
	for i := samples - passed + 1; i <= samples; i++ {
		none *= 1 - float64(k)/float64(i)
	}
	return 1 - none
}
