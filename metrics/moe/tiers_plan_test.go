package moe_test

import (
	"reflect"
	"testing"

	"github.com/moeval/moeval/metrics/moe"
)

func TestPlans(t *testing.T) {
	counts, sizes := [][]int64{{9, 1, 8, 2}, {5, 5, 5, 5}}, [][]int64{{10, 10, 10, 10}, {20, 20, 5, 5}}
	for _, c := range []struct {
		plan moe.TierPlan
		want [][]uint8
	}{
		{moe.TierPlan{Percents: [2]float64{25, 25}}, [][]uint8{{1, 3, 2, 3}, {1, 2, 3, 3}}},
		{moe.TierPlan{Percents: [2]float64{25, 25}, Global: true}, [][]uint8{{1, 3, 1, 3}, {2, 2, 3, 3}}},
		{moe.TierPlan{Bytes: &[2]int64{39, 40}}, [][]uint8{{1, 3, 2, 2}, {2, 3, 3, 3}}},
		{moe.TierPlan{Bytes: &[2]int64{40, 29}, Global: true}, [][]uint8{{1, 3, 1, 3}, {1, 2, 2, 3}}},
		{moe.TierPlan{Bytes: &[2]int64{0, 1000}}, [][]uint8{{2, 2, 2, 2}, {2, 2, 2, 2}}},
	} {
		if got := c.plan.Assign(counts, sizes); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%+v: got %v, want %v", c.plan, got, c.want)
		}
	}
}
