package plots

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"

	"github.com/moeval/moeval/results/page"
)

// scale is an axis for amounts that cannot be negative, such as errors.
type scale struct {
	axis
	log          bool
	least, floor float64 // on a log scale, amounts below least are drawn at floor, which has a tick of its own
}

// scaleFor starts at 0, unless the amounts differ so much that the small ones need a log scale.
func scaleFor(quantity, unit string, amounts []float64) scale {
	positive := slices.DeleteFunc(slices.Clone(amounts), func(amount float64) bool { return amount <= 0 })
	if len(positive) == 0 {
		return fromZero(quantity, unit, 0)
	}
	smallest, largest := slices.Min(positive), slices.Max(positive)
	if largest < 30*smallest {
		return fromZero(quantity, unit, largest)
	}
	high := int(math.Ceil(math.Log10(largest)))
	low := max(int(math.Floor(math.Log10(smallest))), high-mostDecades)
	s := scale{
		axis: logAxis(withUnit(quantity, unit, "log scale"), low, high), log: true, least: math.Pow10(low),
		floor: float64(low),
	}
	if slices.Min(amounts) < s.least {
		s.floor -= float64(high-low) / 7
		tick := plot.Tick{Value: s.floor, Label: "0"}
		if smallest < s.least {
			tick.Label = "<1e" + strconv.Itoa(low)
		}
		s.low, s.ticks = s.floor, slices.Insert(s.ticks, 0, tick)
	}
	s.axis = s.padded()
	return s
}

// withUnit labels an axis. The unit may be empty.
func withUnit(quantity string, unit ...string) string {
	if words := page.Join(", ", unit...); words != "" {
		return quantity + " (" + words + ")"
	}
	return quantity
}

// logScale is one however near the amounts are to each other, and spans no more than they do. Those that are next to
// nothing beside the largest stand at the floor, so that a lossless copy does not flatten the rest.
func logScale(quantity string, amounts []float64) scale {
	const decades = 6
	largest := slices.Max(amounts)
	if largest <= 0 {
		return fromZero(quantity, "", 0)
	}
	threshold := int(math.Floor(math.Log10(largest))) - decades
	smallest, floorLabel := largest, ""
	for _, amount := range amounts {
		switch {
		case amount >= math.Pow10(threshold):
			smallest = min(smallest, amount)
		case amount > 0:
			floorLabel = "<1e" + strconv.Itoa(threshold)
		case floorLabel == "":
			floorLabel = "0"
		}
	}
	low, high := math.Log10(smallest), math.Log10(largest)
	room := max((high-low)/25, 0.2-(high-low)/2)
	low, high = low-room, high+room
	s := scale{
		axis: axis{withUnit(quantity, "log scale"), low, high, roundLogTicks(low, high, 10)},
		log:  true, least: math.Pow(10, low), floor: low,
	}
	if floorLabel != "" {
		s.floor -= (high - low) / 10
		s.low, s.ticks = s.floor-(high-low)/25, slices.Insert(s.ticks, 0, plot.Tick{Value: s.floor, Label: floorLabel})
	}
	return s
}

// roundLogTicks marks round numbers between two logarithms, as finely as the most ticks allow.
func roundLogTicks(low, high float64, most int) (ticks []plot.Tick) {
	for _, leads := range [][]float64{
		{1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8}, {1, 1.5, 2, 3, 4, 6, 8}, {1, 2, 3, 5}, {1, 2, 5}, {1, 3}, {1},
	} {
		ticks = nil
		for power := int(math.Floor(low)); float64(power) <= high; power++ {
			for _, lead := range leads {
				label := strconv.FormatFloat(lead*math.Pow10(power), 'g', 6, 64)
				if at := math.Log10(lead) + float64(power); low <= at && at <= high {
					ticks = append(ticks, plot.Tick{Value: at, Label: strings.Replace(label, "e-0", "e-", 1)})
				}
			}
		}
		if len(ticks) <= most {
			break
		}
	}
	return ticks
}

func fromZero(quantity, unit string, largest float64) scale {
	if largest <= 0 {
		largest = 1
	}
	return scale{axis: linearAxis(withUnit(quantity, unit), 0, largest).padded()}
}

// at returns an amount's place on the axis.
func (s scale) at(amount float64) float64 {
	switch {
	case !s.log:
		return amount
	case amount < s.least:
		return s.floor
	}
	return math.Log10(amount)
}

// padded leaves room for marks at an axis's ends.
func (a axis) padded() axis {
	room := (a.high - a.low) / 40
	a.low, a.high = a.low-room, a.high+room
	return a
}

// cut narrows an axis, and drops the ticks beyond it.
func (a axis) cut(low, high float64) axis {
	a.low, a.high = low, high
	a.ticks = slices.DeleteFunc(a.ticks, func(tick plot.Tick) bool { return tick.Value < low || tick.Value > high })
	return a
}

// thinned leaves at most so many ticks their labels, evenly spaced, with 0 among them.
func (a axis) thinned(most int) axis {
	a.ticks = slices.Clone(a.ticks)
	var labelled []*plot.Tick
	for i := range a.ticks {
		if a.ticks[i].Label != "" {
			labelled = append(labelled, &a.ticks[i])
		}
	}
	zero := max(0, slices.IndexFunc(labelled, func(tick *plot.Tick) bool { return tick.Value == 0 }))
	for i, tick := range labelled {
		if (i-zero)%((len(labelled)+most-1)/most) != 0 {
			tick.Label = ""
		}
	}
	return a
}

// around is a linear axis that holds the values, and need not hold 0.
func around(label string, values []float64) axis {
	low, high := slices.Min(values), slices.Max(values)
	if room := max(math.Abs(high), 1e-3) / 20; high-low < room/1e4 {
		low, high = low-room, high+room
	}
	return linearAxis(label, low, high).padded()
}
