//go:build gpu

package gpu

import (
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/paging"
)

// This file has what is always left to the CPU.

// These touch no activations, so they are no fallbacks.

func (w *workspace) SortRows(matrix *device.Matrix) []int { return w.host.SortRows(matrix) }

func (w *workspace) CompareWeights(pieces []device.WeightPiece) []device.Comparison {
	return w.host.CompareWeights(pieces)
}

func (w *workspace) NewKVCache(shape *device.Causal) device.KVCache { return w.host.NewKVCache(shape) }

func (w *workspace) KeepResident([]*device.Matrix) error { return nil }

func (w *workspace) ResidentBytes(*device.Matrix) int { return 0 }

// These belong to few families, or to generation.

func (w *workspace) EmbedNGrams(target device.Tensor, table device.NGramTable, batch *device.Batch, ids device.Recent) {
	defer w.fallBack("EmbedNGrams", &target, &ids)()
	w.host.EmbedNGrams(target, table, batch, ids)
}

func (w *workspace) Pool(target device.Tensor, batch *device.Batch, pooling device.Pooling) {
	defer w.fallBack("Pool", &target, &pooling)()
	w.host.Pool(target, batch, pooling)
}

func (w *workspace) Select(visible device.Tensor, batch *device.Batch, selection device.Selection) {
	defer w.fallBack("Select", &visible, &selection)()
	w.host.Select(visible, batch, selection)
}

func (w *workspace) AttendPaged(batch *device.Batch, attention device.Attention, heads [][]*paging.Head) {
	defer w.fallBack("AttendPaged", &attention)()
	w.host.AttendPaged(batch, attention, heads)
}

func (w *workspace) Page(heads [][]*paging.Head, caches []device.KVCache, length int) {
	defer w.fallBack("Page")()
	w.host.Page(heads, caches, length)
}

func (w *workspace) Scan(batch *device.Batch, space device.StateSpace) {
	defer w.fallBack("Scan", &space)()
	w.host.Scan(batch, space)
}

func (w *workspace) MixDepth(target, sums device.Tensor, score *device.Matrix, norm device.Norm) {
	defer w.fallBack("MixDepth", &target, &sums)()
	w.host.MixDepth(target, sums, score, norm)
}

func (w *workspace) MixStreams(target, streams, gates device.Tensor) {
	defer w.fallBack("MixStreams", &target, &streams, &gates)()
	w.host.MixStreams(target, streams, gates)
}

func (w *workspace) AddToStreams(state, values device.Tensor, count int) {
	defer w.fallBack("AddToStreams", &state, &values)()
	w.host.AddToStreams(state, values, count)
}

func (w *workspace) ReadStreams(target, state, logits device.Tensor, mixing *device.Mixing) {
	defer w.fallBack("ReadStreams", &target, &state, &logits)()
	w.host.ReadStreams(target, state, logits, mixing)
}

func (w *workspace) RemixStreams(state, values device.Tensor, count int) {
	defer w.fallBack("RemixStreams", &state, &values)()
	w.host.RemixStreams(state, values, count)
}

func (w *workspace) AddMatched(state device.Tensor, match device.Match) {
	defer w.fallBack("AddMatched", &state, &match)()
	w.host.AddMatched(state, match)
}
