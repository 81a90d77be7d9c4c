package results

import (
	"strings"
	"testing"

	"github.com/moeval/moeval/metrics"
)

func TestTheShareOfSettingsInWords(t *testing.T) {
	for start, effect := range map[string]*SettingsEffect{
		"The figures include":            nil,
		"None of the KLD":                {},
		"Less than 1 % of the KLD":       {MeanKLD: 0.001, Share: 0.2},
		"About 40 % of the KLD":          {MeanKLD: 0.33, Share: 39.6},
		"All of the KLD":                 {MeanKLD: 1.54, Share: 100.0001},
		"These settings alone cost more": {MeanKLD: 1.54, Share: 130},
		"These settings alone":           {MeanKLD: 1.54}, // the coder's weights make up for them wholly
	} {
		if got := effect.words(); !strings.HasPrefix(got, start) {
			t.Errorf("got %q, want %q first", got, start)
		}
	}
}

func TestASettingsLayers(t *testing.T) {
	for where, layers := range map[string][]int{
		"": nil, " in layer 3": {3}, " in layers 1-3": {1, 2, 3}, " in 3 layers": {0, 2, 4},
	} {
		got := Setting{Name: "window", Ref: "128", Coder: "none", Layers: layers}.words()
		if want := "Its window" + where + ": none, where the ref has 128"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAChangeIsRealOnlyBeyondDoubt(t *testing.T) {
	for want, c := range map[string]struct {
		delta    float64
		interval *metrics.Interval
		flips    Flips
	}{
		"scores lower":   {-20, &metrics.Interval{-35, -5}, Flips{RightToWrong: 6, McNemarP: 0.031}},
		"scores higher":  {20, &metrics.Interval{5, 35}, Flips{WrongToRight: 6, McNemarP: 0.031}},
		"borderline":     {-13, &metrics.Interval{-26, -0.4}, Flips{RightToWrong: 4, McNemarP: 0.125}},
		"within noise":   {-3, &metrics.Interval{-10, 3}, Flips{RightToWrong: 1, McNemarP: 1}},
		"no interval":    {-100, nil, Flips{RightToWrong: 1, McNemarP: 1}},
		"does not rule ": {0, &metrics.Interval{0, 0}, Flips{McNemarP: 1}},
	} {
		if got := (Score{Delta: &c.delta, DeltaCI: c.interval}).change(&c.flips); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestSparklinesStartFromZero(t *testing.T) {
	if got := sparkline([]float64{0, 1, 7}, 1); got != "▁▁▁▂▂▂███" {
		t.Errorf("got %s", got)
	}
}

func TestAVastChangeOfPerplexityIsNoNoise(t *testing.T) {
	p := Perplexity{RefCI: &metrics.Interval{1.5, 5}, DeltaCI: &metrics.Interval{-2400, 8300}}
	for want, coder := range map[string]metrics.Interval{"higher": {460, 18000}, "a change within": {4, 18000}} {
		p.CoderCI = &coder
		if got := p.finding(); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
