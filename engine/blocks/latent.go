package blocks

import (
	"slices"

	"github.com/moeval/moeval/engine/device"
)

// LatentAttention is multi-head latent attention (MLA): keys and values are expanded from one short
// vector for each token. A head's key is its own part followed by a part that all heads share.
type LatentAttention struct {
	Causal // KeySize counts both parts

	QueryDown device.Linear // before Query, if the queries have a low rank too
	QueryNorm Norm
	Query     device.Linear

	Latent     device.Linear
	LatentNorm Norm
	Key, Value device.Linear // from the latent
	SharedKey  device.Linear
	Rope       *Rope // of the shared part; nil for no positions

	Indexer *Indexer      // may be nil; its queries come from the low-rank ones
	Gate    device.Linear // optional: its sigmoid multiplies the heads' outputs
	Output  device.Linear
}

// Kind implements Mixer.
func (a *LatentAttention) Kind() string { return "MLA" }

// Forward implements Block.
func (a *LatentAttention) Forward(w *device.Workspace, batch *Batch, input device.Tensor) device.Tensor {
	defer w.Release(w.Mark())
	heads := w.Tensor(input.Rows, a.Heads*a.ValueSize)
	scratch := w.Mark()
	source := input
	if a.QueryDown.Weights != nil {
		source = w.Apply(a.QueryDown, input)
		a.QueryNorm.apply(w, source)
	}
	queries, projected := w.Apply(a.Query, source), w.ApplyAll(input, a.Latent, a.SharedKey)
	latents, shared := projected[0], projected[1]
	a.LatentNorm.apply(w, latents)
	turn := a.Rope.load(w, batch)
	w.EachRow(input.Rows, func(_ *device.Worker, row int) {
		turn(shared.Row(row), row)
		for head := range a.Heads {
			turn(queries.Row(row)[(head+1)*a.KeySize-shared.Width:], row)
		}
	})

	// Only the latents are remembered.
	seen := attended{keys: batch.keep(w, &a.Latent, latents), sharedKeys: batch.keep(w, &a.SharedKey, shared)}
	seen.visible = a.Indexer.choose(w, batch, input, source)
	if slices.ContainsFunc(batch.Segments, func(s Segment) bool { return s.Past != nil }) {
		a.attendToLatents(w, batch, queries, seen, heads)
	} else {
		expanded := w.ApplyAll(latents, a.Key, a.Value)
		seen.keys, seen.values = history{Tensor: expanded[0]}, history{Tensor: expanded[1]}
		a.attend(w, batch, queries, seen, heads)
	}
	w.Release(scratch)
	gateHeads(w, a.Gate, input, heads)
	w.Project(heads, a.Output.Into(input))
	return input
}

// attendToLatents gives the same result without expanding the past: Key moves onto the queries, and
// Value onto the outputs. That costs more for each pair of tokens, and so serves only continuations.
func (a *LatentAttention) attendToLatents(w *device.Workspace, batch *Batch, queries device.Tensor, seen attended, heads device.Tensor) {
	rank, shared := seen.keys.Width, seen.sharedKeys.Width
	single := Causal{Heads: a.Heads, KeyValueHeads: 1, KeySize: rank + shared, ValueSize: rank, Scale: a.Scale}
	absorbed, mixed := w.Tensor(queries.Rows, a.Heads*single.KeySize), w.Tensor(queries.Rows, a.Heads*rank)
	w.ProjectHeads(queries, a.Key.Weights, a.Heads, true, absorbed)
	w.EachRow(queries.Rows, func(_ *device.Worker, row int) {
		for head := range a.Heads {
			copy(absorbed.Row(row)[head*single.KeySize+rank:][:shared], queries.Row(row)[(head+1)*a.KeySize-shared:])
		}
	})
	seen.values = seen.keys
	single.attend(w, batch, absorbed, seen, mixed)
	w.ProjectHeads(mixed, a.Value.Weights, a.Heads, false, heads)
}
