package checkpoint

import (
	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/vector"
)

// Order says where a matrix's row, or a vector's value, is stored.
type Order func(index int) int

// From is the Order of consecutive rows from first on.
func From(first int) Order { return func(index int) int { return first + index } }

// Interleaved is the Order of runs of size rows, one at offset in every period rows.
func Interleaved(offset, size, period int) Order {
	return func(index int) int { return index/size*period + offset + index%size }
}

// Unpaired is the Order that takes the last rotated rows of each head of a size from a layout in which
// neighbours turn together, and puts each pair half of those rows apart.
func Unpaired(size, rotated int) Order {
	return func(index int) int {
		within := index%size - (size - rotated)
		if within < 0 {
			return index
		}
		return index - within + within%(rotated/2)*2 + within/(rotated/2)
	}
}

// rowSource is a device.Source for some rows of a table.
type rowSource struct {
	table       table
	first, rows int
	order       Order // counted from first; nil for in order
}

func (s *rowSource) stored(row int) int {
	if s.order == nil {
		return s.first + row
	}
	return s.first + s.order(row)
}

func (s *rowSource) Prefetch() {
	// Every Order keeps its first and last rows at the ends.
	s.table.Prefetch(s.stored(0), s.stored(s.rows-1)+1-s.stored(0))
}

// Load takes each run of neighbouring rows at once.
func (s *rowSource) Load(stage *device.Stage, firstRow, rows int, integer bool) error {
	place := func(row int) int { return s.stored(firstRow + row) }
	return eachRun(rows, place, func(first, start, length int) error {
		return s.table.Load(stage, first, start, length, integer)
	})
}

// Place implements device.PlacedSource.
func (s *rowSource) Place(row int) (tensor string, storedRow int) {
	if p, isPlain := s.table.(*plain); isPlain {
		return p.tensor.Name, s.stored(row)
	}
	return "", 0
}

// vectorSource is a device.Source for a vector that is made from the values first to first+length of
// one tensor, or from the product of several.
type vectorSource struct {
	tensors       []*container.Tensor
	first, length int
	order         Order                 // counted from first; nil for in order
	transform     func(float32) float32 // may be nil
}

func (s *vectorSource) extent(tensor *container.Tensor) (offset int64, bytes int) {
	return tensor.Offset + int64(tensor.Format.Bytes(s.first)), tensor.Format.Bytes(s.length)
}

func (s *vectorSource) Prefetch() {
	for _, tensor := range s.tensors {
		offset, bytes := s.extent(tensor)
		tensor.File.Prefetch(offset, int64(bytes))
	}
}

func (s *vectorSource) Load(stage *device.Stage, _, _ int, _ bool) error {
	target, stored := stage.Band.Floats(0), stage.Values(s.length)
	for number, tensor := range s.tensors {
		offset, bytes := s.extent(tensor)
		data, err := fetch(stage, tensor.File, offset, bytes)
		if err != nil {
			return err
		}
		tensor.Format.Decode(stored, data)
		if len(s.tensors) == 1 && s.order == nil && s.transform == nil {
			copy(target, stored)
			vector.AddScaled(target, stored, 0) // as below
			return nil
		}
		for index := range target {
			value := stored[index]
			if s.order != nil {
				value = stored[s.order(index)]
			}
			value += 0 * value // an infinity becomes a NaN, which no exponential or sigmoid hides
			if s.transform != nil {
				value = s.transform(value)
			}
			if number > 0 {
				value *= target[index]
			}
			target[index] = value
		}
	}
	return nil
}
