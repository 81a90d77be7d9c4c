package cpu

import (
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/tiles"
)

const (
	// pieceRows is the number of weight rows that a worker unpacks at a time.
	pieceRows = 2 * tiles.RowStep
	// chunkTokens are finished at a time, while their products are still in the worker's cache.
	chunkTokens = 64 * tiles.Tokens
	// A stage holds a weight as stored, as a float and as a code.
	stageBytesPerWeight = 10
)

// forms says in which forms some matrices need their input.
type forms struct{ floats, shorts, records bool }

// formsFor also announces the memory for packing the matrices.
func (w *workspace) formsFor(matrices []*device.Matrix) (needed forms) {
	for _, matrix := range matrices {
		kind := w.kind(matrix)
		switch {
		case kind.Integer():
			needed.records = true
		case kind.Short:
			needed.shorts = true
		default:
			needed.floats = true
		}
		stageBytes := tiles.StripRows*stageBytesPerWeight*matrix.Columns + matrix.HeldBytes
		w.expectWorkerBytes(pieceRows*kind.RowBytes(matrix.Columns) + stageBytes)
	}
	return needed
}

// newInput takes scratch for [rows, width] activations in some forms.
func (w *workspace) newInput(rows, width int, needed forms) tiles.Input {
	input := tiles.Input{Stride: width}
	if needed.floats {
		input.Floats = take[float32](&w.arena, rows*width)
	}
	if needed.shorts {
		input.Shorts = take[tiles.Short](&w.arena, rows*tiles.Shorts(width))
	}
	if needed.records {
		input.Records = take[tiles.Record](&w.arena, rows*width/tiles.RecordValues)
	}
	return input
}

// input returns activations in the forms that some matrices need, rounding them into scratch if any is not float32.
// The matrices have one InputFormat.
func (w *workspace) input(values device.Tensor, matrices ...*device.Matrix) tiles.Input {
	values = w.quantised(values, matrices[0].Input)
	needed := w.formsFor(matrices)
	needed.floats = false // they are at hand
	input := w.newInput(values.Rows, values.Width, needed)
	input.Floats = floats(values)
	if needed.records {
		input.Outliers = take[tiles.Outliers](&w.arena, values.Rows)
		input.OutlierCounts = w.Indices(values.Rows)
	}
	if !needed.shorts && !needed.records {
		return input
	}
	w.eachRow(values.Rows, func(_ *thread, row int) {
		own := input.From(row)
		if needed.shorts {
			tiles.RoundToShorts(own.Shorts, rowOf(values, row))
		}
		if needed.records {
			records := own.Records[:values.Width/tiles.RecordValues]
			tiles.Quantize(records, rowOf(values, row))
			own.OutlierCounts[0] = own.Outliers[0].Find(records, rowOf(values, row))
		}
	})
	return input
}

func (w *workspace) Project(values device.Tensor, targets ...device.Target) {
	defer w.Release(w.Mark())
	type rowPiece struct{ target, firstRow int }
	var rowPieces []rowPiece
	matrices, biases := make([]*device.Matrix, len(targets)), make([][]float32, len(targets))
	for index, target := range targets {
		matrices[index], biases[index] = target.Weights, w.decoded(target.Bias)
		for row := 0; row < target.Weights.Rows; row += pieceRows {
			rowPieces = append(rowPieces, rowPiece{index, row})
		}
	}
	w.sumProjected(values, matrices)
	inputs := w.inputs(values, matrices...)
	all := product{rowPieces: len(rowPieces), tokens: values.Rows, cost: 1, least: leastPieceTokens}
	w.eachPiece([]product{all}, func(worker *thread, p piece) {
		target, firstRow := rowPieces[p.rowPiece].target, rowPieces[p.rowPiece].firstRow
		matrix, output := matrices[target], targets[target].Output
		input, rows := inputs[matrix.Input], min(pieceRows, matrix.Rows-firstRow)
		panel := w.panel(&worker.Stage, &worker.Panels[0], matrix, firstRow, rows)
		for first := p.first; first < p.end; first += chunkTokens {
			count := min(chunkTokens, p.end-first)
			panel.Multiply(&tiles.Product{
				Count: count, Input: input.From(first),
				Output: floats(output)[first*output.Width+firstRow:], Stride: output.Width,
			})
			for token := first; token < first+count && biases[target] != nil; token++ {
				addBias(rowOf(output, token)[firstRow:][:rows], biases[target], firstRow, 1)
			}
		}
	})
}

func (w *workspace) ProjectHeads(output, values device.Tensor, matrix *device.Matrix, heads int, transposed bool) {
	rows := matrix.Rows / heads
	if transposed {
		w.sumHeads(values, matrix, heads, rows)
	} else {
		w.sumHeads(values, matrix, heads, matrix.Columns)
	}
	w.expectWorkerBytes(8 * (rows + tiles.RowStep) * (matrix.Columns + tiles.RowStep))
	w.each(heads, func(worker *thread, head int) {
		weights, panel := worker.scratch(rows*matrix.Columns), &worker.Panels[0]
		if transposed {
			w.readRows(worker, matrix, head*rows, weights)
			panel.Reset(tiles.Kind{}, matrix.Columns, rows)
			for row := range rows {
				panel.SetColumn(row, part(weights, row, matrix.Columns))
			}
		} else {
			panel.Reset(tiles.Kind{}, rows, matrix.Columns)
			w.pack(&worker.Stage, panel, 0, matrix, head*rows, rows)
		}
		panel.Multiply(&tiles.Product{
			Input:  tiles.Input{Floats: floats(values)[head*values.Width/heads:], Stride: values.Width},
			Output: floats(output)[head*output.Width/heads:], Stride: output.Width, Count: values.Rows,
		})
	})
}
