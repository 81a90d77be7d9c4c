package layers

import (
	"fmt"
	"strings"

	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/results"
)

// tensors lists a layer's tensors as its files name them, and gives the bits per weight of all. The parts that
// the engine cuts from one tensor are joined again, and so are the experts: a layer can have thousands.
func tensors(matrices []stream.TensorError) (list []results.Tensor, bits float64) {
	var joined []stream.TensorError
	var weights, bytes int64
	slots := map[[2]string]int{}
	for _, matrix := range matrices {
		weights, bytes = weights+matrix.Weights, bytes+matrix.Bytes
		key := [2]string{sharedName(matrix), matrix.Format}
		slot, known := slots[key]
		if !known {
			slot, slots[key] = len(joined), len(joined)
			joined = append(joined, stream.TensorError{Name: key[0], Format: matrix.Format})
		}
		sum := &joined[slot]
		sum.Weights, sum.Bytes = sum.Weights+matrix.Weights, sum.Bytes+matrix.Bytes
		sum.SquaredError, sum.RefSquare = sum.SquaredError+matrix.SquaredError, sum.RefSquare+matrix.RefSquare
		if sum.RefFormat == "" {
			sum.RefFormat = matrix.RefFormat
		} else if matrix.RefFormat != "" && matrix.RefFormat != sum.RefFormat {
			sum.RefFormat = "mixed"
		}
	}
	for _, sum := range joined {
		tensor := results.Tensor{
			Name: sum.Name, Format: sum.Format, RefFormat: sum.RefFormat, Weights: sum.Weights,
			BitsPerWeight: bitsPerWeight(sum.Bytes, sum.Weights),
		}
		if sum.RefFormat != "" {
			tensor.Error = relative(sum.SquaredError, sum.RefSquare)
		}
		list = append(list, tensor)
	}
	return list, bitsPerWeight(bytes, weights)
}

// sharedName is a matrix's name without its expert's number.
func sharedName(matrix stream.TensorError) string {
	name, stacked := strings.CutSuffix(matrix.Name, fmt.Sprintf(" (expert %d)", matrix.Expert))
	if stacked || matrix.Expert < 0 {
		return name
	}
	// The layer's number comes earlier in the name than the expert's. A bias may lie in a stack, with neither.
	parts := strings.Split(matrix.Name, ".")
	for index := len(parts) - 1; index > 0; index-- {
		if parts[index] == fmt.Sprint(matrix.Expert) && parts[index-1] != "layers" && parts[index-1] != "blk" {
			parts[index] = "*"
			break
		}
	}
	return strings.Join(parts, ".")
}

func bitsPerWeight(bytes, weights int64) float64 {
	return 8 * float64(bytes) / float64(max(weights, 1))
}
