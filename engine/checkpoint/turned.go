package checkpoint

import (
	"sync"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/formats"
	"github.com/moeval/moeval/kernels/tiles"
)

// turned is transposed for a packed table, whose slabs are stored as [columns, rows].
type turned struct {
	table
	rows, columns int // of a slab, once it is turned
}

// storedStages are where stored rows are decoded, since the caller's band holds rows of another length.
var storedStages = sync.Pool{New: func() any { return new(device.Stage) }}

func (*turned) Kind() tiles.Kind { return tiles.Kind{} }

// HeldBytes is the size of the slab that a stage holds, and of the stage in which it is decoded.
func (t *turned) HeldBytes() int { return formats.F32.Bytes(t.rows * (t.columns + 3*tiles.StripRows)) }

func (t *turned) Prefetch(row, count int) {
	first, last := row/t.rows, (row+count-1)/t.rows
	t.table.Prefetch(first*t.columns, (last+1-first)*t.columns)
}

func (t *turned) Load(stage *device.Stage, bandRow, row, count int, _ bool) error {
	rowBytes := formats.F32.Bytes(t.columns)
	for index := range count {
		slab := (row + index) / t.rows
		held, err := stage.Hold(t, slab, t.rows*rowBytes, func(held []byte) error { return t.turn(held, slab) })
		if err != nil {
			return err
		}
		formats.F32.Decode(stage.Band.Floats(bandRow+index), held[(row+index)%t.rows*rowBytes:][:rowBytes])
	}
	return nil
}

// turn writes a slab as [rows, columns] of F32.
func (t *turned) turn(target []byte, slab int) error {
	stage := storedStages.Get().(*device.Stage)
	defer storedStages.Put(stage)
	stage.Band.Reset(tiles.Kind{}, t.rows)
	for first := 0; first < t.columns; first += tiles.StripRows {
		count := min(tiles.StripRows, t.columns-first)
		if err := t.table.Load(stage, 0, slab*t.columns+first, count, false); err != nil {
			return err
		}
		gathered := stage.Values(count)
		for row := range t.rows {
			for column := range gathered {
				gathered[column] = stage.Band.Floats(column)[row]
			}
			formats.F32.Encode(target[formats.F32.Bytes(row*t.columns+first):], gathered)
		}
	}
	return nil
}
