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
	heads, cells := markdown.texts("th"), markdown.texts("td")
	for head, want := range map[string]string{"mean KLD": "0.125", "95 % interval": "[0.111, 0.139]", "size": "2.00 GB",
		"bits": "4.50"} {
		if i := slices.Index(heads, head); i < 0 || cells[i] != want {
			t.Errorf("%s is not %s in %q over %q", head, want, heads, cells)
		}
	}
	if heads[1] != "mean KLD" {
		t.Errorf("the figure does not follow the name in %q", heads)
	}
	page.section(t, "Verdict").says(t, "It leads.")
	page.all("article")[0].says(t, "P7 lost", "ref right12", "coder wrong13")
}
