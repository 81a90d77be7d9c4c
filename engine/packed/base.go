package packed

import (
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
	own                    []*container.Tensor // the codes, and every tensor that the opener has found for them
	experts, rows, columns int                 // rows of one expert
	kind                   tiles.Kind
}

func (b *base) Format() string { return b.format }

func (b *base) Kind() tiles.Kind { return b.kind }

func (b *base) Tensors() []*container.Tensor {
	tensors := slices.Clone(b.own)
	for _, ending := range activationEndings {
		tensors = append(tensors, b.finder.tensors[b.stem+ending])
	}
	return present(tensors...)
}

func (b *base) Bytes() (bytes int64) {
	for _, tensor := range b.own {
		bytes += tensor.Bytes
	}
	return bytes
}

// checkRequest guards Load against rows that would be decoded with another expert's scales.
func (b *base) checkRequest(row, count int, integer bool) error {
	if row < 0 || count < 1 || row >= b.experts*b.rows || row%b.rows+count > b.rows {
		return b.codes.Errorf("has no matrix with the rows %d to %d", row, row+count-1)
	}
	if integer && !b.kind.Integer() {
		return b.codes.Errorf("has no integer form")
	}
	return nil
}

func present(tensors ...*container.Tensor) []*container.Tensor {
	return slices.DeleteFunc(tensors, func(tensor *container.Tensor) bool { return tensor == nil })
}

func pieces(count, size int) int { return (count + size - 1) / size }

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

// decodeFrom decodes a tensor's values from first on.
func decodeFrom(tensor *container.Tensor, values []float32, first int, scratch []byte) error {
	data := scratch[:tensor.Format.Bytes(len(values))]
	if err := tensor.ReadLines(data, first, tensor.Format.BlockBytes); err != nil {
		return err
	}
	tensor.Format.Decode(values, data)
	return nil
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
