package mix

import (
	"math"
	"math/rand/v2"
	"testing"
)

func sumOf(groups [][]item, chosen []int) (sum item) {
	for index, choice := range chosen {
		sum.bytes += groups[index][choice].bytes
		sum.cost += groups[index][choice].cost
	}
	return sum
}

// leastCost tries every choice.
func leastCost(groups [][]item, room int64) float64 {
	least := math.Inf(1)
	if len(groups) == 0 && room >= 0 {
		return 0
	} else if len(groups) == 0 {
		return least
	}
	for _, own := range groups[0] {
		least = min(least, own.cost+leastCost(groups[1:], room-own.bytes))
	}
	return least
}

func TestTheKnapsackIsExactForFewGroups(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		groups := make([][]item, random.IntN(7))
		for index := range groups {
			for range 1 + random.IntN(4) { // whole numbers, so that there are ties and sums are exact
				groups[index] = append(groups[index], item{1 + random.Int64N(20), float64(random.IntN(10))})
			}
		}
		room := leastBytes(groups) + random.Int64N(40)
		got := sumOf(groups, knapsack(groups, room))
		if want := leastCost(groups, room); got.bytes > room || got.cost != want {
			t.Fatalf("%v in %d bytes: got %v, want the cost %v", groups, room, got, want)
		}
	}
}

func TestTheKnapsackIsNearItsBoundForManyGroups(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	groups := make([][]item, 100)
	for index := range groups {
		weights, sensitivity := math.Exp(14+4*random.Float64()), math.Exp(2*random.NormFloat64())
		for _, bits := range []float64{2.6, 3.4, 4.25, 4.5, 5.5, 6.6, 8.5} {
			groups[index] = append(groups[index], item{int64(weights * bits / 8), sensitivity * math.Exp2(-2*bits)})
		}
	}
	least := leastBytes(groups)
	for _, room := range []int64{least, least * 5 / 4, 2 * least, 4 * least} {
		// At any price for a byte, no choice that fits costs less than the cheapest items less the price of the room.
		var bound float64
		for price := 1e-16; price < 1e-3; price *= 1.01 {
			own := -price * float64(room)
			for _, items := range groups {
				cheapest := math.Inf(1)
				for _, choice := range items {
					cheapest = min(cheapest, choice.cost+price*float64(choice.bytes))
				}
				own += cheapest
			}
			bound = max(bound, own)
		}
		got := sumOf(groups, knapsack(groups, room))
		t.Logf("%d of %d bytes cost %.5f times the bound", got.bytes, room, got.cost/bound)
		if got.bytes > room || got.cost > 1.005*bound {
			t.Error("that is too much")
		}
	}
}
