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
)

// input returns activations in the forms that some matrices need, rounding them into scratch if any
// has integer weights.
func (w *workspace) input(values device.Tensor, matrices ...*device.Matrix) tiles.Input {
	input := tiles.Input{Floats: floats(values), Stride: values.Width}
	if _, integer := w.forms(matrices); integer {
		perRow := values.Width / tiles.RecordValues
		input.Records = take[tiles.Record](&w.arena, values.Rows*perRow)
		input.Outliers = take[tiles.Outliers](&w.arena, values.Rows)
		input.OutlierCounts = w.Indices(values.Rows)
		w.eachRow(values.Rows, func(_ *thread, row int) {
			records := input.Records[row*perRow:][:perRow]
			tiles.Quantize(records, rowOf(values, row))
			input.OutlierCounts[row] = input.Outliers[row].Find(records, rowOf(values, row))
		})
	}
	return input
}

// forms reports which forms of input the matrices need, and announces the memory for packing them.
func (w *workspace) forms(matrices []*device.Matrix) (float, integer bool) {
	for _, matrix := range matrices {
		kind := w.kind(matrix)
		float, integer = float || !kind.Integer(), integer || kind.Integer()
		const stageBytesPerWeight = 10 // stored, as floats and as codes
		stageBytes := tiles.StripRows*stageBytesPerWeight*matrix.Columns + matrix.HeldBytes
		w.expectWorkerBytes(pieceRows*kind.RowBytes(matrix.Columns) + stageBytes)
	}
	return float, integer
}

// tokenParts is how many ways to divide tokens so that all workers have several pieces. Each part
// unpacks the weights again, so parts are not made small.
func (w *workspace) tokenParts(pieces, tokens int) int {
	const piecesPerWorker, leastTokens = 3, 192
	if len(w.workers) == 1 {
		return 1
	}
	return max(min(device.Pieces(piecesPerWorker*len(w.workers), pieces), tokens/leastTokens), 1)
}

// evenPart returns the bounds of one of the parts into which count is divided.
func evenPart(count, index, parts int) (first, end int) {
	return count * index / parts, count * (index + 1) / parts
}

func (w *workspace) Project(values device.Tensor, targets ...device.Target) {
	defer w.Release(w.Mark())
	type piece struct{ target, firstRow int }
	var pieces []piece
	matrices, biases := make([]*device.Matrix, len(targets)), make([][]float32, len(targets))
	for index, target := range targets {
		matrices[index], biases[index] = target.Weights, w.decoded(target.Bias)
		for row := 0; row < target.Weights.Rows; row += pieceRows {
			pieces = append(pieces, piece{index, row})
		}
	}
	input, parts := w.input(values, matrices...), w.tokenParts(len(pieces), values.Rows)
	w.each(len(pieces)*parts, func(worker *thread, index int) {
		piece := pieces[index/parts]
		matrix, output := matrices[piece.target], targets[piece.target].Output
		first, end := evenPart(values.Rows, index%parts, parts)
		rows := min(pieceRows, matrix.Rows-piece.firstRow)
		panel := w.panel(&worker.Stage, &worker.Panels[0], matrix, piece.firstRow, rows)
		for ; first < end; first += chunkTokens {
			count := min(chunkTokens, end-first)
			panel.Multiply(&tiles.Product{
				Count: count, Input: input.From(first),
				Output: floats(output)[first*output.Width+piece.firstRow:], Stride: output.Width,
			})
			for token := first; token < first+count && biases[piece.target] != nil; token++ {
				addBias(rowOf(output, token)[piece.firstRow:][:rows], biases[piece.target], piece.firstRow, 1)
			}
		}
	})
}

func (w *workspace) ProjectHeads(output, values device.Tensor, matrix *device.Matrix, heads int, transposed bool) {
	rows := matrix.Rows / heads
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
			plain := *matrix
			plain.Kind = tiles.Kind{}
			panel.Reset(plain.Kind, rows, matrix.Columns)
			w.pack(&worker.Stage, panel, 0, &plain, head*rows, rows)
		}
		panel.Multiply(&tiles.Product{
			Input:  tiles.Input{Floats: floats(values)[head*values.Width/heads:], Stride: values.Width},
			Output: floats(output)[head*output.Width/heads:], Stride: output.Width, Count: values.Rows,
		})
	})
}
