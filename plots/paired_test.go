package plots

import (
	"math"
	"testing"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results/compare"
)

func TestPairedScoresShowNeighboursWithTheirVerdicts(t *testing.T) {
	pair := func(first, second string, difference float64, verdict string) compare.Pair {
		return compare.Pair{First: first, Second: second, Neighbours: true, Figure: compare.Score,
			Difference: difference, CI: &metrics.Interval{difference - 6, difference + 6}, Verdict: verdict}
	}
	pairs := []compare.Pair{
		pair("=1+1", "<script>", -3.5, compare.WithinNoise), pair("<script>", "量子", -40, compare.Real),
		pair("量子", "last", 0, compare.Identical),
		{First: "=1+1", Second: "last", Figure: compare.Score, Difference: -43.5, Verdict: compare.Real},
		{First: "=1+1", Second: "<script>", Neighbours: true, Figure: compare.MeanKLD, Difference: 0.125,
			Verdict: compare.Real},
	}
	drawn := compared(t, compare.Comparison{
		Groups: []compare.Group{{Mode: "probe", Pairs: pairs}, {Mode: "generate", Pairs: pairs}},
		Grades: []compare.Grades{{Pairs: pairs}},
	})
	for name, probe := range map[string]bool{"paired-scores": true, "set2-paired-scores": false,
		"paired-grades": false} {
		d := drawn[name]
		for label, finding := range map[string]string{
			"<script>  minus  =1+1": "  -3.5, within noise", "量子  minus  <script>": "  -40, real",
			"last  minus  量子": "  0, identical",
		} {
			_, row := d.middle(t, label)
			if _, y := d.middle(t, finding); math.Abs(y-row) > 3 {
				t.Errorf("%s: %q is not in the row of %q", name, finding, label)
			}
		}
		if d.has("-43.5") || d.has("0.125") || !d.has("(points)") || d.has("it is not accuracy") != probe {
			t.Errorf("%s says %v", name, d.Texts)
		}
	}
}
