package stream

import (
	"fmt"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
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

// Each model's weights are decoded about pieceWeights at a time, in a multiple of rowStep rows. That sets the order
// of the sums.
const pieceWeights, rowStep = 1 << 20, 16

func pieceRows(matrix *device.Matrix) int {
	return max(pieceWeights/matrix.Columns/rowStep, 1) * rowStep
}

// compareWeights decodes both models' layer. experts is as in Detail.
func (w *wave) compareWeights(coder *pass, layer int, experts []int32) []TensorError {
	own := &coder.Network.Layers[layer]
	var pieces []device.WeightPiece
	if w.dev.Idle() { // pairing is slow, and the memory follows from the largest pieces
		for _, matrix := range own.Weights {
			pieces = append(pieces, device.WeightPiece{Coder: matrix, Ref: matrix, Rows: pieceRows(matrix)})
		}
		w.dev.CompareWeights(pieces)
		return nil
	}
	pairs := blocks.Counterparts(&w.passes[0].Network.Layers[layer], own, experts)
	tensors, tensorOf := listTensors(pairs), map[*device.Matrix]*TensorError{}
	for index, pair := range pairs {
		pieces = append(pieces, cutPair(pair, pieceRows(pair.Coder))...)
		tensorOf[pair.Coder] = &tensors[index]
	}
	for index, sums := range w.dev.CompareWeights(pieces) {
		piece := pieces[index]
		tensorOf[piece.Coder].SquaredError += sums.SquaredError
		tensorOf[piece.Coder].RefSquare += sums.RefSquare
		if !finite(sums.RefSquare) {
			w.dev.Fail(fmt.Errorf("%s: %s", w.passes[0].Name, damagedTensor(piece.Ref)))
		} else if !finite(sums.SquaredError) {
			w.dev.Fail(fmt.Errorf("%s: %s", coder.Name, damagedTensor(piece.Coder)))
		}
	}
	return tensors
}

func listTensors(pairs []blocks.Counterpart) []TensorError {
	tensors := make([]TensorError, len(pairs))
	for index, pair := range pairs {
		matrix := pair.Coder
		tensors[index] = TensorError{
			Name: matrix.Name, Format: matrix.Format, Weights: int64(matrix.Rows) * int64(matrix.Columns),
			Bytes: matrix.Bytes, Expert: pair.Expert,
		}
		if pair.Ref != nil {
			tensors[index].RefFormat = pair.Ref.Format
		}
	}
	return tensors
}

// cutPair cuts the rows that have a counterpart into pieces of at most step.
func cutPair(pair blocks.Counterpart, step int) (pieces []device.WeightPiece) {
	if pair.Ref == nil {
		return nil
	}
	runs, columns := orWhole(pair.Rows), orWhole(pair.Columns)
	length := pair.Coder.Rows / len(runs)
	for run, refRun := range runs {
		for done := 0; done < length && refRun >= 0; done += step {
			pieces = append(pieces, device.WeightPiece{
				Coder: pair.Coder, Ref: pair.Ref, Columns: columns,
				Row: run*length + done, RefRow: int(refRun)*length + done, Rows: min(step, length-done),
			})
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
