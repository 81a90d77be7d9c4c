package moe

import (
	"bytes"
	"slices"
	"testing"
)

func TestAssign(t *testing.T) {
	// Of 8 experts, 1.2 round to one hot and 2.4 to two warm. The ties go to experts 1 and 3.
	want := []uint8{Cold, Hot, Warm, Warm, Cold, Cold, Cold, Cold}
	if got := AssignTiers([]int64{0, 9, 9, 4, 4, 1, 0, 2}, 15, 30); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for experts, want := range map[int][3]int{896: {134, 269, 493}, 32: {5, 10, 17}, 30: {4, 9, 17}, 1: {0, 0, 1}} {
		got := AssignTiers(make([]int64, experts), 15, 30)
		for tier, count := range want {
			if found := bytes.Count(got, []byte{Hot + uint8(tier)}); found != count {
				t.Errorf("%d experts: %d in tier %d, want %d", experts, found, tier+1, count)
			}
		}
	}
}

func TestCrossFitCountsOnTheOtherHalf(t *testing.T) {
	// The odd half makes expert 3 hot and 2 warm; the even half makes 0 hot and 1 warm.
	selections := [2][]int64{{10, 5, 2, 1}, {3, 4, 6, 20}}
	predicted := [2][]int64{{7, 1, 2, 1}, {3, 4, 5, 11}}
	want := TierTally{Selections: [3]int64{1 + 3, 2 + 4, 15 + 26}, Experts: [3]int64{1, 1, 2}, PredictedCold: 8 + 16}
	if got := CrossFitTiers(selections, predicted, 25, 25); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
