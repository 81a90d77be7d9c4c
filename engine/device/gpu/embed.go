//go:build gpu

package gpu

import (
	"cmp"
	"slices"

	"github.com/moeval/moeval/engine/device"
)

// Embed decodes each row of the table that some token needs, a band's worth at a time, and hands it to its tokens.
func (w *workspace) Embed(target device.Tensor, matrix *device.Matrix, ids []int32, scale float32, firstColumn int) {
	defer w.Release(w.Mark())
	mostRows := max(w.backend.tuning.BandBytes/(4*matrix.Columns), 1)
	decoded, list := w.Tensor(min(target.Rows, mostRows), matrix.Columns), w.Tensor(target.Rows, 2)
	if w.Idle() {
		w.decode(decoded, band{matrix, 0, decoded.Rows}) // for its scratch
		return
	}
	// In the order of their ids, the table is read from its start to its end.
	tokens := make([]int32, target.Rows)
	for row := range tokens {
		tokens[row] = int32(row)
	}
	slices.SortFunc(tokens, func(a, b int32) int { return cmp.Compare(ids[a], ids[b]) })
	for len(tokens) > 0 {
		bands, pairs := neededRows(matrix, ids, tokens, decoded.Rows)
		count := len(pairs) / 2
		w.decode(decoded, bands...)
		send(w, list, Tables, pairs)
		for first, rows := range w.rowRuns(count, workPerValue*target.Width) {
			w.run(dispatch{
				shader: "embed", groups: linear(rows), work: float64(workPerValue * rows * target.Width),
				tensors: []binding{writes(target), reads(decoded), reads(list.Slice(first, rows))},
				push:    []any{rows, target.Width, firstColumn, matrix.Columns - firstColumn, scale},
			})
		}
		tokens = tokens[count:]
	}
}

// neededRows takes tokens, which are sorted by their ids, until it has so many different rows of a table. It pairs
// each token with the place of its row among those.
func neededRows(matrix *device.Matrix, ids, tokens []int32, most int) (bands []band, pairs []int32) {
	rows, previous := 0, -1
	for _, token := range tokens {
		if id := int(ids[token]); id != previous {
			if rows == most {
				break
			}
			if rows == 0 || id != previous+1 {
				bands = append(bands, band{matrix, id, 0})
			}
			bands[len(bands)-1].rows++
			rows, previous = rows+1, id
		}
		pairs = append(pairs, token, int32(rows-1))
	}
	return bands, pairs
}

var _ = register(check{name: "Embed", tolerance: 1e-7, run: func(t *trial) {
	matrix, target := t.matrix("Q8_0", 23, 160), t.random(9, 301)
	ids := []int32{7, 22, 0, 7, 8, 15, 1, 7, 9}
	t.Embed(target.Columns(0, 140), matrix, ids, 1, 0)
	t.Embed(target.Columns(143, 155), matrix, ids, -1.7, 90)
	t.keep(target)
}})
