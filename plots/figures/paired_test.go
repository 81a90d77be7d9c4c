package figures

import (
	"math"
	"testing"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results/comparison"
)

func TestPairedScoresShowNeighboursWithTheirVerdicts(t *testing.T) {
	pair := func(first, second string, difference float64, verdict string) comparison.Pair {
		return comparison.Pair{First: first, Second: second, Neighbours: true, Figure: comparison.Score,
			Difference: difference, CI: &metrics.Interval{difference - 6, difference + 6}, Verdict: verdict}
	}
	pairs := []comparison.Pair{
		pair("=1+1", "<script>", -3.5, comparison.WithinNoise), pair("<script>", "量子", -40, comparison.Real), pair("量子", "last", 0, comparison.Identical),
		{First: "=1+1", Second: "last", Figure: comparison.Score, Difference: -43.5, Verdict: comparison.Real},
		{First: "=1+1", Second: "<script>", Neighbours: true, Figure: comparison.MeanKLD, Difference: 0.125, Verdict: comparison.Real},
	}
	drawn := compared(t, comparison.Comparison{
		Groups: []comparison.Group{{Mode: "probe", Pairs: pairs}, {Mode: "generate", Pairs: pairs}},
		Grades: []comparison.Grades{{Pairs: pairs}},
	})
	for name, probe := range map[string]bool{"paired-scores": true, "set2-paired-scores": false, "paired-grades": false} {
		d := drawn[name]
		for label, finding := range map[string]string{
			"<script>  minus  =1+1": "  -3.5, within noise", "量子  minus  <script>": "  -40, real", "last  minus  量子": "  0, identical",
		} {
			_, row := d.middle(t, label)
			if _, y := d.middle(t, finding); math.Abs(y-row) > 3 {
				t.Errorf("%s: %q is not in the row of %q", name, finding, label)
			}
		}
		if d.has("-43.5") || d.has("0.125") || !d.has("(points)") || d.has("a probe is not accuracy") != probe {
			t.Errorf("%s says %v", name, d.Texts)
		}
	}
}
