package device

import (
	"github.com/moeval/moeval/kernels/formats"
	"github.com/moeval/moeval/kernels/tiles"
)

// Role says what a matrix is for, which decides whether a view may round it and when it is read.
type Role int

// The roles.
const (
	Projection    Role = iota // multiplies every token
	Expert                    // multiplies the tokens routed to it
	RouterWeights             // always multiplied in float32
	Vector                    // norms, biases and the like
	Table                     // read by row, or the output head
)

// Matrix is [Rows, Columns] weights that stay in their file until they are needed. A vector is one row.
type Matrix struct {
	Name string
	// Tensor is the name of the GGUF tensor that holds it, or that would after conversion; "" for a vector, or if that
	// is unknown. Expert is its routed expert's number there, and 0 for other matrices.
	Tensor        string
	Expert        int
	Role          Role
	Rows, Columns int
	Format        string     // as users know it: "BF16", "Q4_K"
	Kind          tiles.Kind // of its integer form, if it has one
	Bytes         int64      // stored size
	Source        Source
	HeldBytes     int // what the source keeps in a Stage beyond a band: see Stage.Hold
	// RoundsInput has it multiplied in integer form, by activations of 8 bits, even under Exact settings.
	RoundsInput bool
	// Input is applied to whatever the matrix multiplies, under all settings, except by ProjectHeads. If it rounds,
	// the input is not rounded again to 8 bits.
	Input InputFormat
}

// Decode returns a small matrix in new scratch.
func (m *Matrix) Decode(dev Device) Tensor {
	values := dev.Tensor(m.Rows, m.Columns)
	dev.Decode(values, m, 0)
	return values
}

// Source reads a matrix's weights. It is safe for concurrent use.
type Source interface {
	// Load decodes up to tiles.StripRows rows into the first rows of stage.Band, in integer form or
	// as floats.
	Load(stage *Stage, firstRow, rows int, integer bool) error
	// Prefetch starts reading the weights into the system's cache.
	Prefetch()
}

// PlacedSource is a Source that can tell where its rows are stored.
type PlacedSource interface {
	// Place names the tensor that holds a row with its columns in the same order, and counts the row through all that
	// tensor's slabs. The name is empty if there is none, as for a matrix that is stored transposed.
	Place(row int) (tensor string, storedRow int)
}

// Stage is where a Source works.
type Stage struct {
	Band tiles.Band
	// InPlace asks a source to use weights where the system caches them, if it can.
	InPlace bool

	values   []float32
	bytes    []byte
	integers formats.Integers
	held     []byte
	key      any // of what is held
	part     int
}

// Bytes returns scratch, which the next call reuses.
func (s *Stage) Bytes(count int) []byte {
	s.bytes = grow(s.bytes, count)
	return s.bytes
}

// Values returns scratch, which the next call reuses.
func (s *Stage) Values(count int) []float32 {
	s.values = grow(s.values, count)
	return s.values
}

// Integers returns scratch for one row, which the next call reuses. Unlike the band's, it does not
// depend on the kind that the band was reset for.
func (s *Stage) Integers(columns, groups int) formats.Integers {
	row := &s.integers
	row.Codes, row.Scales, row.Minimums = grow(row.Codes, columns), grow(row.Scales, groups), grow(row.Minimums, groups)
	return *row
}

// Hold is Bytes for a source that must read much more than a band: fill is skipped if the scratch still holds what it
// read for the same key and part. If key is a pointer, it allocates nothing.
func (s *Stage) Hold(key any, part, count int, fill func([]byte) error) ([]byte, error) {
	if s.key != key || s.part != part {
		s.held, s.key = grow(s.held, count), nil
		if err := fill(s.held); err != nil {
			return nil, err
		}
		s.key, s.part = key, part
	}
	return s.held, nil
}

func grow[T any](buffer []T, count int) []T {
	if cap(buffer) < count {
		return make([]T, count)
	}
	return buffer[:count]
}
