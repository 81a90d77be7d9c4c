package mix

import (
	"cmp"
	"math"
	"slices"
)

// This file solves the multiple-choice knapsack: one item of each group, within a size, at the least cost.

type item struct {
	bytes int64
	cost  float64
}

// mostStates bounds the partial solutions that are kept. Below it the search is exact. Beyond it they are thinned
// evenly by size, which can waste about a two-thousandth of the room.
const mostStates = 2048

// state is the best known choice for some groups at one size.
type state struct {
	item
	parent, choice int32 // among the previous group's states, and this group's items
}

// leastBytes is the smallest room that knapsack takes.
func leastBytes(groups [][]item) (bytes int64) {
	for _, items := range groups {
		bytes += slices.MinFunc(items, bySize).bytes
	}
	return bytes
}

func bySize(a, b item) int { return cmp.Or(cmp.Compare(a.bytes, b.bytes), cmp.Compare(a.cost, b.cost)) }

// knapsack returns the index of each group's item. Of equal solutions it takes the smallest, and the earliest items.
func knapsack(groups [][]item, room int64) []int {
	price, needed := priceOfBytes(groups, room), leastBytes(groups)
	fronts := [][]state{{{}}}
	for index, items := range groups {
		needed -= leastBytes(groups[index : index+1]) // by the later groups
		var states []state
		for choice, own := range items {
			for parent, before := range fronts[index] {
				if sum := (item{before.bytes + own.bytes, before.cost + own.cost}); sum.bytes+needed <= room {
					states = append(states, state{sum, int32(parent), int32(choice)})
				}
			}
		}
		fronts = append(fronts, thinned(undominated(states), price))
	}
	chosen, at := make([]int, len(groups)), len(fronts[len(groups)])-1
	for index := range slices.Backward(groups) {
		own := fronts[index+1][at]
		chosen[index], at = int(own.choice), int(own.parent)
	}
	return chosen
}

// undominated keeps the states that cost less than every smaller one, by ascending size.
func undominated(states []state) (front []state) {
	slices.SortFunc(states, func(a, b state) int {
		return cmp.Or(bySize(a.item, b.item), cmp.Compare(a.choice, b.choice), cmp.Compare(a.parent, b.parent))
	})
	for _, own := range states {
		if len(front) == 0 || own.cost < front[len(front)-1].cost {
			front = append(front, own)
		}
	}
	return front
}

// thinned keeps, in each stretch of sizes, the state that is best once its bytes are paid for.
func thinned(front []state, price float64) (kept []state) {
	if len(front) <= mostStates {
		return front
	}
	least := front[0].bytes
	stretch := (front[len(front)-1].bytes-least)/mostStates + 1
	for _, own := range front {
		last := len(kept) - 1
		if last < 0 || (own.bytes-least)/stretch != (kept[last].bytes-least)/stretch {
			kept = append(kept, own)
		} else if own.priced(price) < kept[last].priced(price) {
			kept[last] = own
		}
	}
	return kept
}

// priced has a conversion that forbids a fused multiply-add, which only some processors would use.
func (i item) priced(price float64) float64 { return i.cost + float64(price*float64(i.bytes)) }

// priceOfBytes returns the least cost of a byte at which each group's cheapest item, all told, fits the room. That is
// the Lagrange multiplier of the size.
func priceOfBytes(groups [][]item, room int64) float64 {
	fits := func(price float64) bool {
		cheaper := func(a, b item) int { return cmp.Compare(a.priced(price), b.priced(price)) }
		var bytes int64
		for _, items := range groups {
			bytes += slices.MinFunc(items, cheaper).bytes
		}
		return bytes <= room
	}
	low, high := 1e-40, 1e6
	for range 64 {
		if middle := math.Sqrt(low * high); fits(middle) {
			high = middle
		} else {
			low = middle
		}
	}
	return high
}
