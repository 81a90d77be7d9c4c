package metrics

import "math"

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
