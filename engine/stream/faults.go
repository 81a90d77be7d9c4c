package stream

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
)

func finite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }

// embed starts a pass's state, and checks it.
func (w *wave) embed(p *pass) {
	p.Network.Embed(w.dev, &p.batch, p.state)
	if row, count := w.dev.FaultyRows(p.state.Columns(0, p.Network.Hidden)); count > 0 {
		w.fail(p, "the embedding", row, count, []*device.Matrix{p.Network.Embedding})
	}
}

// checkLayer follows a feed-forward network, whose input is still in w.input.
func (w *wave) checkLayer(p *pass, layer int) {
	row, count := w.dev.FaultyRows(p.compared())
	if count == 0 {
		return
	}
	place := fmt.Sprintf("the feed-forward block of layer %d", layer)
	if p.Network.Layers[layer].FeedForward == nil {
		place = fmt.Sprintf("layer %d", layer)
	} else if _, earlier := w.dev.FaultyRows(w.inputOf(p)); earlier > 0 {
		place = fmt.Sprintf("layer %d, before its feed-forward block", layer)
	}
	isTable := func(matrix *device.Matrix) bool { return matrix.Role == device.Table }
	w.fail(p, place, row, count, slices.DeleteFunc(slices.Clone(p.Network.Layers[layer].Weights), isTable))
}

func (w *wave) failHead(p *pass, row int) {
	otherTable := func(matrix *device.Matrix) bool { return matrix.Role == device.Table && matrix != p.Network.Head }
	suspects := slices.DeleteFunc(slices.Clone(p.Network.Weights), otherTable)
	w.fail(p, "the final norm or the output head", row, 0, suspects)
}

// spare returns the measurement of a coder that the job can go on without, and otherwise nil.
func (w *wave) spare(p *pass) *Measurement {
	index := slices.Index(w.passes, p)
	if index < 1 || w.Measurements == nil || w.job.Faulty == nil {
		return nil
	}
	return &w.Measurements[index-1]
}

// hasFailed reports whether the job goes on without a model.
func (w *wave) hasFailed(p *pass) bool {
	own := w.spare(p)
	return own != nil && own.Fault != ""
}

// fail ends the run, or only a coder's part in it. It names the weights at fault if they are among the suspects.
func (w *wave) fail(p *pass, place string, row, count int, suspects []*device.Matrix) {
	if w.hasFailed(p) {
		return
	}
	sequence := p.owners[p.batch.SegmentOf(row)]
	if w.places != nil {
		sequence = w.places[sequence].Number
	}
	message := fmt.Sprintf("%s: NaN or infinity in %s, first at token %d of sequence %d", p.Name, place,
		p.batch.Positions[row], sequence)
	if count > 0 {
		message += fmt.Sprintf(" (%d of %d tokens)", count, len(p.batch.Tokens))
	}
	if index := slices.IndexFunc(suspects, w.damaged); index >= 0 {
		message += "\n" + damagedTensor(suspects[index])
	}
	if own := w.spare(p); own != nil && !p.IsControl && w.dev.Err() == nil {
		own.Fault = message
		w.job.Faulty(p.Name, errors.New(message))
		return
	}
	w.dev.Fail(errors.New(message))
}

// damaged reports whether a matrix holds a NaN or an infinity.
func (w *wave) damaged(matrix *device.Matrix) bool {
	sums := w.dev.CompareWeights(cutPair(blocks.Counterpart{Coder: matrix, Ref: matrix}, rowStep))
	return slices.ContainsFunc(sums, func(sum device.Comparison) bool { return !finite(sum.RefSquare) })
}

func damagedTensor(matrix *device.Matrix) string {
	return "tensor " + matrix.Name + " holds a NaN or an infinity: " +
		"the checkpoint is damaged, or its quantisation overflowed"
}
