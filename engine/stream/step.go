package stream

import (
	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/vector"
)

// Step takes a batch through one model, and returns in scratch the logits after some of its rows.
// owners numbers each segment's sequence, for messages.
func Step(w *device.Workspace, model Model, batch blocks.Batch, owners []int, rows []int32) device.Tensor {
	p := &pass{Model: model, batch: batch, owners: owners}
	v := &wave{w: w, input: w.Tensor(len(batch.Tokens), model.Network.Hidden)}
	head := v.advance(p)
	if len(rows) == 0 {
		return device.Tensor{}
	}
	hidden := v.input.Reshaped(len(rows), head.Hidden.Width)
	w.EachRow(len(rows), func(_ *device.Worker, index int) { copy(hidden.Row(index), head.Hidden.Row(int(rows[index]))) })
	logits := w.Apply(device.Linear{Weights: head.Weights}, hidden)
	w.For(len(rows), func(_ *device.Worker, index int) { vector.Scale(logits.Row(index), head.Scale) })
	if index, count := v.faultyRows(logits, logits.Width); count > 0 {
		v.failHead(p, int(rows[index]))
	}
	return logits
}
