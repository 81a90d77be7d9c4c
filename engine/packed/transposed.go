package packed

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/device"
)

// transposed is GPTQ or AWQ. Every line of their tensors runs across all rows:
//
//	qweight  GPTQ: [words of a row's bit stream, rows]    AWQ: [columns, rows/8]
//	qzeros   [groups, words of a bit stream of all rows]
//	scales   [groups, rows]
//
// Rows are therefore gathered a window at a time, which the stage holds for the bands that follow.
type transposed struct {
	coded
	scales, zeros *container.Tensor
	order         *container.Tensor // a column's group; may be nil
	reordered     bool              // order may differ from the natural one
}

const (
	// A worker multiplies this many rows of one matrix before it turns to another.
	windowRows = 128
	chunkLines = 64
	// Up to this length, copying all of a line costs less than a read of its own for the part that is wanted.
	shortLineBytes = 4096
)

// awqRows says which of eight rows each nibble of a word belongs to.
var awqRows = [8]int{0, 2, 4, 6, 1, 3, 5, 7}

func (o *opener) transposed() *transposed {
	o.refuseStack()
	if o.method != gptq && o.method != awq {
		o.failf(o.codes, "is GPTQ or AWQ, but config.json has no quantization_config that says which; "+
			"copy it from quantize_config.json and set quant_method")
	}
	m := &transposed{coded: coded{base: o.base, bits: 4}, scales: o.need(".scales"), zeros: o.need(".qzeros")}
	if len(o.codes.Shape) != 2 {
		o.misshapen(o.codes, "2 dimensions")
	}
	if o.err != nil {
		return nil
	}
	words := []string{"I32"}
	if o.method == awq {
		if o.rows%8 != 0 || o.columns%8 != 0 {
			o.failf(o.codes, "is AWQ, which needs multiples of 8 rows and columns, not %d and %d; "+
				"check that config.json belongs to it", o.rows, o.columns)
		}
		m.format = "AWQ4"
		o.expect(o.codes, words, o.columns, o.rows/8)
	} else {
		m.bits, m.order = o.chooseBits(o.codes.Shape[0]), o.optional(".g_idx")
		m.format = "GPTQ" + strconv.Itoa(m.bits)
		o.expect(o.codes, words, o.codes.Shape[0], o.rows)
		// Only g_idx tells how many columns there are, where a row's last word is padded.
		if m.order == nil && o.columns*m.bits%32 != 0 {
			o.misshapen(o.codes, "rows that fill whole words, or a g_idx")
		}
	}
	m.group = o.chooseBlock(m.scales, o.blocks(false, m.bits), func(_, across int) bool {
		return slices.Equal(m.scales.Shape, []int{across, o.rows})
	}).columns
	o.expectType(m.scales, floatTypes...)
	o.expect(m.zeros, words, m.groups(), pieces(o.rows*m.bits, 32))
	o.expect(m.order, words, o.columns)
	m.reordered = m.groups() > 1 && slices.ContainsFunc(o.schemes, func(s scheme) bool { return s.reordered })
	if m.reordered && m.order == nil {
		o.missing(o.stem + ".g_idx")
	}
	m.setKind(true, m.reordered)
	return m
}

// Prefetch takes each tensor whole, since any row is spread over all of it.
func (m *transposed) Prefetch(_, _ int) {
	for _, tensor := range m.own {
		tensor.File.Prefetch(tensor.Offset, tensor.Bytes)
	}
}

// window is rows in their own order: so many bytes of codes, scales and zeros for each, and the order of all.
type window struct{ packed, scales, zeros, order []byte }

func (m *transposed) rowBytes() int { return 4 * pieces(m.columns*m.bits, 32) }

func (m *transposed) window(data []byte, rows int) window {
	return window{
		carve(&data, rows*m.rowBytes()), carve(&data, rows*m.groups()*scaleBytes(m.scales)),
		carve(&data, rows*m.groups()), data,
	}
}

// HeldBytes is the size of the window that a stage holds.
func (m *transposed) HeldBytes() int {
	return windowRows*(m.rowBytes()+m.groups()*(scaleBytes(m.scales)+1)) + 4*m.columns
}

func (m *transposed) Load(stage *device.Stage, bandRow, row, count int, integer bool) error {
	if err := m.checkRequest(row, count, integer); err != nil {
		return err
	}
	rowBytes, groups := m.rowBytes(), m.groups()
	lineBytes, scales := groups*scaleBytes(m.scales), stage.Values(groups)
	for index := range count {
		own := (row + index) % windowRows
		first := row + index - own
		rows := min(windowRows, m.rows-first)
		data, err := stage.Hold(m, first, rows*(rowBytes+lineBytes+groups)+4*m.columns, func(data []byte) error {
			return m.gather(stage, m.window(data, rows), first, rows)
		})
		if err != nil {
			return err
		}
		held := m.window(data, rows)
		m.scales.Format.Decode(scales, held.scales[own*lineBytes:][:lineBytes])
		current := codedRow{
			packed: held.packed[own*rowBytes:][:rowBytes], scales: scales, zeros: held.zeros[own*groups:][:groups],
		}
		if m.reordered {
			current.order = held.order
		}
		m.decode(stage, bandRow+index, &current, integer)
	}
	return nil
}

func (m *transposed) gather(stage *device.Stage, target window, first, rows int) error {
	if m.order != nil {
		if err := m.order.ReadLines(target.order, 0, 0); err != nil {
			return err
		}
		if reordered, err := m.checkOrder(m.order, target.order); err != nil {
			return err
		} else if reordered && !m.reordered {
			return m.order.Errorf(
				"reorders the columns, which quantization_config denies; check its desc_act and group_size")
		}
	}
	if err := m.gatherZeros(stage, target.zeros, first, rows); err != nil {
		return err
	}
	if err := transpose(stage, m.scales, target.scales, first, rows, scaleBytes(m.scales)); err != nil {
		return err
	}
	if m.finder.method == awq {
		return m.gatherAWQ(stage, target.packed, first, rows)
	}
	return transpose(stage, m.codes, target.packed, first, rows, 4)
}

// eachChunk visits width bytes, from an offset, of all lines of a matrix. In data, lines start stride bytes apart.
func eachChunk(
	stage *device.Stage, tensor *container.Tensor, offset, width int,
	visit func(first, lines int, data []byte, stride int),
) error {
	lineBytes := int(tensor.Bytes / int64(tensor.Shape[0]))
	for first := 0; first < tensor.Shape[0]; first += chunkLines {
		lines := min(chunkLines, tensor.Shape[0]-first)
		if lineBytes <= shortLineBytes {
			data := stage.Bytes(lines * lineBytes)
			if err := tensor.ReadLines(data, first, lineBytes); err != nil {
				return err
			}
			visit(first, lines, data[offset:], lineBytes)
			continue
		}
		data := stage.Bytes(lines * width)
		for line := range lines {
			at := tensor.Offset + int64(first+line)*int64(lineBytes) + int64(offset)
			if _, err := tensor.File.ReadAt(data[line*width:][:width], at); err != nil {
				return err
			}
		}
		visit(first, lines, data, width)
	}
	return nil
}

// transpose gathers, for each of some rows, its element of 2 or 4 bytes from every line.
func transpose(stage *device.Stage, tensor *container.Tensor, target []byte, firstRow, rows, size int) error {
	rowBytes := size * tensor.Shape[0]
	return eachChunk(stage, tensor, firstRow*size, rows*size, func(first, lines int, data []byte, stride int) {
		// Eight lines at a time stay in the first-level cache even if their stride is a power of two.
		for line := 0; line < lines; line += 8 {
			count := min(8, lines-line)
			for row := range rows {
				from, to := data[line*stride+row*size:], target[row*rowBytes+(first+line)*size:][:count*size]
				if size == 4 {
					for index := range count {
						*(*[4]byte)(to[4*index:]) = [4]byte(from[index*stride:])
					}
					continue
				}
				for index := range count {
					*(*[2]byte)(to[2*index:]) = [2]byte(from[index*stride:])
				}
			}
		}
	})
}

// gatherAWQ turns squares of 8 × 8 nibbles, each a word from eight lines.
func (m *transposed) gatherAWQ(stage *device.Stage, target []byte, firstRow, rows int) error {
	rowBytes := m.rowBytes()
	return eachChunk(stage, m.codes, firstRow/2, rows/2, func(first, lines int, data []byte, stride int) {
		for row := 0; row < rows; row += 8 {
			for line := 0; line < lines; line += 8 {
				from, to := data[line*stride+row/2:], target[row*rowBytes+(first+line)/2:]
				word := func(index int) uint32 { return binary.LittleEndian.Uint32(from[index*stride:]) }
				words := turnNibbles(word(0), word(1), word(2), word(3), word(4), word(5), word(6), word(7))
				for nibble, turned := range words {
					binary.LittleEndian.PutUint32(to[awqRows[nibble]*rowBytes:], turned)
				}
			}
		}
	})
}

// turnNibbles moves nibble j of word i to nibble i of word j, by exchanging ever smaller corners.
func turnNibbles(a, b, c, d, e, f, g, h uint32) [8]uint32 {
	exchange := func(upper, lower uint32, shift uint, mask uint32) (uint32, uint32) {
		differences := (upper>>shift ^ lower) & mask
		return upper ^ differences<<shift, lower ^ differences
	}
	a, e = exchange(a, e, 16, 0x0000ffff)
	b, f = exchange(b, f, 16, 0x0000ffff)
	c, g = exchange(c, g, 16, 0x0000ffff)
	d, h = exchange(d, h, 16, 0x0000ffff)
	a, c = exchange(a, c, 8, 0x00ff00ff)
	b, d = exchange(b, d, 8, 0x00ff00ff)
	e, g = exchange(e, g, 8, 0x00ff00ff)
	f, h = exchange(f, h, 8, 0x00ff00ff)
	a, b = exchange(a, b, 4, 0x0f0f0f0f)
	c, d = exchange(c, d, 4, 0x0f0f0f0f)
	e, f = exchange(e, f, 4, 0x0f0f0f0f)
	g, h = exchange(g, h, 4, 0x0f0f0f0f)
	return [8]uint32{a, b, c, d, e, f, g, h}
}

func (m *transposed) gatherZeros(stage *device.Stage, target []byte, firstRow, rows int) error {
	groups, width, mask := m.groups(), 4*pieces(rows*m.bits, 32), 1<<m.bits-1
	// Version 1 of GPTQ stores each zero less one. Where whole codes fill a word, GPTQModel subtracts from
	// the word, so that a zero of 0 borrows from its neighbour; adding to the word undoes that too.
	var toWord uint32
	var toField int
	if m.finder.zerosLessOne && 32%m.bits == 0 {
		toWord = ^uint32(0) / uint32(mask)
	} else if m.finder.zerosLessOne {
		toField = 1
	}
	isAWQ := m.finder.method == awq
	return eachChunk(stage, m.zeros, firstRow*m.bits/8, width, func(first, lines int, data []byte, stride int) {
		for line := range lines {
			words := data[line*stride:][:width]
			for word := words; len(word) > 0; word = word[4:] {
				binary.LittleEndian.PutUint32(word, binary.LittleEndian.Uint32(word)+toWord)
			}
			for place := range rows {
				row := place
				if isAWQ {
					row = place&^7 + awqRows[place&7]
				}
				target[row*groups+first+line] = byte((field(words, place, m.bits)+toField)&mask - (mask+1)/2)
			}
		}
	})
}
