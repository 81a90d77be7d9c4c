package blocks

import (
	"math"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/vector"
)

// Attention is multi-head or grouped-query attention.
type Attention struct {
	Query, Key, Value, Output device.Linear
	// The norms act on each head, or on all heads together if they are that wide.
	QueryNorm, KeyNorm Norm
	Clip               float32 // bounds queries, keys and values after the norms; 0 for none
	Rope               *Rope   // nil for no positions
	Causal

	// All of these are optional.
	Sinks   *device.Matrix // [Heads]
	Indexer *Indexer
	Gate    device.Linear // its sigmoid multiplies the heads' outputs
}

// Kind implements Mixer.
func (a *Attention) Kind() string {
	switch {
	case a.Window > 0:
		return "SWA"
	case a.KeyValueHeads < a.Heads:
		return "GQA"
	}
	return "MHA"
}

// Forward implements Block.
func (a *Attention) Forward(w *device.Workspace, batch *Batch, input device.Tensor) device.Tensor {
	defer w.Release(w.Mark())
	queries := w.Tensor(input.Rows, a.Heads*a.KeySize)
	scratch := w.Mark()
	keys, values := w.Tensor(input.Rows, a.KeyValueHeads*a.KeySize), w.Tensor(input.Rows, a.KeyValueHeads*a.ValueSize)
	w.Project(input, a.Query.Into(queries), a.Key.Into(keys), a.Value.Into(values))

	normaliseQuery, normaliseKey, turn := a.QueryNorm.load(w), a.KeyNorm.load(w), a.Rope.load(w, batch)
	w.EachRow(input.Rows, func(_ *device.Worker, row int) {
		query, key := queries.Row(row), keys.Row(row)
		normaliseQuery(query, query)
		normaliseKey(key, key)
		a.clip(values.Row(row))
		for _, heads := range [2][]float32{query, key} {
			a.clip(heads)
			for start := 0; start < len(heads); start += a.KeySize {
				turn(heads[start:], row)
			}
		}
	})

	seen := attended{paged: batch.cached(), visible: a.Indexer.choose(w, batch, input, input), sinks: w.Floats(a.Sinks)}
	if seen.paged {
		a.attendCached(w, batch, queries, keys, values, seen)
	} else {
		seen.keys, seen.values = batch.keep(w, &a.Key, keys), batch.keep(w, &a.Value, values)
		a.attend(w, batch, queries, seen, queries)
	}
	w.Release(scratch)
	gateHeads(w, a.Gate, input, queries)
	w.Project(queries, a.Output.Into(input))
	return input
}

func (a *Attention) clip(values []float32) {
	// Clipping an infinity would hide a fault.
	if a.Clip != 0 && !math.IsInf(vector.SumSquares(values), 0) {
		vector.Clamp(values, -a.Clip, a.Clip)
	}
}

// gateHeads multiplies the heads' outputs by the sigmoid of a projection of the input, if there is one.
func gateHeads(w *device.Workspace, gate device.Linear, input, heads device.Tensor) {
	if gate.Weights == nil {
		return
	}
	defer w.Release(w.Mark())
	gates := w.Apply(gate, input)
	w.EachRow(heads.Rows, func(_ *device.Worker, row int) {
		sigmoid(gates.Row(row), 1)
		vector.MultiplyScaled(heads.Row(row), heads.Row(row), gates.Row(row), 1)
	})
}
