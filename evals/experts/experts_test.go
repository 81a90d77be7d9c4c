package experts

import (
	"math"
	"testing"

	"github.com/moeval/moeval/engine/stream"
)

func TestLookAheadIsCountedTokenByToken(t *testing.T) {
	// Expert 0 is hot and 1 warm. The second token's prediction of 2 is wasted, though the first token needs 2.
	got := count([]int32{0, 2, 3, 1, 4, 3}, []int32{3, 0, 2, 3, 3, 4}, 2, []uint8{1, 2, 3, 3, 3})
	want := tally{
		foreseeable: 6, foreseen: 4, ranked: 6, hot: 1, warm: 1, cold: 4, coldForeseeable: 4, coldForeseen: 3,
		prefetched: 5,
	}
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
	// A first layer, which has no prediction, lowers the effective hit but not the recalls.
	for counter, value := range count([]int32{2, 3, 2, 3, 2, 0}, nil, 2, []uint8{1, 2, 3, 3, 3}) {
		got[counter] += value
	}
	f := measured([]int{0}, 3, []tally{got})
	if *f.Recall != 400./6 || *f.ColdRecall != 75 || *f.Wasted != 40 || *f.WastedPerToken != 2./3 ||
		*f.Effective != 50 || *f.HotWarm != 25 {
		t.Errorf("got %v, %v, %v, %v, %v and %v",
			*f.Recall, *f.ColdRecall, *f.Wasted, *f.WastedPerToken, *f.Effective, *f.HotWarm)
	}
}

func TestIntervalsAreClusteredBySequence(t *testing.T) {
	// Shares of 40, 50 and 60 % have a standard error of 10/√3, however long the sequences, and t(2) is 4.3027.
	_, interval := share([]int{0, 1, 2}, func(sequence int) (part, whole int64) {
		return int64(4000 + 1000*sequence), 10000
	})
	if half := 4.302653 * 10 / math.Sqrt(3); math.Abs(interval[0]-(50-half)) > 1e-4 ||
		math.Abs(interval[1]-(50+half)) > 1e-4 {
		t.Errorf("got %v", interval)
	}
}

func TestOverlapLeavesOutDeadExperts(t *testing.T) {
	first := []stream.Usage{{Counts: []int64{9, 8, 1, 1, 1, 1, 1, 1}}, {Counts: []int64{0, 0, 0, 0, 0, 0, 5, 0}}}
	second := []stream.Usage{{Counts: []int64{1, 8, 9, 1, 1, 1, 1, 1}}, {Counts: []int64{0, 0, 0, 0, 0, 0, 0, 5}}}
	// One of two is shared, then none of one. Random sets would share 2×2/8 and 1×1/8.
	if shared, chance := overlap(first, second); shared != 100./3 || chance != 62.5/3 {
		t.Errorf("got %v and %v", shared, chance)
	}
}
