package stream

import (
	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
)

// Step takes a batch through one model, and returns in scratch the logits after some of its rows.
// owners numbers each segment's sequence, for messages.
func Step(dev device.Device, model Model, batch blocks.Batch, owners []int, rows []int32) device.Tensor {
	p := &pass{Model: model, batch: batch, owners: owners}
	w := &wave{dev: dev, input: dev.Tensor(len(batch.Tokens), model.Network.Hidden)}
	head := w.advance(p)
	if len(rows) == 0 {
		return device.Tensor{}
	}
	hidden := w.input.Reshaped(len(rows), head.Hidden.Width)
	transfers := make([]device.Transfer, len(rows))
	for index, row := range rows {
		transfers[index] = device.Transfer{Target: hidden.Slice(index, 1), Source: head.Hidden.Slice(int(row), 1)}
	}
	dev.Copy(transfers...)
	head.Hidden = hidden
	logits := head.Logits(dev)
	if index, count := dev.FaultyRows(logits); count > 0 {
		w.failHead(p, int(rows[index]))
	}
	return logits
}
