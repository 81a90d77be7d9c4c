package cpu

import (
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/vector"
)

// convolver applies a convolution to a batch's rows.
type convolver struct {
	input    device.Recent
	taps     device.Tensor // [taps, channels]
	dilation int
	bias     []float32 // or nil
	bare     bool
}

// convolver reads the taps into scratch.
func (w *workspace) convolver(c device.Convolved) convolver {
	taps, bias := w.Tensor(c.Taps.Columns, c.Taps.Rows), w.decoded(c.Bias)
	defer w.Release(w.Mark())
	stored := w.decoded(c.Taps)
	w.each(taps.Rows, func(_ *thread, tap int) {
		channels := rowOf(taps, tap)
		for channel := range channels {
			channels[channel] = stored[channel*taps.Rows+tap]
		}
	})
	return convolver{c.Input, taps, c.Dilation, bias, c.Bare}
}

// apply sets target to the channels from first on, for the token at an offset in a segment.
func (c *convolver) apply(target []float32, s segment, offset, first int) {
	clear(target)
	addBias(target, c.bias, first, 1)
	for tap := range c.taps.Rows {
		if row := s.recentRow(&c.input, offset-(c.taps.Rows-1-tap)*c.dilation); row != nil {
			vector.MultiplyAdd(target, row[first:], rowOf(c.taps, tap)[first:])
		}
	}
	if !c.bare {
		vector.SiLU(target)
	}
}

func (w *workspace) AddConvolved(sums device.Tensor, batch *device.Batch, input device.Convolved) {
	defer w.Release(w.Mark())
	c := w.convolver(input)
	w.eachToken(batch, func(worker *thread, s segment, offset int) {
		convolved := worker.scratch(sums.Width)
		c.apply(convolved, s, offset, 0)
		vector.AddScaled(rowOf(sums, s.Start+offset), convolved, 1)
	})
}
