package packed

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/kernels/formats"
	"github.com/moeval/moeval/kernels/tiles"
	"github.com/moeval/moeval/kernels/vector"
)

// base is what all layouts have.
type base struct {
	finder                 *Finder
	stem, format           string
	codes                  *container.Tensor
	experts, rows, columns int // rows of one expert
	kind                   tiles.Kind
}

// Format implements Weights.
func (b *base) Format() string { return b.format }

// Kind implements Weights.
func (b *base) Kind() tiles.Kind { return b.kind }

// checkRequest guards Load against rows that would be decoded with another expert's scales.
func (b *base) checkRequest(row, count int, integer bool) error {
	if row < 0 || count < 1 || row >= b.experts*b.rows || row%b.rows+count > b.rows {
		return failure(b.codes, "has no matrix with the rows %d to %d", row, row+count-1)
	}
	if integer && !b.kind.Integer() {
		return failure(b.codes, "has no integer form")
	}
	return nil
}

// withActivationScales completes the list of a matrix's tensors, and drops its nils.
func (b *base) withActivationScales(tensors []*container.Tensor) []*container.Tensor {
	if b.finder.roundsActivations {
		for _, ending := range activationEndings {
			tensors = append(tensors, b.finder.tensors[b.stem+ending])
		}
	}
	return present(tensors...)
}

func present(tensors ...*container.Tensor) []*container.Tensor {
	return slices.DeleteFunc(tensors, func(tensor *container.Tensor) bool { return tensor == nil })
}

func totalBytes(tensors []*container.Tensor) (bytes int64) {
	for _, tensor := range tensors {
		bytes += tensor.Bytes
	}
	return bytes
}

func failure(tensor *container.Tensor, format string, arguments ...any) error {
	return fmt.Errorf("%s: tensor %q %s", tensor.File.Path, tensor.Name, fmt.Sprintf(format, arguments...))
}

func pieces(count, size int) int { return (count + size - 1) / size }

// read fills data from the start of a tensor's line, its lines being lineBytes long.
func read(tensor *container.Tensor, data []byte, line, lineBytes int) error {
	_, err := tensor.File.ReadAt(data, tensor.Offset+int64(line)*int64(lineBytes))
	return err
}

// prefetchRows asks for the share of a tensor that goes with some of its matrix's rows.
func prefetchRows(tensor *container.Tensor, row, count, rows int) {
	perRow := float64(tensor.Bytes) / float64(rows)
	tensor.File.Prefetch(tensor.Offset+int64(perRow*float64(row)), int64(perRow*float64(count))+1)
}

// carve takes count elements from the front of scratch.
func carve[T any](scratch *[]T, count int) []T {
	part := (*scratch)[:count:count]
	*scratch = (*scratch)[count:]
	return part
}

func scaleBytes(scales *container.Tensor) int {
	if scales.Format != nil {
		return scales.Format.BlockBytes
	}
	return 1
}

// isExponent reports whether scales are powers of two. Before safetensors had a type for those, they were U8.
func isExponent(scales *container.Tensor) bool {
	return scales.Type == "U8" || scales.Type == "F8_E8M0"
}

// decodeScales converts a part of a tensor of scales, and multiplies it by factor.
func decodeScales(scales *container.Tensor, values []float32, data []byte, factor float32) {
	switch {
	case isExponent(scales):
		formats.DecodeE8M0(values, data, factor)
	case scales.Format == nil:
		formats.DecodeE4M3(values, data, []float32{factor}, len(data))
	default:
		scales.Format.Decode(values, data)
		if factor != 1 {
			vector.Scale(values, factor)
		}
	}
}

// decodeE5M3 converts scales that have no sign, five bits of exponent with a bias of 15, and three of mantissa.
func decodeE5M3(values []float32, data []byte, factor float32) {
	for index, code := range data {
		exponent, eighths := int(code>>3), float64(code&7)
		switch {
		case code == 0xff:
			eighths = math.NaN()
		case exponent == 0:
			exponent = 1
		default:
			eighths += 8
		}
		values[index] = float32(math.Ldexp(eighths, exponent-15-3)) * factor
	}
}

// readIntegers reads all of a small, non-empty vector of any of integerTypes.
func readIntegers(tensor *container.Tensor) ([]int64, error) {
	data, values := make([]byte, tensor.Bytes), make([]int64, tensor.Shape[0])
	if err := read(tensor, data, 0, 0); err != nil {
		return nil, err
	}
	for index := range values {
		values[index] = integerAt(tensor, data, index)
	}
	return values, nil
}

func integerAt(tensor *container.Tensor, data []byte, index int) int64 {
	var wide [8]byte
	size := len(data) / tensor.Shape[0]
	copy(wide[:size], data[index*size:])
	value := int64(binary.LittleEndian.Uint64(wide[:]))
	spare := 64 - 8*size
	if tensor.Type[0] == 'I' {
		return value << spare >> spare
	}
	return value
}
