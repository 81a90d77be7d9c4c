package packed

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/formats"
	"github.com/moeval/moeval/kernels/vector"
)

const (
	// EXL3 is the method of ExLlamaV3.
	EXL3 = "exl3"
	// EXL3Side is the size of its Hadamard transforms. Rows and columns are padded to a multiple of it.
	EXL3Side = 128

	tileSide    = 16
	tileWeights = tileSide * tileSide
	squareTiles = EXL3Side / tileSide // along a side
)

// exl3 is a matrix that was rotated on both sides and then coded in tiles of 16 × 16:
//
//	trellis   [columns/16, rows/16, 16 × bits] words of 16 bits
//	suh, svh  a factor for each column and for each row; in the first files su and sv, which hold signs as bits
//
// Each square of 128 × 128 weights is diag(svh) × H × values × H × diag(suh), where H is the orthonormal Hadamard
// matrix. A weight therefore needs its whole square, and the stage holds 128 decoded rows for the bands that follow.
type exl3 struct {
	*base
	columnFactors, rowFactors *container.Tensor
	marker                    *container.Tensor // may be nil
	codebook                  *hashedCodebook
	pairBits                  int // of two weights, which makes 1.5, 2.5 and 3.5 bits whole numbers too
}

func (o *opener) exl3() *exl3 {
	o.refuseStack()
	if o.tensors[o.stem+".signs"] != nil {
		o.failf(o.codes, "is an embedding in EXL3's format for tables, which is not supported; convert the model "+
			"with its embedding unquantised")
	}
	m := &exl3{base: o.base, columnFactors: o.need(".suh", ".su"), rowFactors: o.need(".svh", ".sv")}
	m.codebook = threeInstructions
	for _, book := range []*hashedCodebook{congruential, oneMultiply} {
		if o.tensors[o.stem+book.marker] != nil {
			m.codebook, m.marker = book, o.need(congruential.marker, oneMultiply.marker)
		}
	}
	if o.method != EXL3 {
		o.failf(o.codes, "is EXL3, but config.json has no quantization_config that says so; restore it")
	}
	if len(o.codes.Shape) != 3 {
		o.misshapen(o.codes, "3 dimensions")
	}
	if o.err != nil {
		return nil
	}
	rows, columns := pieces(o.rows, EXL3Side)*EXL3Side, m.paddedColumns()
	m.pairBits = o.codes.Shape[2] / 8
	o.expect(o.codes, []string{"I16"}, columns/tileSide, rows/tileSide, 8*m.pairBits)
	if m.pairBits < 2 || m.pairBits > 16 || m.pairBits%2 == 1 && (m.pairBits > 7 || m.codebook != oneMultiply) {
		o.misshapen(o.codes, "1 to 8 bits a weight, or with the codebook mul1 1.5, 2.5 or 3.5")
	}
	m.format = fmt.Sprintf("EXL3-%g", float64(m.pairBits)/2)
	o.expectFactors(m.columnFactors, columns)
	o.expectFactors(m.rowFactors, rows)
	o.expectType(m.marker, "I32", "U32")
	if m.marker != nil && m.marker.Bytes != 4 {
		o.misshapen(m.marker, "one value")
	}
	return m
}

func (o *opener) expectFactors(factors *container.Tensor, count int) {
	if factors.Name == o.stem+".su" || factors.Name == o.stem+".sv" {
		o.expect(factors, []string{"I16"}, count/16)
	} else {
		o.expect(factors, []string{"F16"}, count)
	}
}

func (m *exl3) paddedColumns() int { return pieces(m.columns, EXL3Side) * EXL3Side }

func (m *exl3) tileBytes() int { return tileWeights / 2 * m.pairBits / 8 }

// Prefetch takes each tensor whole, since any row is spread over all of the trellis.
func (m *exl3) Prefetch(_, _ int) {
	for _, tensor := range m.own {
		tensor.File.Prefetch(tensor.Offset, tensor.Bytes)
	}
}

func (m *exl3) windowBytes() int { return formats.F32.Bytes(EXL3Side * m.paddedColumns()) }

// HeldBytes is the size of the rows that a stage holds, and of the scratch in which they are decoded.
func (m *exl3) HeldBytes() int {
	return m.windowBytes() + formats.F32.Bytes(2*EXL3Side*(EXL3Side+1)) + squareTiles*m.tileBytes()
}

func (m *exl3) Load(stage *device.Stage, bandRow, row, count int, integer bool) error {
	if err := m.checkRequest(row, count, integer); err != nil {
		return err
	}
	for index := range count {
		own := (row + index) % EXL3Side
		first := row + index - own
		window, err := stage.Hold(m, first, m.windowBytes(), func(window []byte) error {
			return m.decodeWindow(stage, window, first)
		})
		if err != nil {
			return err
		}
		stored := window[formats.F32.Bytes(own*m.paddedColumns()):][:formats.F32.Bytes(m.columns)]
		formats.F32.Decode(stage.Band.Floats(bandRow+index), stored)
	}
	return nil
}

// decodeWindow writes 128 rows, from firstRow on, as F32.
func (m *exl3) decodeWindow(stage *device.Stage, window []byte, firstRow int) error {
	scratch, values := stage.Bytes(squareTiles*m.tileBytes()), stage.Values(2*EXL3Side*(EXL3Side+1))
	byColumn, byRow := carve(&values, EXL3Side*EXL3Side), carve(&values, EXL3Side*EXL3Side)
	rowFactors, columnFactors := carve(&values, EXL3Side), values
	if err := m.checkMarker(scratch); err != nil {
		return err
	}
	if err := readFactors(m.rowFactors, rowFactors, firstRow, scratch); err != nil {
		return err
	}
	for firstColumn := 0; firstColumn < m.columns; firstColumn += EXL3Side {
		if err := readFactors(m.columnFactors, columnFactors, firstColumn, scratch); err != nil {
			return err
		}
		if err := m.readSquare(byColumn, firstRow, firstColumn, scratch); err != nil {
			return err
		}
		hadamardOfLines(byColumn)
		transposeSquare(byRow, byColumn)
		hadamardOfLines(byRow)
		for row, factor := range rowFactors {
			weights := byRow[row*EXL3Side:][:EXL3Side]
			vector.MultiplyScaled(weights, weights, columnFactors, factor/EXL3Side)
			formats.F32.Encode(window[formats.F32.Bytes(row*m.paddedColumns()+firstColumn):], weights)
		}
	}
	return nil
}

func (m *exl3) checkMarker(scratch []byte) error {
	if m.marker == nil {
		return nil
	}
	if err := m.marker.ReadLines(scratch[:4], 0, 0); err != nil {
		return err
	}
	if own := binary.LittleEndian.Uint32(scratch); own != m.codebook.multiplier {
		return m.marker.Errorf("holds the multiplier %#x, but only %#x is supported; quantise the model again",
			own, m.codebook.multiplier)
	}
	return nil
}

// readFactors gives 128 factors from first on, with the signs that hadamardOfLines leaves to its caller.
func readFactors(tensor *container.Tensor, factors []float32, first int, scratch []byte) error {
	if tensor.Format != nil {
		if err := decodeFrom(tensor, factors, first, scratch); err != nil {
			return err
		}
	} else {
		signs := scratch[:len(factors)/8]
		if err := tensor.ReadLines(signs, first/8, 1); err != nil {
			return err
		}
		for index := range factors {
			factors[index] = float32(1 - 2*field(signs, index, 1))
		}
	}
	for index := range factors {
		if bits.OnesCount(uint(index))%2 == 1 {
			factors[index] = -factors[index]
		}
	}
	return nil
}

// readSquare gives the values of a square before its rotations, as [column, row].
func (m *exl3) readSquare(square []float32, firstRow, firstColumn int, scratch []byte) error {
	size, values := m.tileBytes(), m.codebook.values()
	for column := 0; column < EXL3Side; column += tileSide {
		firstTile := (firstColumn+column)/tileSide*m.codes.Shape[1] + firstRow/tileSide
		if err := m.codes.ReadLines(scratch, firstTile, size); err != nil {
			return err
		}
		for tile := range squareTiles {
			decodeTile(square[column*EXL3Side+tile*tileSide:], scratch[tile*size:][:size], m.pairBits, values)
		}
	}
	return nil
}

// pairPlaces says where in a square each pair of a tile's weights begins; its second is in the next column. The order
// is that in which the 32 threads of a warp hand a tile to a tensor core, four pairs each.
var pairPlaces = func() (places [tileWeights / 2]uint16) {
	for pair := range places {
		thread := pair / 4
		column, row := thread%4*2+pair%2*8, thread/4+pair/2%2*8
		places[pair] = uint16(column*EXL3Side + row)
	}
	return places
}()

// decodeTile writes a tile into the corner of a square. Its 32-bit words are a ring of bits, the highest of each first.
// Each weight adds its own bits, and its state is the last 16. Of two weights, the second takes any odd bit.
func decodeTile(square []float32, tile []byte, pairBits int, values *[1 << 16]float32) {
	const wordBits = 32
	recent, unread := uint64(binary.LittleEndian.Uint32(tile[len(tile)-4:])), 0
	secondBits := pairBits - pairBits/2
	corner := (*[(tileSide-1)*EXL3Side + tileSide]float32)(square)
	for _, place := range &pairPlaces {
		if unread < pairBits {
			recent, tile = recent<<wordBits|uint64(binary.LittleEndian.Uint32(tile)), tile[4:]
			unread += wordBits
		}
		unread -= pairBits
		states := recent >> (unread & 63)
		corner[place] = values[uint16(states>>(secondBits&63))]
		corner[place+EXL3Side] = values[uint16(states)]
	}
}

// With these for cosines and sines, a rotation turns (x, y) into (x + y, y - x).
var ones, minusOnes = slices.Repeat([]float32{1}, 8*EXL3Side), slices.Repeat([]float32{-1}, 8*EXL3Side)

// hadamardOfLines mixes a square's lines by Sylvester's matrix of ±1. A line whose number has an odd count of
// set bits comes out negated.
func hadamardOfLines(square []float32) {
	for apart := EXL3Side; apart < len(square); apart *= 2 {
		run := min(apart, len(ones))
		for start := 0; start < len(square); start += run {
			if start&apart == 0 {
				vector.Rotate(square[start:][:run], square[start+apart:][:run], ones[:run], minusOnes[:run])
			}
		}
	}
}

// transposeSquare takes eight lines at a time, which stay in the first-level cache.
func transposeSquare(target, source []float32) {
	for line := 0; line < EXL3Side; line += 8 {
		from := (*[8 * EXL3Side]float32)(source[line*EXL3Side:])
		for place := range EXL3Side {
			to := (*[8]float32)(target[place*EXL3Side+line:])
			for index := range to {
				to[index] = from[index*EXL3Side+place]
			}
		}
	}
}
