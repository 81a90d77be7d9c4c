//go:build gpu

package gpu

import (
	"math"
	"slices"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/device/gpu/vulkan"
	"github.com/moeval/moeval/kernels/formats"
	"github.com/moeval/moeval/kernels/tiles"
)

// Weights cross in loads, each of which fits a staging slot and is decoded by one dispatch. A load is parts, end to
// end and without padding. A part is consecutive rows of a matrix, followed by the lines of scales that they use.

// band is consecutive rows of a matrix.
type band struct {
	matrix         *device.Matrix
	firstRow, rows int
}

// decodedFormats are those that blocks.glsl and decode.comp know.
var decodedFormats = []string{
	"F32", "F16", "BF16", "Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K",
	"IQ4_XS", "IQ4_NL", "MXFP4", "NVFP4",
}

// As in decode.comp.
const (
	quadWeights = 4   // neighbours that an invocation decodes at once, with one scale
	partWords   = 13  // describe a part in the table
	codesFormat = 256 // plus a device.Number; other formats have ggml's ids
	spareWords  = 2   // after a load, which the shader reads and ignores
)

// mostParts are in one load.
const mostParts = 1024

// crossing is the form in which a matrix crosses.
type crossing struct {
	device.Encoding
	factor float32
	onHost bool // is where it is decoded, to F32
}

func (w *workspace) crossingOf(matrix *device.Matrix) crossing {
	c := crossing{Encoding: device.EncodingOf(matrix.Source), factor: 1}
	if !canDecode(c.Encoding, matrix.Columns) {
		return crossing{Encoding: device.BlockEncoding(formats.F32, matrix.Columns), onHost: true}
	}
	if scaled, is := matrix.Source.(device.ScaledSource); is {
		var err error
		c.factor, err = scaled.Factor()
		w.Fail(err)
	}
	return c
}

func canDecode(e device.Encoding, columns int) bool {
	if e.Format != nil {
		return slices.Contains(decodedFormats, e.Format.Name)
	}
	quadsShareScales := e.GroupColumns%quadWeights == 0 || e.GroupColumns >= columns
	return e.RowBytes > 0 && quadsShareScales && e.RowBytes+e.LineBytes <= 4*columns
}

// part is a band within a load.
type part struct {
	band
	crossing
	start int // in bytes
}

// lines returns the lines of scales that a part uses.
func (p *part) lines() (first, end int) {
	if p.LineRows == 0 {
		return 0, 0
	}
	return p.firstRow / p.LineRows, device.Pieces(p.firstRow+p.rows, p.LineRows)
}

func (p *part) bytes() int {
	first, end := p.lines()
	return p.rows*p.RowBytes + (end-first)*p.LineBytes
}

// scalesStart is in the load, in bytes.
func (p *part) scalesStart() int { return p.start + p.rows*p.RowBytes }

// trim drops the rows that do not fit in so many bytes.
func (p *part) trim(room int) {
	if p.bytes() > room {
		p.rows = room / (p.RowBytes + p.LineBytes)
	}
}

// load is parts that cross together.
type load struct {
	parts       []part
	rows, bytes int
}

// decode fills target with the rows of some bands, end to end, as float32. All have one number of columns, and target
// has no gaps between its rows. Its scratch depends on the target's size alone, and is released again.
func (w *workspace) decode(target device.Tensor, bands ...band) {
	const stageBytesPerWeight = 10 // as stored, as a float and as a code
	if len(bands) == 0 {
		return
	}
	columns := bands[0].matrix.Columns
	for _, b := range bands {
		w.expectStageBytes(tiles.StripRows*stageBytesPerWeight*columns + b.matrix.HeldBytes)
	}
	target = target.Reshaped(extent(target)/columns, columns)
	room := max(min(4*extent(target), w.backend.tuning.SlotBytes), 4*columns) // in bytes
	defer w.Release(w.Mark())
	stored := w.Tensor(1, device.Pieces(room, 4)+spareWords)
	list := w.Tensor(min(target.Rows, mostParts), partWords)
	if w.Idle() {
		return
	}
	for _, l := range w.loadsOf(bands, room) {
		if l.rows > target.Rows {
			panic("gpu: some bands are larger than their tensor")
		}
		w.decodeLoad(target.Slice(0, l.rows), l, stored, list)
		target = target.Slice(l.rows, target.Rows-l.rows)
	}
}

// loadsOf packs bands into loads of at most so many bytes, which are enough for any one row.
func (w *workspace) loadsOf(bands []band, room int) (loads []*load) {
	var form crossing
	l := new(load)
	for index, rest := range bands {
		if index == 0 || rest.matrix != bands[index-1].matrix {
			form = w.crossingOf(rest.matrix)
		}
		for rest.rows > 0 {
			p := part{rest, form, l.bytes}
			p.trim(room - l.bytes)
			if p.rows == 0 || len(l.parts) == mostParts {
				loads, l = append(loads, l), new(load)
				continue
			}
			l.parts, l.rows, l.bytes = append(l.parts, p), l.rows+p.rows, l.bytes+p.bytes()
			rest.firstRow, rest.rows = rest.firstRow+p.rows, rest.rows-p.rows
		}
	}
	if l.rows > 0 {
		loads = append(loads, l)
	}
	return loads
}

// decodeLoad fills target by way of the scratch stored and list. Floats need neither.
func (w *workspace) decodeLoad(target device.Tensor, l *load, stored, list device.Tensor) {
	const quadsPerGroup = 512
	if !slices.ContainsFunc(l.parts, func(p part) bool { return p.Format != formats.F32 }) {
		w.uploadLoad(target, l)
		return
	}
	w.uploadLoad(stored, l)
	send(w, list, Tables, l.entries())
	quads := l.rows * device.Pieces(target.Width, quadWeights)
	w.run(dispatch{
		shader:  "decode",
		groups:  [3]int{min(device.Pieces(quads, quadsPerGroup*len(l.parts)), mostGroups), len(l.parts), 1},
		work:    vulkan.WorkPerByte * float64(l.bytes+4*extent(target)),
		tensors: []binding{writes(target), reads(stored), reads(list)},
		push:    []any{target.Width},
	})
}

// entries are the shader's Parts.
func (l *load) entries() []uint32 {
	entries, targetRow := make([]uint32, 0, len(l.parts)*partWords), 0
	for _, p := range l.parts {
		format, groupColumns, blockBytes := codesFormat+int(p.Codes), p.GroupColumns, 0
		if p.Format != nil {
			format, groupColumns, blockBytes = int(p.Format.GGMLType), p.Format.BlockWeights, p.Format.BlockBytes
		}
		firstLine, _ := p.lines()
		for _, field := range [...]int{
			format, targetRow, p.rows, p.start, p.RowBytes, groupColumns, blockBytes,
			int(p.Scales), p.scalesStart(), p.LineBytes, p.LineRows, p.firstRow - firstLine*p.LineRows,
		} {
			entries = append(entries, uint32(field))
		}
		entries = append(entries, math.Float32bits(p.factor))
		targetRow += p.rows
	}
	return entries
}

// uploadLoad has the host's threads read strips of rows straight into staging memory.
func (w *workspace) uploadLoad(target device.Tensor, l *load) {
	const stripWeights = 1 << 16 // enough to make up for the system call
	type strip struct {
		*part
		first, count int // among the part's rows
	}
	var strips []strip
	for index := range l.parts {
		p := &l.parts[index]
		step := max(stripWeights/p.matrix.Columns/tiles.StripRows, 1) * tiles.StripRows
		for first := 0; first < p.rows; first += step {
			strips = append(strips, strip{p, first, min(step, p.rows-first)})
		}
		w.countMatrix(p.matrix, p.bytes())
	}
	w.upload(target, Weights, l.bytes, l.bytes, func(_ int, staged []byte) {
		w.each(len(strips), func(stage *device.Stage, index int) {
			s := strips[index]
			w.Fail(s.read(stage, staged, s.first, s.count))
		})
	})
}

// read puts some of a part's rows in their place in a load, with the lines of scales that they are the first to use.
func (p *part) read(stage *device.Stage, staged []byte, first, count int) error {
	strip, target := band{p.matrix, p.firstRow + first, count}, staged[p.start+first*p.RowBytes:][:count*p.RowBytes]
	if p.onHost {
		return strip.decodeOnHost(stage, target)
	}
	err := p.matrix.Source.(device.StoredSource).ReadRows(stage, target, strip.firstRow, count)
	if err != nil || p.LineRows == 0 {
		return err
	}
	partLine, _ := p.lines()
	line, end := device.Pieces(strip.firstRow, p.LineRows), device.Pieces(strip.firstRow+count, p.LineRows)
	if first == 0 {
		line = partLine
	}
	if line == end {
		return nil
	}
	target = staged[p.scalesStart()+(line-partLine)*p.LineBytes:][:(end-line)*p.LineBytes]
	return p.matrix.Source.(device.ScaledSource).ReadScales(target, line*p.LineRows, p.LineRows, end-line)
}

// decodeOnHost writes a band as F32.
func (b band) decodeOnHost(stage *device.Stage, target []byte) error {
	stage.Band.Reset(b.matrix.Kind, b.matrix.Columns)
	for done := 0; done < b.rows; done += tiles.StripRows {
		count := min(tiles.StripRows, b.rows-done)
		if err := b.matrix.Source.Load(stage, b.firstRow+done, count, false); err != nil {
			return err
		}
		for row := range count {
			copy(target[4*(done+row)*b.matrix.Columns:], asBytes(stage.Band.Floats(row)))
		}
	}
	return nil
}

func (w *workspace) Decode(target device.Tensor, matrix *device.Matrix, firstRow int) {
	w.decode(target, band{matrix, firstRow, extent(target) / matrix.Columns})
}
