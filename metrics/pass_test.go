package metrics_test

import (
	"math"
	"math/bits"
	"testing"

	"github.com/moeval/moeval/metrics"
)

func TestPassAtKCountsSubsets(t *testing.T) {
	const samples = 9
	for passed := range samples + 1 {
		var hits, all [samples + 1]float64
		for subset := range uint(1 << samples) {
			k := bits.OnesCount(subset)
			all[k]++
			if subset&(1<<passed-1) != 0 {
				hits[k]++
			}
		}
		for k := 1; k <= samples; k++ {
			if got, want := metrics.PassAtK(samples, passed, k), hits[k]/all[k]; !(math.Abs(got-want) < 1e-14) {
				t.Errorf("pass@%d with %d passed is %v, want %v", k, passed, got, want)
			}
		}
	}
	if got := metrics.PassAtK(5000, 1, 2500); got != 0.5 { // the binomials overflow
		t.Errorf("got %v, want 0.5", got)
	}
	for _, c := range [][3]int{{3, 1, 4}, {3, 1, 0}, {3, 4, 1}, {3, -1, 1}} {
		if got := metrics.PassAtK(c[0], c[1], c[2]); !math.IsNaN(got) {
			t.Errorf("%v gives %v", c, got)
		}
	}
}
