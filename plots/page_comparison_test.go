package plots

import (
	"slices"
	"testing"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results/compare"
)

func TestComparison(t *testing.T) {
	page, markdown := reports(t, compare.Comparison{Verdict: []string{"It leads."},
		Groups: []compare.Group{{Title: "kld", Entries: []compare.Entry{{
			Name: "small", Bytes: new(int64(2e9)), BitsPerWeight: new(4.5), MeanKLD: new(0.125),
			MeanKLDCI: &metrics.Interval{0.111, 0.139},
			Flipped:   []compare.Flipped{{ID: "P7", Gold: "12", PredRef: "12", PredCoder: "13", ScoreRef: 1}},
		}}}}}.Page())
	heads, cells := markdown.texts("th"), markdown.all("tr")[2].texts("td")
	if !slices.Equal(heads, []string{"Name", "Size", "Bits per weight", "Mean KLD"}) ||
		!slices.Equal(cells, []string{"small", "≈ 2.00 GB", "4.50", "0.125"}) {
		t.Errorf("got %q over %q", heads, cells)
	}
	if heads := page.texts("th"); heads[2] != "Mean KLD" {
		t.Errorf("the figure does not follow the size in %q", heads)
	}
	page.section(t, "Tables").says(t, "[0.111, 0.139]")
	page.section(t, "Verdict").says(t, "It leads.")
	page.all("article")[0].says(t, "P7 lost", "ref right12", "coder wrong13")
}
