package cpu

import (
	"fmt"
	"slices"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/tiles"
	"github.com/moeval/moeval/kernels/vector"
)

// kind is the form in which a matrix is multiplied.
func (w *workspace) kind(matrix *device.Matrix) tiles.Kind {
	switch {
	case matrix.Role == device.RouterWeights:
		return tiles.Kind{}
	case matrix.Kind.Integer() && !matrix.Input.Rounds() && (!w.settings.Exact || matrix.RoundsInput):
		return matrix.Kind
	}
	return tiles.Kind{Short: w.settings.SixteenBits && tiles.HasShortTiles()}
}

// pack reads rows of a matrix into a panel, from panelRow on.
func (w *workspace) pack(
	stage *device.Stage, panel *tiles.Panel, panelRow int, matrix *device.Matrix, firstRow, rows int,
) {
	stage.Band.Reset(matrix.Kind, matrix.Columns)
	for done := 0; done < rows; done += tiles.StripRows {
		count := min(tiles.StripRows, rows-done)
		if err := matrix.Source.Load(stage, firstRow+done, count, panel.Kind().Integer()); err != nil {
			w.Fail(err)
			return
		}
		if nibbles := panel.Kind().Nibbles; nibbles != nil && !stage.Band.Narrow(nibbles, count) {
			w.Fail(fmt.Errorf("tensor %s has codes that its format, %s, does not allow", matrix.Name, matrix.Format))
			return
		}
		panel.Pack(panelRow+done, &stage.Band)
	}
}

// readRows decodes consecutive rows of a matrix into target, which sets their number.
func (w *workspace) readRows(worker *thread, matrix *device.Matrix, firstRow int, target []float32) {
	worker.Stage.Band.Reset(matrix.Kind, matrix.Columns)
	for done, rows := 0, len(target)/matrix.Columns; done < rows; done += tiles.StripRows {
		count := min(tiles.StripRows, rows-done)
		if err := matrix.Source.Load(&worker.Stage, firstRow+done, count, false); err != nil {
			w.Fail(err)
			return
		}
		for row := range count {
			copy(target[(done+row)*matrix.Columns:], worker.Stage.Band.Floats(row))
		}
	}
}

// decoded returns a small matrix in scratch. It returns nil for nil.
func (w *workspace) decoded(matrix *device.Matrix) []float32 {
	if matrix == nil {
		return nil
	}
	return floats(matrix.Decode(w))
}

func (w *workspace) Decode(target device.Tensor, matrix *device.Matrix, firstRow int) {
	if !w.Idle() {
		w.readRows(w.workers[0], matrix, firstRow, floats(target))
	}
}

func (w *workspace) Embed(target device.Tensor, table *device.Matrix, ids []int32, scale float32, firstColumn int) {
	w.expectWorkerBytes(stageBytesPerWeight * tiles.StripRows * table.Columns)
	if w.Idle() {
		return
	}
	// In the order of their ids, the table is read from its start to its end.
	rows := make([]int32, target.Rows)
	for row := range rows {
		rows[row] = int32(row)
	}
	slices.SortFunc(rows, func(a, b int32) int { return int(ids[a] - ids[b]) })
	w.eachRow(target.Rows, func(worker *thread, index int) {
		values := rowOf(target, int(rows[index]))
		whole := worker.scratch(table.Columns)
		w.readRows(worker, table, int(ids[rows[index]]), whole)
		embedding := values[:copy(values, whole[firstColumn:])]
		vector.Scale(embedding, scale)
		for start := len(embedding); start < len(values); start += len(embedding) {
			copy(values[start:], embedding)
		}
	})
}

func (w *workspace) EmbedNGrams(target device.Tensor, n device.NGramTable, batch *device.Batch, ids device.Recent) {
	// A float32 holds ids below 2^24 exactly.
	w.eachRow(ids.Rows, func(_ *thread, row int) { rowOf(ids.Tensor, row)[0] = float32(batch.Tokens[row]) })
	perLength := len(n.Sizes) / (len(n.Multipliers) - 1)
	w.eachToken(batch, func(worker *thread, s segment, offset int) {
		row := s.Start + offset
		hash, cut := int64(batch.Tokens[row])*n.Multipliers[0], false
		for back, multiplier := range n.Multipliers[1:] {
			id := n.Separator
			if previous := s.recentRow(&ids, offset-1-back); previous != nil && !cut {
				id = int32(previous[0])
			}
			hash, cut = hash^int64(id)*multiplier, id == n.Separator
			for head := back * perLength; head < (back+1)*perLength; head++ {
				entry := (hash%n.Sizes[head]+n.Sizes[head])%n.Sizes[head] + n.Offsets[head]
				w.readRows(worker, n.Table, int(entry), part(rowOf(target, row), head, n.Table.Columns))
			}
		}
	})
}

func (w *workspace) SortRows(matrix *device.Matrix) (order []int) {
	defer w.Release(w.Mark())
	rows := w.decoded(matrix)
	if w.Idle() {
		return nil
	}
	for row := range matrix.Rows {
		order = append(order, row)
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return slices.Compare(part(rows, a, matrix.Columns), part(rows, b, matrix.Columns))
	})
	return order
}

func (w *workspace) CompareWeights(pieces []device.WeightPiece) []device.Comparison {
	for _, p := range pieces {
		w.expectWorkerBytes(4*p.Rows*(p.Coder.Columns+p.Ref.Columns) + p.Coder.HeldBytes)
	}
	if w.Idle() {
		return nil
	}
	sums := make([]device.Comparison, len(pieces))
	w.each(len(pieces), func(worker *thread, index int) {
		p, sum := pieces[index], &sums[index]
		count, length := p.Rows*p.Coder.Columns, p.Coder.Columns/len(p.Columns)
		both := worker.scratch(count + p.Rows*p.Ref.Columns)
		coder, ref := both[:count], both[count:]
		w.readRows(worker, p.Coder, p.Row, coder)
		w.readRows(worker, p.Ref, p.RefRow, ref)
		for row := range p.Rows {
			for run, refRun := range p.Columns {
				if refRun < 0 {
					continue
				}
				difference := part(coder[row*p.Coder.Columns:], run, length)
				original := part(ref[row*p.Ref.Columns:], int(refRun), length)
				vector.AddScaled(difference, original, -1)
				sum.SquaredError += vector.SumSquares(difference)
				sum.RefSquare += vector.SumSquares(original)
			}
		}
	})
	return sums
}
