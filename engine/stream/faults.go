package stream

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/tiles"
	"github.com/moeval/moeval/kernels/vector"
)

func finite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }

// faultyRows returns the first row that holds a NaN or an infinity, and the number of such rows.
func (v *wave) faultyRows(values device.Tensor, width int) (first, count int) {
	if v.w.Idle() {
		return 0, 0
	}
	faulty := make([]bool, values.Rows)
	v.w.EachRow(values.Rows, func(_ *device.Worker, row int) { faulty[row] = !finite(vector.SumSquares(values.Row(row)[:width])) })
	for _, bad := range faulty {
		if bad {
			count++
		}
	}
	return slices.Index(faulty, true), count
}

func (v *wave) checkEmbedding(p *pass) {
	if row, count := v.faultyRows(p.state, p.Network.Hidden); count > 0 {
		v.fail(p, "the embedding", row, count, []*device.Matrix{p.Network.Embedding})
	}
}

// checkLayer follows a feed-forward network, whose input is still in v.input.
func (v *wave) checkLayer(p *pass, layer int) {
	row, count := v.faultyRows(p.state, p.Network.ComparedWidth)
	if count == 0 {
		return
	}
	place := fmt.Sprintf("the feed-forward block of layer %d", layer)
	if _, earlier := v.faultyRows(v.inputOf(p), p.Network.Hidden); earlier > 0 {
		place = fmt.Sprintf("layer %d, before its feed-forward block", layer)
	}
	v.fail(p, place, row, count, slices.DeleteFunc(slices.Clone(p.Network.Layers[layer].Weights),
		func(matrix *device.Matrix) bool { return matrix.Role == device.Table }))
}

func (v *wave) failHead(p *pass, row int) {
	v.fail(p, "the final norm or the output head", row, 0, slices.DeleteFunc(slices.Clone(p.Network.Weights),
		func(matrix *device.Matrix) bool { return matrix.Role == device.Table && matrix != p.Network.Head }))
}

// fail ends the run, naming the weights at fault if they are among the suspects.
func (v *wave) fail(p *pass, place string, row, count int, suspects []*device.Matrix) {
	sequence := p.owners[p.batch.SegmentOf(row)]
	if v.places != nil {
		sequence = v.places[sequence].Number
	}
	message := fmt.Sprintf("%s: NaN or infinity in %s, first at token %d of sequence %d", p.Name, place, p.batch.Position(row), sequence)
	if count > 0 {
		message += fmt.Sprintf(" (%d of %d tokens)", count, len(p.batch.Tokens))
	}
	faulty := make([]bool, len(suspects))
	v.w.For(len(suspects), func(worker *device.Worker, index int) {
		matrix := suspects[index]
		for first := 0; first < matrix.Rows && !faulty[index]; first += tiles.StripRows {
			values := worker.Floats(min(tiles.StripRows, matrix.Rows-first) * matrix.Columns)
			v.w.ReadRows(worker, matrix, first, values)
			faulty[index] = !finite(vector.SumSquares(values))
		}
	})
	if index := slices.Index(faulty, true); index >= 0 {
		message += fmt.Sprintf("\ntensor %s holds a NaN or an infinity: the checkpoint is damaged, or its quantisation overflowed", suspects[index].Name)
	}
	v.w.Fail(errors.New(message))
}
