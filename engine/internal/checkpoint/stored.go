package checkpoint

import (
	"encoding/binary"
	"math"
	"strings"

	"github.com/moeval/moeval/engine/internal/container"
	"github.com/moeval/moeval/internal/engine/compute"
	"github.com/moeval/moeval/internal/kernels/formats"
	"github.com/moeval/moeval/internal/kernels/tiles"
	"github.com/moeval/moeval/internal/kernels/vector"
)

// stored is a matrix within a tensor, which is taken as slabs of [slabRows, columns].
type stored struct {
	tensor         *container.Tensor
	suffix         string // of the matrix's name
	slab, slabRows int
	firstRow, rows int // within the slab
	columns        int
	rowOrder       func(int) int // where a row is stored, counted from firstRow; nil for in order
	transposed     bool          // a slab is stored as [columns, slabRows]
	// factors multiplies the weights: one F32 value, or one for each slab. It may be nil.
	factors *container.Tensor
}

// factorsOf finds the scale that GGUF keeps beside an NVFP4 tensor.
func (c *Checkpoint) factorsOf(tensor *container.Tensor, shape []int) *container.Tensor {
	if !c.gguf || tensor.Type != "NVFP4" {
		return nil
	}
	for _, stem := range []string{strings.TrimSuffix(tensor.Name, ".weight"), tensor.Name} {
		if factors := c.tensors[stem+".scale"]; factors != nil {
			c.used[factors.Name] = true
			if factors.Format != formats.F32 || factors.Bytes != 4 && (len(shape) != 3 || factors.Bytes != 4*int64(shape[0])) {
				c.Failf("tensor %s must be one F32 value, or one for each expert", factors.Name)
			}
			return factors
		}
	}
	return nil
}

func (s *stored) describe(matrix *compute.Matrix) {
	format := s.tensor.Format
	matrix.Name, matrix.Format, matrix.Source = s.tensor.Name+s.suffix, format.Name, s
	matrix.Kind = tiles.Kind{Group: format.Group, HasMinimum: format.HasMinimum}
	matrix.Bytes = int64(s.rows) * s.rowBytes()
}

func (s *stored) rowBytes() int64 { return int64(s.tensor.Format.Bytes(s.columns)) }

func (s *stored) offset(row int) int64 {
	return s.tensor.Offset + int64(s.slab*s.slabRows+row)*s.rowBytes()
}

// Prefetch implements compute.Source.
func (s *stored) Prefetch() {
	if s.transposed {
		s.tensor.File.Prefetch(s.offset(0), int64(s.slabRows)*s.rowBytes())
		return
	}
	s.tensor.File.Prefetch(s.offset(s.firstRow), int64(s.rows)*s.rowBytes())
}

// Load implements compute.Source.
func (s *stored) Load(stage *compute.Stage, firstRow, rows int, integer bool) error {
	if s.transposed {
		return s.loadTransposed(stage, firstRow, rows)
	}
	format, size := s.tensor.Format, int(s.rowBytes())
	data := stage.Bytes(max(rows*size, 4))
	factor, err := s.factor(data)
	if err != nil {
		return err
	}
	if err := s.read(data, firstRow, rows); err != nil {
		return err
	}
	for row := range rows {
		var scaled []float32
		if integer {
			format.Unpack(stage.Band.Integers(row), data[row*size:][:size])
			scaled = stage.Band.Integers(row).Scales
		} else {
			scaled = stage.Band.Floats(row)
			format.Decode(scaled, data[row*size:][:size])
		}
		if s.factors != nil {
			vector.Scale(scaled, factor)
		}
	}
	return nil
}

func (s *stored) factor(scratch []byte) (float32, error) {
	if s.factors == nil {
		return 1, nil
	}
	_, err := s.factors.File.ReadAt(scratch[:4], s.factors.Offset+4*int64(s.slab)%s.factors.Bytes)
	return math.Float32frombits(binary.LittleEndian.Uint32(scratch)), err
}

// read gets rows as they are stored, with one read for each run of neighbours.
func (s *stored) read(data []byte, firstRow, rows int) error {
	size := int(s.rowBytes())
	for done := 0; done < rows; {
		start, run := firstRow+done, rows-done
		if s.rowOrder != nil {
			start = s.rowOrder(start)
			for run = 1; done+run < rows && s.rowOrder(firstRow+done+run) == start+run; {
				run++
			}
		}
		if _, err := s.tensor.File.ReadAt(data[done*size:][:run*size], s.offset(s.firstRow+start)); err != nil {
			return err
		}
		done += run
	}
	return nil
}

// loadTransposed reads the whole slab, which the stage keeps for the bands that follow.
func (s *stored) loadTransposed(stage *compute.Stage, firstRow, rows int) error {
	type slab struct {
		tensor *container.Tensor
		index  int
	}
	data, err := stage.Hold(slab{s.tensor, s.slab}, s.slabRows*int(s.rowBytes()), func(data []byte) error {
		_, err := s.tensor.File.ReadAt(data, s.offset(0))
		return err
	})
	if err != nil {
		return err
	}
	format, values := s.tensor.Format, stage.Values(rows)
	for column := range s.columns {
		format.Decode(values, data[format.Bytes(column*s.slabRows+s.firstRow+firstRow):][:format.Bytes(rows)])
		for row, value := range values {
			stage.Band.Floats(row)[column] = value
		}
	}
	return nil
}

// gathered is a vector whose value i is stored at order(i).
type gathered struct {
	*stored
	order func(int) int
	size  int
}

// Load implements compute.Source.
func (g gathered) Load(stage *compute.Stage, _, _ int, _ bool) error {
	if err := g.stored.Load(stage, 0, 1, false); err != nil {
		return err
	}
	values, source := stage.Band.Floats(0), stage.Values(g.size)
	copy(source, values)
	for index := range values {
		values[index] = source[g.order(index)]
	}
	return nil
}
