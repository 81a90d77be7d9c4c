package blocks

import (
	"math"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/vector"
)

// NGrams adds looked-up embeddings of the latest few tokens to every residual stream, and then reads
// the state as its Residual does. Only the rows that are needed are read from the table.
type NGrams struct {
	Residual
	Table *device.Matrix // [all heads' rows, size]
	// An n-gram's hash is the exclusive or of its ids times Multipliers, the latest token first. The
	// heads take it modulo their Sizes, an equal number for each n from 2 on.
	Multipliers, Sizes, Offsets []int64
	Separator                   int32 // the id that n-grams do not reach past, and are padded with

	Key, Value                          device.Linear // to all streams, and to one
	KeyNorm, QueryNorm, ConvolutionNorm Norm
	Convolution
}

// Read implements Residual.
func (n *NGrams) Read(w *device.Workspace, batch *Batch, state, input device.Tensor) {
	n.add(w, batch, state)
	n.Residual.Read(w, batch, state, input)
}

func (n *NGrams) add(w *device.Workspace, batch *Batch, state device.Tensor) {
	defer w.Release(w.Mark())
	projected := w.ApplyAll(n.lookUp(w, batch), n.Key, n.Value)
	gated, values := projected[0], projected[1] // the keys make way for the gated values
	normaliseKey, normaliseQuery, normalise := n.KeyNorm.load(w), n.QueryNorm.load(w), n.ConvolutionNorm.load(w)
	w.EachRow(state.Rows, func(worker *device.Worker, row int) {
		keys, queries := gated.Row(row), worker.Floats(gated.Width)
		normaliseKey(keys, keys)
		normaliseQuery(queries, state.Row(row))
		for start := 0; start < gated.Width; start += values.Width {
			stream := keys[start:][:values.Width]
			match, _, _ := vector.Products(stream, queries[start:])
			if match /= math.Sqrt(float64(values.Width)); match != 0 {
				match = math.Copysign(math.Sqrt(max(math.Abs(match), 1e-6)), match)
			}
			clear(stream)
			vector.AddScaled(stream, values.Row(row), float32(1/(1+math.Exp(-match))))
		}
		vector.AddScaled(state.Row(row)[:gated.Width], keys, 1)
		normalise(keys, keys)
	})
	convolver := n.load(w, batch, gated)
	batch.eachToken(w, func(worker *device.Worker, segment Segment, offset int) {
		convolved := worker.Floats(gated.Width)
		convolver.apply(convolved, segment, offset, 0)
		vector.AddScaled(state.Row(segment.Start + offset)[:gated.Width], convolved, 1)
	})
}

// lookUp returns [tokens, heads × size].
func (n *NGrams) lookUp(w *device.Workspace, batch *Batch) device.Tensor {
	size := n.Table.Columns
	embeddings, ids := w.Tensor(len(batch.Tokens), len(n.Sizes)*size), w.Tensor(len(batch.Tokens), 1)
	w.EachRow(ids.Rows, func(_ *device.Worker, row int) { ids.Values[row] = float32(batch.Tokens[row]) }) // exact below 2^24
	earlier, perLength := batch.keepRecent(w, n, ids, len(n.Multipliers)-1), len(n.Sizes)/(len(n.Multipliers)-1)
	batch.eachToken(w, func(worker *device.Worker, segment Segment, offset int) {
		row := segment.Start + offset
		hash, cut := int64(batch.Tokens[row])*n.Multipliers[0], false
		for back, multiplier := range n.Multipliers[1:] {
			id := n.Separator
			if previous := earlier.row(segment, offset-1-back); previous != nil && !cut {
				id = int32(previous[0])
			}
			hash, cut = hash^int64(id)*multiplier, id == n.Separator
			for head := back * perLength; head < (back+1)*perLength; head++ {
				entry := (hash%n.Sizes[head]+n.Sizes[head])%n.Sizes[head] + n.Offsets[head]
				w.ReadRows(worker, n.Table, int(entry), embeddings.Row(row)[head*size:][:size])
			}
		}
	})
	return embeddings
}
