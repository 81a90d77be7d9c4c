package plots

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results/experts"
)

// madeUpRouting has Kimi K3's shape: a dense layer, then 92 of 896 experts.
func madeUpRouting() (d experts.Document, saved experts.Profile) {
	random := rand.New(rand.NewPCG(1, 2))
	d = experts.Document{Model: "made-up", DataSource: "text.txt", Tokens: 20000, Sequences: 10, CacheExperts: 403}
	for number := 1; number < 93; number++ {
		layer := experts.ProfileLayer{Layer: number}
		for range 896 {
			layer.Counts = append(layer.Counts, int64(100*math.Exp(random.NormFloat64()*(0.4+float64(number)/40))))
		}
		saved.Layers = append(saved.Layers, layer)
		d.Layers = append(d.Layers, experts.Layer{
			Layer: number, Figures: experts.Figures{HotWarm: new(55 + float64(number)/3), ChanceHotWarm: new(45.0)},
		})
	}
	for size := 28; size <= 896; size += 28 {
		rate := func(power float64) *float64 { return new(100 * math.Pow(float64(size)/896, power)) }
		d.Curve = append(d.Curve, experts.Point{Experts: size, Bytes: int64(size) * 1.6e9, HitRates: experts.HitRates{
			LRU: rate(0.4), LRUCI: &metrics.Interval{*rate(0.43), *rate(0.37)}, Static: rate(0.5), Optimal: rate(0.2),
			ChanceHit: rate(1),
		}})
	}
	return d, saved
}

func TestFiguresOfManyExpertsStaySmall(t *testing.T) {
	drawn := OfExperts(madeUpRouting())
	if len(drawn) != 3 {
		t.Fatalf("%d figures", len(drawn))
	}
	for index, phrase := range []string{"from the most chosen", "all 896 take 1.43 TB", "by chance"} {
		svg, err := drawn[index].SVG()
		if err != nil || len(svg) > 300<<10 || !strings.Contains(string(svg), phrase) {
			t.Errorf("%s has %d bytes, and should say %q: %v", drawn[index].Name, len(svg), phrase, err)
		}
	}
}

func TestExpertsAreShadedAgainstAnEvenShare(t *testing.T) {
	colours, counts := scale{axis: axis{low: -3, high: 3}}, []int64{2, 0, 4, 9, 5}
	// An even share is 4, and a doubling is four shades.
	if got := shadesOf(counts, colours, false); !slices.Equal(got, []int{8, shades, 12, 16, 13}) {
		t.Errorf("by id: %v", got)
	}
	if got := shadesOf(counts, colours, true); !slices.Equal(got, []int{16, 13, 12, 8, shades}) || counts[0] != 2 {
		t.Errorf("sorted: %v, from %v", got, counts)
	}
}
