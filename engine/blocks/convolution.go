package blocks

import (
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/vector"
)

// Convolution is causal and depthwise, and is followed by SiLU.
type Convolution struct {
	Taps     *device.Matrix // [channels, taps]; the last tap is the token's own
	Dilation int            // tokens from one tap to the next
}

// convolver applies a convolution to a batch's rows.
type convolver struct {
	recent
	taps     device.Tensor // [taps, channels]
	dilation int
}

func (c *Convolution) load(w *device.Workspace, batch *Batch, values device.Tensor) convolver {
	taps := w.Tensor(c.Taps.Columns, c.Taps.Rows)
	defer w.Release(w.Mark())
	stored := w.Floats(c.Taps)
	w.For(taps.Rows, func(_ *device.Worker, tap int) {
		for channel := range taps.Width {
			taps.Row(tap)[channel] = stored[channel*taps.Rows+tap]
		}
	})
	return convolver{batch.keepRecent(w, c, values, (taps.Rows-1)*c.Dilation), taps, c.Dilation}
}

// apply sets target to the channels from first on, for the token at an offset in a segment.
func (c convolver) apply(target []float32, segment Segment, offset, first int) {
	clear(target)
	for tap := range c.taps.Rows {
		if row := c.row(segment, offset-(c.taps.Rows-1-tap)*c.dilation); row != nil {
			vector.MultiplyAdd(target, row[first:], c.taps.Row(tap)[first:])
		}
	}
	vector.SiLU(target)
}
