package checkpoint

import "github.com/moeval/moeval/engine/device"

// Among returns one of several projections of the same input, which MLX may have joined as one matrix. sizes gives the
// rows of each, in their order there.
func (s *Scope) Among(joined, name Name, sizes []int, place, columns int) Stored {
	if !s.Has(joined) {
		return s.Projection(name, sizes[place], columns, false)
	}
	part := excerpt{rows: sizes[place]}
	for index, size := range sizes {
		if index == place {
			part.first = part.allRows
		}
		part.allRows += size
	}
	stored := s.Projection(joined, part.allRows, columns, false)
	if stored.rows = part.rows; stored.table != nil {
		part.table, stored.table = stored.table, &part
	}
	return stored
}

// excerpt is some consecutive rows of a table.
type excerpt struct {
	table
	first, rows, allRows int
}

func (e *excerpt) Bytes() int64 { return e.table.Bytes() * int64(e.rows) / int64(e.allRows) }

func (e *excerpt) Prefetch(row, count int) { e.table.Prefetch(e.first+row, count) }

func (e *excerpt) Load(stage *device.Stage, bandRow, row, count int, integer bool) error {
	return e.table.Load(stage, bandRow, e.first+row, count, integer)
}

// Grouped returns projections of [rows, columns] that are stored as one matrix, or by MLX as a stack.
func (s *Scope) Grouped(name Name, groups, rows, columns int) Stored {
	if s.c.Converter == MLX {
		return s.Stored(device.Projection, name, groups, rows, columns)
	}
	return s.Projection(name, groups*rows, columns, false)
}

// Taps returns the convolution of the queries, the keys or the values, which are parts 0, 1 and 2 of one if MLX
// has joined them.
func (s *Scope) Taps(name Name, part, channels, taps int) *device.Matrix {
	if joined := Named("self_attn.qkv_conv.conv", ""); s.Has(joined) {
		return s.Stored(device.Vector, joined, 3*channels, taps).Part(channels, From(part*channels)).Weights
	}
	return s.Matrix(device.Vector, name, channels, taps)
}
