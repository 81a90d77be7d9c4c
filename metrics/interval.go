// Package metrics holds the statistics behind moeval's figures, as pure functions.
//
// Tokens of one text are correlated, so intervals treat whole clusters (documents, chats, problems) as
// the independent units. Sums are float64 and run in the order given, so equal input gives equal bits.
package metrics

// Interval is a 95 % confidence interval: its low end, then its high end. A nil *Interval means that the
// data allow none.
type Interval [2]float64

// Clamp returns the interval cut to the range that its quantity can take. Nil stays nil.
func (i *Interval) Clamp(low, high float64) *Interval {
	return i.Map(func(end float64) float64 { return min(max(end, low), high) })
}

// Map returns the interval of an increasing function of the quantity. Nil stays nil.
func (i *Interval) Map(increasing func(float64) float64) *Interval {
	if i == nil {
		return nil
	}
	return &Interval{increasing(i[0]), increasing(i[1])}
}
