package device

import (
	"github.com/moeval/moeval/kernels/tiles"
)

// Linear is y = Weights·x + Bias.
type Linear struct {
	Weights *Matrix
	Bias    *Matrix // may be nil
}

// Target is a linear map and where its outputs go.
type Target struct {
	Linear
	Output Tensor
}

// Into pairs a map with its output.
func (l Linear) Into(output Tensor) Target { return Target{l, output} }

const (
	// pieceRows is the number of weight rows that a worker unpacks at a time.
	pieceRows = 2 * tiles.RowStep
	// chunkTokens are finished at a time, while their products are still in the worker's cache.
	chunkTokens = 64 * tiles.Tokens
)

// input returns activations in the forms that some matrices need, rounding them into scratch if any
// has integer weights.
func (w *Workspace) input(values Tensor, matrices ...*Matrix) tiles.Input {
	input := tiles.Input{Floats: values.Values, Stride: values.Width}
	if _, integer := w.forms(matrices); integer {
		perRow := values.Width / tiles.RecordValues
		input.Records = take[tiles.Record](&w.arena, values.Rows*perRow, false)
		input.Outliers, input.OutlierCounts = take[tiles.Outliers](&w.arena, values.Rows, false), w.Indices(values.Rows)
		w.EachRow(values.Rows, func(_ *Worker, row int) {
			records := input.Records[row*perRow:][:perRow]
			tiles.Quantize(records, values.Row(row))
			input.OutlierCounts[row] = input.Outliers[row].Find(records, values.Row(row))
		})
	}
	return input
}

// forms reports which forms of input the matrices need, and announces the memory for packing them.
func (w *Workspace) forms(matrices []*Matrix) (float, integer bool) {
	for _, matrix := range matrices {
		kind := w.kind(matrix)
		float, integer = float || !kind.Integer(), integer || kind.Integer()
		const stageBytesPerWeight = 10 // stored, as floats and as codes
		w.ExpectWorkerBytes(pieceRows*kind.RowBytes(matrix.Columns) + tiles.StripRows*stageBytesPerWeight*matrix.Columns + matrix.HeldBytes)
	}
	return float, integer
}

// tokenParts is how many ways to divide tokens so that all workers have several pieces. Each part
// unpacks the weights again, so parts are not made small.
func (w *Workspace) tokenParts(pieces, tokens int) int {
	const piecesPerWorker, leastTokens = 3, 192
	if w.Threads() == 1 {
		return 1
	}
	return max(min(Pieces(piecesPerWorker*w.Threads(), pieces), tokens/leastTokens), 1)
}

// Project applies linear maps to every row of one input. No output may share the input's memory.
func (w *Workspace) Project(values Tensor, targets ...Target) {
	defer w.Release(w.Mark())
	type piece struct{ target, firstRow int }
	var pieces []piece
	matrices, biases := make([]*Matrix, len(targets)), make([][]float32, len(targets))
	for index, target := range targets {
		matrices[index], biases[index] = target.Weights, w.Floats(target.Bias)
		for row := 0; row < target.Weights.Rows; row += pieceRows {
			pieces = append(pieces, piece{index, row})
		}
	}
	input, parts := w.input(values, matrices...), w.tokenParts(len(pieces), values.Rows)
	w.For(len(pieces)*parts, func(worker *Worker, index int) {
		piece, part := pieces[index/parts], index%parts
		matrix, output := matrices[piece.target], targets[piece.target].Output
		first, end := values.Rows*part/parts, values.Rows*(part+1)/parts
		rows := min(pieceRows, matrix.Rows-piece.firstRow)
		panel := w.panel(&worker.Stage, &worker.Panels[0], matrix, piece.firstRow, rows)
		for ; first < end; first += chunkTokens {
			count := min(chunkTokens, end-first)
			panel.Multiply(&tiles.Product{
				Count: count, Input: input.From(first),
				Output: output.Values[first*output.Width+piece.firstRow:], Stride: output.Width,
			})
			for token := first; token < first+count && biases[piece.target] != nil; token++ {
				addBias(output.Row(token)[piece.firstRow:][:rows], biases[piece.target], piece.firstRow, 1)
			}
		}
	})
}

// ApplyAll returns the outputs of several linear maps of one input, in new scratch.
func (w *Workspace) ApplyAll(values Tensor, linears ...Linear) []Tensor {
	outputs, targets := make([]Tensor, len(linears)), make([]Target, len(linears))
	for index, linear := range linears {
		outputs[index] = w.Tensor(values.Rows, linear.Weights.Rows)
		targets[index] = linear.Into(outputs[index])
	}
	w.Project(values, targets...)
	return outputs
}

// Apply is ApplyAll for one map.
func (w *Workspace) Apply(linear Linear, values Tensor) Tensor { return w.ApplyAll(values, linear)[0] }

// ProjectHeads multiplies each head of values by its own share of a matrix's rows, or by the transpose
// of that share, in float32. Both tensors are divided evenly among the heads, and the product reads and
// writes the start of each head's part.
func (w *Workspace) ProjectHeads(values Tensor, matrix *Matrix, heads int, transposed bool, output Tensor) {
	rows := matrix.Rows / heads
	w.ExpectWorkerBytes(8 * (rows + tiles.RowStep) * (matrix.Columns + tiles.RowStep))
	w.For(heads, func(worker *Worker, head int) {
		weights, panel := Tensor{worker.Floats(rows * matrix.Columns), rows, matrix.Columns}, &worker.Panels[0]
		if transposed {
			w.ReadRows(worker, matrix, head*rows, weights.Values)
			panel.Reset(tiles.Kind{}, matrix.Columns, rows)
			for row := range rows {
				panel.SetColumn(row, weights.Row(row))
			}
		} else {
			floats := *matrix
			floats.Kind = tiles.Kind{}
			panel.Reset(floats.Kind, rows, matrix.Columns)
			w.pack(&worker.Stage, panel, 0, &floats, head*rows, rows)
		}
		panel.Multiply(&tiles.Product{
			Count: values.Rows, Input: tiles.Input{Floats: values.Values[head*values.Width/heads:], Stride: values.Width},
			Output: output.Values[head*output.Width/heads:], Stride: output.Width,
		})
	})
}
