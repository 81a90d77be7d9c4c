package checkpoint

import (
	"encoding/binary"
	"math"
	"sort"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/formats"
	"github.com/moeval/moeval/kernels/tiles"
	"github.com/moeval/moeval/kernels/vector"
)

// table is stored rows of equal length, counted through all slabs of a stack. packed.Weights is one.
type table interface {
	Format() string
	Kind() tiles.Kind
	Bytes() int64
	// Load decodes count rows into the stage's band, from bandRow on.
	Load(stage *device.Stage, bandRow, row, count int, integer bool) error
	Prefetch(row, count int)
}

// fetch returns bytes of a file, which last until the stage's next use.
func fetch(stage *device.Stage, file *container.File, offset int64, count int) ([]byte, error) {
	if stage.InPlace {
		if data := file.View(offset, count); data != nil {
			return data, nil
		}
	}
	data := stage.Bytes(count)
	_, err := file.ReadAt(data, offset)
	return data, err
}

// plain is a table in one tensor.
type plain struct {
	tensor  *container.Tensor
	columns int
	// factors, if set, multiplies the weights: one F32 value for every slabRows rows.
	factors  *container.Tensor
	slabRows int
}

func (p *plain) Format() string { return p.tensor.Format.Name }

func (p *plain) Kind() tiles.Kind {
	return tiles.KindOf(p.tensor.Format)
}

func (p *plain) Bytes() int64 { return p.tensor.Bytes }

func (p *plain) rowBytes() int { return p.tensor.Format.Bytes(p.columns) }

// extent returns the bytes of the file that hold some rows, and any others that are interleaved with them.
func (p *plain) extent(row, count int) (offset, bytes int64) {
	bundle, size := p.tensor.Format.BundleRows, int64(p.rowBytes())
	first, end := row-row%bundle, device.Pieces(row+count, bundle)*bundle
	return p.tensor.Offset + int64(first)*size, int64(end-first) * size
}

func (p *plain) Prefetch(row, count int) { p.tensor.File.Prefetch(p.extent(row, count)) }

// Weights in place come from main memory, and are asked for prefetchBytes ahead, decodeBytes at a time.
const decodeBytes, prefetchBytes = 2 << 10, 8 << 10

func (p *plain) Load(stage *device.Stage, bandRow, row, count int, integer bool) error {
	format, size, factor := p.tensor.Format, p.rowBytes(), float32(1)
	if p.factors != nil {
		word := stage.Bytes(4)
		if err := p.factors.ReadLines(word, row/p.slabRows, 4); err != nil {
			return err
		}
		factor = math.Float32frombits(binary.LittleEndian.Uint32(word))
	}
	offset, bytes := p.extent(row, count)
	data, err := fetch(stage, p.tensor.File, offset, int(bytes))
	if err != nil {
		return err
	}
	// Rows that lie end to end in the band are decoded a few at a time, which saves calls.
	step := 1
	if stage.Band.Contiguous(integer) && !format.ByRow() {
		step = max(decodeBytes/size, 1)
	}
	for index := 0; index < count; index += step {
		rows := min(step, count-index)
		stored := row%format.BundleRows + index // among the rows in data
		within := stored % format.BundleRows
		if own := data[stored*size:][:rows*size]; stage.InPlace && cap(own) >= len(own)+prefetchBytes {
			tiles.Prefetch(own[prefetchBytes : prefetchBytes+len(own)])
		}
		source := data[(stored-within)*size:][:rows*format.BundleRows*size]
		var scaled []float32
		if integer {
			integers := stage.Band.IntegerRows(bandRow+index, rows)
			format.UnpackRow(integers, source, within)
			scaled = integers.Scales
		} else {
			scaled = stage.Band.FloatRows(bandRow+index, rows)
			format.DecodeRow(scaled, source, within)
		}
		if factor != 1 {
			vector.Scale(scaled, factor)
		}
	}
	return nil
}

// transposed is a table whose slabs are stored as [columns, rows]. A row is spread over its whole
// slab, so the stage holds the slab for the rows that follow.
type transposed struct {
	*plain
	storedRows int // of a slab
}

func (transposed) Kind() tiles.Kind { return tiles.Kind{} }

// inBlocks reports whether a format must be decoded before a weight can be picked out of it.
func inBlocks(format *formats.Format) bool { return format.Group > 0 || format.ByRow() }

// HeldBytes is the size of the slab that a stage holds.
func (t transposed) HeldBytes() int {
	if inBlocks(t.tensor.Format) {
		return 2 * formats.F32.Bytes(t.storedRows*t.columns) // decoded, and then held
	}
	return t.storedRows * t.rowBytes()
}

func (t transposed) Prefetch(row, count int) {
	first, last := row/t.columns, (row+count-1)/t.columns
	t.plain.Prefetch(first*t.storedRows, (last+1-first)*t.storedRows)
}

func (t transposed) Load(stage *device.Stage, bandRow, row, count int, _ bool) error {
	for index := range count {
		gathered, format, err := t.gather(stage, row+index)
		if err != nil {
			return err
		}
		format.Decode(stage.Band.Floats(bandRow+index), gathered)
	}
	return nil
}

// gather returns a row in a float format. It lasts until the stage's next use.
func (t transposed) gather(stage *device.Stage, row int) ([]byte, *formats.Format, error) {
	slab, format, err := t.hold(stage, row/t.columns)
	if err != nil {
		return nil, nil, err
	}
	size := format.BlockBytes
	gathered, source := stage.Bytes(t.storedRows*size), slab[row%t.columns*size:]
	for column := range t.storedRows {
		if size == 2 {
			*(*[2]byte)(gathered[2*column:]) = [2]byte(source[2*column*t.columns:])
		} else {
			*(*[4]byte)(gathered[4*column:]) = [4]byte(source[4*column*t.columns:])
		}
	}
	return gathered, format, nil
}

// hold returns a slab in a float format: its own, or F32 in place of blocks.
func (t transposed) hold(stage *device.Stage, slab int) ([]byte, *formats.Format, error) {
	own, held, weights := t.tensor.Format, t.tensor.Format, t.storedRows*t.columns
	if inBlocks(own) {
		held = formats.F32
	}
	data, err := stage.Hold(t.plain, slab, held.Bytes(weights), func(data []byte) error {
		stored := data[:t.storedRows*t.rowBytes()]
		err := t.tensor.ReadLines(stored, slab*t.storedRows, t.rowBytes())
		if err == nil && own != held {
			values, size := stage.Values(weights), own.BundleRows*t.rowBytes()
			for row := range t.storedRows {
				own.DecodeRow(values[row*t.columns:], stored[row/own.BundleRows*size:][:size], row%own.BundleRows)
			}
			held.Encode(data, values)
		}
		return err
	})
	return data, held, err
}

// joined is tables one after another.
type joined struct {
	parts []table
	ends  []int // the row after each part
}

func (j *joined) Format() string { return j.parts[0].Format() }

func (*joined) Kind() tiles.Kind { return tiles.Kind{} }

func (j *joined) Bytes() (bytes int64) {
	for _, part := range j.parts {
		bytes += part.Bytes()
	}
	return bytes
}

// Prefetch does nothing: such a table is far too large to be read whole.
func (*joined) Prefetch(_, _ int) {}

func (j *joined) Load(stage *device.Stage, bandRow, row, count int, _ bool) error {
	for index := range count {
		part, within := sort.SearchInts(j.ends, row+index+1), row+index
		if part > 0 {
			within -= j.ends[part-1]
		}
		if err := j.parts[part].Load(stage, bandRow+index, within, 1, false); err != nil {
			return err
		}
	}
	return nil
}
