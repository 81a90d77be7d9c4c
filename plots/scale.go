package plots

import (
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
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
		axis: logAxis(quantity+" ("+unit+", log scale)", low, high), log: true, least: math.Pow10(low),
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

func fromZero(quantity, unit string, largest float64) scale {
	if largest <= 0 {
		largest = 1
	}
	return scale{axis: linearAxis(quantity+" ("+unit+")", 0, largest).padded()}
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
