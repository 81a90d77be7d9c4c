package device

import "sort"

// Tensor is a handle on [Rows, Width] float32 activations, usually one row for each token. The zero Tensor is none.
type Tensor struct {
	Rows, Width int

	// The rest is for the device that made it.

	Buffer any // of a comparable type that is private to the device
	Offset int // of the first value in the buffer
	Stride int // values from one row to the next
}

// Slice returns a view of count rows.
func (t Tensor) Slice(first, count int) Tensor {
	t.Offset += first * t.Stride
	t.Rows = count
	return t
}

// Columns returns a view of width values in each row. Only the operations that say so take such a view.
func (t Tensor) Columns(first, width int) Tensor {
	t.Offset += first
	t.Width = width
	return t
}

// Repeated returns a view that shows one row count times, for operations that take Columns to read.
func (t Tensor) Repeated(row, count int) Tensor {
	t = t.Slice(row, count)
	t.Stride = 0
	return t
}

// Reshaped returns a tensor of another shape, no larger, in the same memory.
func (t Tensor) Reshaped(rows, width int) Tensor {
	t.Rows, t.Width, t.Stride = rows, width, width
	return t
}

// Transfer is a copy between tensors of one shape.
type Transfer struct{ Target, Source Tensor }

// Batch says what the rows of a pass's tensors are.
type Batch struct {
	Tokens    []int32
	Positions []int32 // of each token in its sequence
	Segments  []Segment
}

// Segment is consecutive tokens of one sequence.
type Segment struct {
	Start, Length int // rows of the batch
	Earlier       int // tokens of the sequence that came before
	// Reach is the length of the sequence as far as it was known at its start. It picks a Rope's form, which
	// cannot change once keys are stored.
	Reach int
}

// Longest is the length of the longest sequence, its earlier tokens included.
func (b *Batch) Longest() (length int) {
	for _, segment := range b.Segments {
		length = max(length, segment.Earlier+segment.Length)
	}
	return length
}

// SegmentOf returns the index of the segment that holds a row.
func (b *Batch) SegmentOf(row int) int {
	return sort.Search(len(b.Segments), func(index int) bool { return b.Segments[index].Start > row }) - 1
}

// History is a batch's rows of one tensor, together with all earlier rows of their sequences.
type History struct {
	Tensor
	// Earlier has, for each segment with earlier tokens, their rows in pieces from position 0 on. The last piece may
	// have rows to spare.
	Earlier [][]Tensor
}

// Recent is a batch's rows of one tensor, together with the few that came before each segment.
type Recent struct {
	Tensor
	Earlier []Tensor // for each segment with earlier tokens
}
