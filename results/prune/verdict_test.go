package prune

import (
	"slices"
	"strings"
	"testing"
)

// measuredAt is a variant with one token in each sequence, which has those KLDs.
func measuredAt(name string, experts int, speed float64, klds ...float64) Variant {
	mean := 0.0
	for _, kld := range klds {
		mean += kld / float64(len(klds))
	}
	return Variant{
		Name: name, Experts: &experts, FileBytes: int64(experts+4) * 1e9, MeanKLD: &mean, DecodeTokensPerSecond: &speed,
		KLDSums: klds, SequenceTokens: slices.Repeat([]int{1}, len(klds)),
	}
}

// Against a, the first b differs by +1, -1, +1 and 0, for a t of 0.5. The third differs by about 0.1 each time,
// which only a paired test can see.
func TestNoVariantLeadsInATie(t *testing.T) {
	whole, a := measuredAt("whole", 16, 10, 0, 0, 0, 0), measuredAt("a", 8, 20, 1, 2, 3, 4)
	unpaired := measuredAt("b", 8, 20, 2, 1, 4, 4)
	unpaired.KLDSums = nil
	for want, c := range map[string]struct {
		b     Variant
		front []string
	}{
		"a and b tie, within noise": {measuredAt("b", 8, 20, 2, 1, 4, 4), []string{"whole", "a", "b"}},
		"a and b tie exactly":       {measuredAt("b", 8, 20, 1, 2, 3, 4), []string{"whole", "a", "b"}},
		"a is the closest":          {measuredAt("b", 8, 20, 1.1, 2.11, 3.1, 4.09), []string{"whole", "a"}},
		"that is not tested":        {unpaired, []string{"whole", "a"}},
	} {
		sweep := newPruning("m", []Variant{whole, a, c.b}, nil)
		verdict := sweep.verdict()
		if !strings.Contains(verdict, want) || !strings.Contains(verdict, "takes 12.0 GB, 40 % less") ||
			!slices.Equal(sweep.Front, c.front) {
			t.Errorf("want %q and %v, got %v: %s", want, c.front, sweep.Front, verdict)
		}
	}
}

func TestSpeedsCountOnlyWhereTheyDiffer(t *testing.T) {
	for speed, differ := range map[float64]bool{10: false, 10.05: false, 11: true} {
		sweep := newPruning("m", []Variant{measuredAt("whole", 16, 10, 0, 0), measuredAt("a", 8, speed, 1, 2)}, nil)
		if strings.Contains(sweep.verdict(), "modelled speed") != differ {
			t.Errorf("at %v: %s", speed, sweep.verdict())
		}
	}
}
