package mixing

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/imatrix"
	"github.com/moeval/moeval/kernels/tiles"
)

// This file compares types by their errors on a sample of a tensor's rows, which are encoded independently.

// A sample has one row in sampledShare, within these bounds on its weights.
const (
	sampledShare = 64
	leastSampled = 1 << 17
	mostSampled  = 1 << 21
)

// Errors returns, for each of some choices, the squared error that it would add to the tensor's outputs over the
// imatrix's text. They are on one scale for each tensor, and are meant to be divided by one another. It is safe for
// concurrent use.
func (r *Ref) Errors(tensor *Tensor, choices []Choice) ([]float64, error) {
	weights := min(max(tensor.Weights()/sampledShare, leastSampled), mostSampled)
	errors, _, err := r.sampleErrors(tensor, choices, int(weights), r.importance[tensor.Name])
	return errors, err
}

// sampleErrors also returns the error of a tensor of zeros.
func (r *Ref) sampleErrors(
	tensor *Tensor, choices []Choice, weights int, importance imatrix.Importance,
) (errors []float64, whole float64, err error) {
	columns, rows := tensor.columns(), tensor.rows()
	count := min(device.Pieces(weights, columns), rows)
	reader := new(rowReader)
	values, rounded := make([]float32, columns), make([]float32, columns)
	errors = make([]float64, len(choices))
	// One row comes from each of count equal stretches. Even steps could keep to one place in every head or expert.
	random := rand.NewPCG(uint64(rows), uint64(columns))
	for stretch := range count {
		first, end := stretch*rows/count, (stretch+1)*rows/count
		row := first + int(random.Uint64()%uint64(end-first))
		if err := reader.readRef(values, tensor, row); err != nil {
			return nil, 0, err
		}
		// Busy experts count for more, and one that the text never reached still counts.
		means, tokens := importance.Row(row), importance.Tokens(row)+1
		clear(rounded)
		whole += float64(tokens * weightedError(values, rounded, means))
		for index, choice := range choices {
			switch {
			case choice.From != nil:
				err = reader.read(rounded, choice.From.tensors[tensor], row)
			case choice.Format == tensor.Format:
				continue
			default:
				encoded := reader.stage.Bytes(choice.Format.Bytes(columns))
				choice.Format.EncodeWeighted(encoded, values, means)
				choice.Format.Decode(rounded, encoded)
			}
			if err != nil {
				return nil, 0, err
			}
			errors[index] += float64(tokens * weightedError(values, rounded, means))
		}
	}
	if math.IsNaN(whole) || math.IsInf(whole, 0) {
		return nil, 0, r.damaged(tensor.Name)
	}
	return errors, whole, nil
}

func (r *Ref) damaged(tensor string) error {
	return fmt.Errorf("%s: tensor %s holds a NaN or an infinity: the checkpoint is damaged", r.model.Name, tensor)
}

// weightedError takes nil means for ones. Its conversions forbid fused multiply-adds, which only some processors use.
func weightedError(values, rounded, means []float32) (sum float64) {
	for column, value := range values {
		difference := float64(value) - float64(rounded[column])
		square := float64(difference * difference)
		if means != nil {
			square = float64(square * float64(means[column]))
		}
		sum += square
	}
	return sum
}

// rowReader decodes single rows, which are counted through all of a tensor's slabs.
type rowReader struct{ stage device.Stage }

func (r *rowReader) read(values []float32, tensor *container.Tensor, row int) error {
	format := tensor.Format
	rowBytes, within := format.Bytes(len(values)), row%format.BundleRows
	bundle := r.stage.Bytes(format.BundleRows * rowBytes)
	if err := tensor.ReadLines(bundle, row-within, rowBytes); err != nil {
		return err
	}
	format.DecodeRow(values, bundle, within)
	return nil
}

// readRef takes the rows of a safetensors ref from the matrices that would be stacked.
func (r *rowReader) readRef(values []float32, tensor *Tensor, row int) error {
	if tensor.File != nil {
		return r.read(values, tensor.Tensor, row)
	}
	matrices := tensor.matrices
	for row >= matrices[0].Rows {
		row, matrices = row-matrices[0].Rows, matrices[1:]
	}
	r.stage.Band.Reset(tiles.Kind{}, len(values))
	err := matrices[0].Source.Load(&r.stage, row, 1, false)
	copy(values, r.stage.Band.Floats(0))
	return err
}
