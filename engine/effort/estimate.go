package effort

import (
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/tiles"
)

// The usual time of each kind of work, in multiply-adds of float32, from a profile on AVX2. Processors differ far less
// in these ratios than in speed.
const (
	perSixteenBits = 0.48 // a multiply-add
	perEightBits   = 0.36
	perAttending   = 1.1
	perWeight      = 25 // reading and unpacking it
	perValue       = 15
	perCompared    = 65
)

// Estimate gives the work's time in multiply-adds of float32, without timing anything. It serves to weigh the parts of
// a run against each other.
func (w *Work) Estimate(settings device.Settings) float64 {
	sum := perAttending*w.attending + perValue*w.Values + perCompared*w.compared
	for kind, products := range w.Products {
		sum += kind.perMultiplyAdd(settings)*products.MultiplyAdds + perWeight*products.Weights
	}
	return sum
}

func (k WeightKind) perMultiplyAdd(settings device.Settings) float64 {
	switch {
	case k.Float32:
		return 1
	case tiles.KindOf(k.Format).Integer() && (k.roundsInput || !settings.Exact):
		return perEightBits
	case settings.SixteenBits:
		return perSixteenBits
	}
	return 1
}
