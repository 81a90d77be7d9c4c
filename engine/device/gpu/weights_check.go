//go:build gpu

package gpu

import (
	"fmt"
	"math"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/formats"
)

var _ = register(check{name: "Decode", run: func(t *trial) {
	var blocks, grids []band
	for _, name := range decodedFormats {
		blocks = append(blocks, band{t.anyBlocks(name, 4, 512), 1, 3})
	}
	for _, codes := range []device.Number{device.E2M1, device.E4M3, device.E5M2} {
		for _, scales := range scaleNumbers {
			grids = append(grids, band{t.anyGrid(codes, scales, 8, 70, 3, 16), 1, 7})
		}
	}
	t.keepDecoded(blocks...)
	t.keepDecoded(grids...)
	t.keepDecoded(band{t.anyBlocks("F16", 9, 7), 0, 9}, band{t.anyBlocks("BF16", 9, 7), 2, 5})
}})

var scaleNumbers = []device.Number{device.E4M3, device.E8M0, device.Float16, device.BFloat16, device.Float32}

// keepDecoded adds bands to the results. It leaves out what a card is free to change: the bits of a NaN, the sign of a
// zero, and what follows from a scale that is a subnormal float32, which it may read as 0. Such a scale's weights are
// negligible, or else infinities that turn into NaNs.
func (t *trial) keepDecoded(bands ...band) {
	const negligible = 0x1p-100
	rows := 0
	for _, b := range bands {
		rows += b.rows
	}
	target := t.Tensor(rows, bands[0].matrix.Columns)
	if w, onCard := t.Device.(*workspace); onCard {
		w.decode(target, bands...)
	} else {
		row := 0
		for _, b := range bands {
			t.Decode(target.Slice(row, b.rows), b.matrix, b.firstRow)
			row += b.rows
		}
	}
	t.keep(target)
	result := t.results[len(t.results)-1]
	for index, value := range result {
		if !finite(value) {
			result[index] = float32(math.NaN())
		} else if math.Abs(float64(value)) < negligible {
			result[index] = 0
		}
	}
}

// anyBytes draws bytes of which many make zeros, subnormals, infinities and NaNs.
func (t *trial) anyBytes(count int) []byte {
	special := []byte{0, 0, 0, 1, 0x7c, 0x7f, 0x80, 0xfc, 0xff}
	data := make([]byte, count)
	for index := range data {
		data[index] = byte(t.rand.Uint32())
		if t.rand.IntN(4) == 0 {
			data[index] = special[t.rand.IntN(len(special))]
		}
	}
	return data
}

// anyBlocks draws a matrix's stored bytes.
func (t *trial) anyBlocks(name string, rows, columns int) *device.Matrix {
	format, _ := formats.ByName(name)
	return storedMatrix(format, rows, columns, t.anyBytes(rows*format.Bytes(columns)))
}

// anyGrid draws a matrix's codes, and a scale for each lineRows × groupColumns of them.
func (t *trial) anyGrid(codes, scales device.Number, rows, columns, lineRows, groupColumns int) *device.Matrix {
	e := device.Encoding{
		RowBytes: bytesOf(codes, columns), Codes: codes, Scales: scales,
		GroupColumns: groupColumns, LineRows: lineRows,
		LineBytes: bytesOf(scales, device.Pieces(columns, groupColumns)),
	}
	source := &gridSource{encoding: e, factor: 1}
	source.codes, source.scales = t.anyBytes(rows*e.RowBytes), t.anyBytes(device.Pieces(rows, lineRows)*e.LineBytes)
	if scales == device.E4M3 { // as in NVFP4
		source.factor = 0.3
	}
	return &device.Matrix{
		Name: fmt.Sprintf("%v [%d, %d]", e, rows, columns), Rows: rows, Columns: columns,
		Bytes: int64(len(source.codes) + len(source.scales)), Source: source,
	}
}

func bytesOf(number device.Number, count int) int {
	switch number {
	case device.E2M1:
		return device.Pieces(count, 2)
	case device.Float16, device.BFloat16:
		return 2 * count
	case device.Float32:
		return 4 * count
	}
	return count
}

// decodeNumbers fills values by the CPU's kernels.
func decodeNumbers(number device.Number, values []float32, data []byte) {
	switch one := []float32{1}; number {
	case device.E2M1:
		doubled := make([]int8, len(values))
		formats.DoubledE2M1.Unpack(doubled, data)
		for index, code := range doubled {
			values[index] = float32(code) / 2
		}
	case device.E4M3:
		formats.DecodeE4M3(values, data, one, len(data))
	case device.E5M2:
		formats.DecodeE5M2(values, data, one, len(data))
	case device.E8M0:
		formats.DecodeE8M0(values, data, 1)
	case device.Float16:
		formats.F16.Decode(values, data)
	case device.BFloat16:
		formats.BF16.Decode(values, data)
	case device.Float32:
		formats.F32.Decode(values, data)
	}
}

// gridSource is a device.ScaledSource in memory.
type gridSource struct {
	encoding      device.Encoding
	codes, scales []byte
	factor        float32
}

func (s *gridSource) line(row int) []byte {
	return s.scales[row/s.encoding.LineRows*s.encoding.LineBytes:][:s.encoding.LineBytes]
}

func (s *gridSource) Load(stage *device.Stage, firstRow, rows int, _ bool) error {
	e := s.encoding
	for row := range rows {
		weights := stage.Band.Floats(row)
		scales := stage.Values(device.Pieces(len(weights), e.GroupColumns))
		decodeNumbers(e.Codes, weights, s.codes[(firstRow+row)*e.RowBytes:][:e.RowBytes])
		decodeNumbers(e.Scales, scales, s.line(firstRow+row))
		for column := range weights {
			weights[column] *= scales[column/e.GroupColumns] * s.factor
		}
	}
	return nil
}

func (*gridSource) Prefetch() {}

func (s *gridSource) Encoding() device.Encoding { return s.encoding }

func (s *gridSource) ReadRows(_ *device.Stage, target []byte, firstRow, _ int) error {
	copy(target, s.codes[firstRow*s.encoding.RowBytes:])
	return nil
}

func (s *gridSource) ReadScales(target []byte, firstRow, step, count int) error {
	for index := range count {
		copy(target[index*s.encoding.LineBytes:], s.line(firstRow+index*step))
	}
	return nil
}

func (s *gridSource) Factor() (float32, error) { return s.factor, nil }
