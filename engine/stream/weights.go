package stream

import (
	"fmt"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/tiles"
	"github.com/moeval/moeval/kernels/vector"
)

// TensorError is how far one of a coder's matrices is from the ref's.
type TensorError struct {
	Name      string `saved:"Name"`
	Format    string `saved:"Format"`
	RefFormat string `saved:"RefFormat"` // empty if the ref has no counterpart
	Weights   int64  `saved:"Weights"`
	Bytes     int64  `saved:"Bytes"`
	// Expert is the routed expert that it belongs to, or -1.
	Expert int `saved:"Expert"`
	// Over the weights that have a counterpart.
	SquaredError float64 `saved:"SquaredError"`
	RefSquare    float64 `saved:"RefSquare"`
}

// pieceWeights of each model are decoded at a time.
const pieceWeights = 1 << 20

// compareWeights decodes both models' layer. experts is as in Detail.
func (v *wave) compareWeights(coder *pass, layer int, experts []int32) []TensorError {
	own := &coder.Network.Layers[layer]
	for _, matrix := range own.Weights {
		v.w.ExpectWorkerBytes(8*max(pieceWeights, tiles.StripRows*matrix.Columns) + matrix.HeldBytes)
	}
	if v.w.Idle() {
		return nil
	}
	pairs := blocks.Counterparts(&v.passes[0].Network.Layers[layer], own, experts)
	var pieces []weightPiece
	for index, pair := range pairs {
		pieces = append(pieces, cutPair(index, pair)...)
	}
	v.w.For(len(pieces), func(worker *device.Worker, index int) {
		pieces[index].compare(v.w, worker, &pairs[pieces[index].pair])
	})

	tensors := listTensors(pairs)
	for _, piece := range pieces {
		tensor, pair := &tensors[piece.pair], pairs[piece.pair]
		tensor.SquaredError, tensor.RefSquare = tensor.SquaredError+piece.squaredError, tensor.RefSquare+piece.refSquare
		if model, matrix := coder, pair.Coder; !finite(piece.squaredError) {
			if !finite(piece.refSquare) {
				model, matrix = v.passes[0], pair.Ref
			}
			v.w.Fail(fmt.Errorf("%s: tensor %s holds a NaN or an infinity: the checkpoint is damaged, or its quantisation overflowed", model.Name, matrix.Name))
		}
	}
	return tensors
}

func listTensors(pairs []blocks.Counterpart) []TensorError {
	tensors := make([]TensorError, len(pairs))
	for index, pair := range pairs {
		matrix := pair.Coder
		tensors[index] = TensorError{
			Name: matrix.Name, Format: matrix.Format, Weights: int64(matrix.Rows) * int64(matrix.Columns), Bytes: matrix.Bytes, Expert: pair.Expert,
		}
		if pair.Ref != nil {
			tensors[index].RefFormat = pair.Ref.Format
		}
	}
	return tensors
}

// weightPiece is rows that lie together in both matrices of a pair.
type weightPiece struct {
	pair, row, refRow, rows int
	squaredError, refSquare float64
}

func cutPair(index int, pair blocks.Counterpart) (pieces []weightPiece) {
	if pair.Ref == nil {
		return nil
	}
	runs := orWhole(pair.Rows)
	length, step := pair.Coder.Rows/len(runs), max(pieceWeights/pair.Coder.Columns/tiles.StripRows, 1)*tiles.StripRows
	for run, refRun := range runs {
		for done := 0; done < length && refRun >= 0; done += step {
			pieces = append(pieces, weightPiece{pair: index, row: run*length + done, refRow: int(refRun)*length + done, rows: min(step, length-done)})
		}
	}
	return pieces
}

// orWhole makes no runs into one.
func orWhole(runs []int32) []int32 {
	if runs == nil {
		return []int32{0}
	}
	return runs
}

func (p *weightPiece) compare(w *device.Workspace, worker *device.Worker, pair *blocks.Counterpart) {
	count, runs := p.rows*pair.Coder.Columns, orWhole(pair.Columns)
	both := worker.Floats(count + p.rows*pair.Ref.Columns)
	own, ref := device.Tensor{Values: both[:count], Width: pair.Coder.Columns}, device.Tensor{Values: both[count:], Width: pair.Ref.Columns}
	w.ReadRows(worker, pair.Coder, p.row, own.Values)
	w.ReadRows(worker, pair.Ref, p.refRow, ref.Values)
	length := own.Width / len(runs)
	for row := range p.rows {
		for run, refRun := range runs {
			if refRun >= 0 {
				difference, original := own.Row(row)[run*length:][:length], ref.Row(row)[int(refRun)*length:][:length]
				vector.AddScaled(difference, original, -1)
				p.squaredError += vector.SumSquares(difference)
				p.refSquare += vector.SumSquares(original)
			}
		}
	}
}
