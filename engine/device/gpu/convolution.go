//go:build gpu

package gpu

import "github.com/moeval/moeval/engine/device"

// convolver applies convolutions to a batch's rows.
type convolver struct {
	w         *workspace
	batch     *device.Batch
	continued []int         // the numbers of the segments that have earlier tokens
	places    device.Tensor // as convolve.comp reads them
}

// newConvolver takes scratch for its table.
func (w *workspace) newConvolver(batch *device.Batch) convolver {
	const fresh = -1
	c, amongContinued := convolver{w: w, batch: batch}, make([]int32, len(batch.Segments))
	for number, segment := range batch.Segments {
		amongContinued[number] = fresh
		if continues(segment) {
			amongContinued[number], c.continued = int32(len(c.continued)), append(c.continued, number)
		}
	}
	c.places = tokenTable(w, batch, 2, func(words []int32, segment, row int) {
		words[0], words[1] = int32(row-batch.Segments[segment].Start), amongContinued[segment]
	})
	return c
}

// apply returns a convolution's outputs in new scratch.
func (c convolver) apply(input device.Convolved) device.Tensor {
	w, width, tapCount := c.w, input.Taps.Rows, input.Taps.Columns
	target := w.Tensor(len(c.batch.Tokens), width)
	defer w.Release(w.Mark())
	taps, bias := w.small(input.Taps), w.small(input.Bias)
	earlier := c.gatherEarlier(input.Input, (tapCount-1)*input.Dilation)
	workPerRow := workPerValue * width * tapCount / 2
	for first, count := range w.rowRuns(target.Rows, workPerRow) {
		w.run(dispatch{
			shader: "convolve", groups: [3]int{transferGroups(count * width), 1, 1}, work: float64(count * workPerRow),
			tensors: []binding{
				writes(target), reads(input.Input.Tensor), reads(earlier), reads(taps), reads(bias), reads(c.places),
			},
			push: []any{first, count, width, tapCount, input.Dilation, input.Bias != nil, input.Bare},
		})
	}
	return target
}

// gatherEarlier returns so many rows before each continued segment, in new scratch. Zeros precede a sequence.
func (c convolver) gatherEarlier(input device.Recent, reach int) device.Tensor {
	gathered := c.w.Tensor(len(c.continued)*reach, input.Width)
	if gathered.Rows == 0 || c.w.Idle() {
		return gathered
	}
	c.w.Zero(gathered)
	for index, number := range c.continued {
		rows, count := input.Earlier[number], min(reach, c.batch.Segments[number].Earlier)
		c.w.transfer(copyOne, gathered.Slice((index+1)*reach-count, count), rows.Slice(rows.Rows-count, count), 0)
	}
	return gathered
}

func (w *workspace) AddConvolved(sums device.Tensor, batch *device.Batch, input device.Convolved) {
	defer w.Release(w.Mark())
	w.AddScaled(sums, w.newConvolver(batch).apply(input), 1)
}

// convolved draws a convolution of four taps, with its input.
func (t *trial) convolved(batch *device.Batch, channels, dilation int) device.Convolved {
	c := device.Convolved{Convolution: device.Convolution{Taps: t.matrix("F32", channels, 4), Dilation: dilation}}
	c.Input.Tensor = t.random(len(batch.Tokens), channels)
	for range batch.Segments {
		c.Input.Earlier = append(c.Input.Earlier, t.random(3*dilation, channels))
	}
	return c
}

var _ = register(check{name: "AddConvolved", tolerance: 1e-5, run: func(t *trial) {
	batch := batchOfSegments(
		device.Segment{Length: 9, Earlier: 2}, device.Segment{Length: 8}, device.Segment{Length: 2, Earlier: 50})
	plain, dilated := t.convolved(batch, 67, 1), t.convolved(batch, 67, 2)
	dilated.Bias, dilated.Bare = t.matrix("F32", 1, 67), true
	for _, input := range []device.Convolved{plain, dilated} {
		sums := t.random(19, 70)
		t.AddConvolved(sums.Columns(1, 67), batch, input)
		t.keep(sums)
	}
}})
