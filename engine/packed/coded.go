package packed

import (
	"encoding/binary"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/formats"
	"github.com/moeval/moeval/kernels/tiles"
)

// element is what one weight is stored as.
type element uint8

const (
	unsignedCode element = iota // an integer plus half its range, in a little-endian bit stream
	signedByte
	signAndThreeBits // a sign in the top bit of a nibble, and a magnitude in quarters
	e2m1
	e4m3
	e5m2
)

var signedMagnitudes = formats.NewNibbles([16]int8{0, 1, 2, 3, 4, 5, 6, 7, 0, -1, -2, -3, -4, -5, -6, -7})

// coded is a matrix of weights that are (code - zero) × scale.
type coded struct {
	*base
	element element
	bits    int
	group   int // neighbouring columns that share a scale; the last group may be short
}

// codedRow is one row, however its file lays it out.
type codedRow struct {
	packed []byte
	scales []float32 // for each group
	zeros  []byte    // an int8 for each group, counted from the middle of the codes' range; nil for all 0
	order  []byte    // an int32 for each column, which is its group; nil if groups are neighbours
}

// setKind gives the matrix an integer form if the tiles can take its groups.
func (c *coded) setKind(hasZeros, reordered bool) {
	if reordered || c.element == e4m3 || c.element == e5m2 || c.columns%32 != 0 || c.group%16 != 0 {
		return
	}
	// A narrower code still fits in a byte once its zero is subtracted.
	c.kind = tiles.Kind{Group: 32 - c.group%32, HasMinimum: hasZeros && c.bits == 8}
	if c.bits == 4 {
		c.kind.CodeBits = 5 // less a zero point, or as a doubled E2M1, a code is within -16 to 15
	}
}

func (c *coded) groups() int { return pieces(c.columns, c.group) }

func (c *coded) decode(stage *device.Stage, bandRow int, row *codedRow, integer bool) {
	switch {
	case c.element == e4m3:
		formats.DecodeE4M3(stage.Band.Floats(bandRow), row.packed, row.scales, c.group)
	case c.element == e5m2:
		formats.DecodeE5M2(stage.Band.Floats(bandRow), row.packed, row.scales, c.group)
	case integer:
		c.toIntegers(stage.Band.Integers(bandRow), row)
	case c.kind.Integer():
		integers := stage.Integers(c.columns, c.columns/c.kind.Group)
		if !c.kind.HasMinimum {
			integers.Minimums = nil
		}
		c.toIntegers(integers, row)
		integers.Expand(stage.Band.Floats(bandRow), c.kind.Group)
	default:
		c.toFloats(stage.Band.Floats(bandRow), stage.Integers(c.columns, 0).Codes, row)
	}
}

// unpack gives each code as a signed number.
func (c *coded) unpack(codes []int8, packed []byte) {
	switch {
	case c.element == e2m1:
		formats.DoubledE2M1.Unpack(codes, packed)
	case c.element == signAndThreeBits:
		signedMagnitudes.Unpack(codes, packed)
	case c.element == signedByte:
		formats.CopyCodes(codes, packed)
	case c.bits == 4:
		formats.LessEight.Unpack(codes, packed)
	case c.bits == 8:
		formats.CopyCodes(codes, packed)
		formats.SubtractCode(codes, -128)
	default:
		// Eight codes fill a whole number of bytes.
		bits, mask, middle := uint(c.bits)&7, uint64(1)<<c.bits-1, int8(1)<<(c.bits-1)
		for start := 0; start < len(codes); start += 8 {
			offset, part := start/8*c.bits, codes[start:min(start+8, len(codes))]
			eight := uint64(wordAt(packed, offset))
			if c.bits > 4 {
				eight |= uint64(wordAt(packed, min(offset+4, len(packed)))) << 32
			}
			for index := range part {
				part[index], eight = int8(eight&mask)-middle, eight>>bits
			}
		}
	}
}

// wordAt reads four bytes, with zeros for those past the end.
func wordAt(data []byte, offset int) uint32 {
	if offset+4 <= len(data) {
		return binary.LittleEndian.Uint32(data[offset:])
	}
	var last [4]byte
	copy(last[:], data[offset:])
	return binary.LittleEndian.Uint32(last[:])
}

// field returns one number of a little-endian bit stream. bits is at most 25.
func field(data []byte, index, bits int) int {
	start := uint(index * bits)
	return int(wordAt(data, int(start/8)) >> (start % 8) & (1<<(bits&31) - 1))
}

func (c *coded) toIntegers(target formats.Integers, row *codedRow) {
	c.unpack(target.Codes, row.packed)
	repeats := c.group / c.kind.Group
	if repeats == 1 {
		copy(target.Scales, row.scales)
	} else {
		for group, scale := range row.scales {
			fill(target.Scales, group*repeats, repeats, scale)
		}
	}
	for group, zero := range row.zeros {
		if c.kind.HasMinimum {
			fill(target.Minimums, group*repeats, repeats, row.scales[group]*float32(int8(zero)))
		} else if zero != 0 {
			formats.SubtractCode(target.Codes[group*c.group:min((group+1)*c.group, c.columns)], int8(zero))
		}
	}
}

// fill sets count values from start on, or as many as there are.
func fill(values []float32, start, count int, value float32) {
	values = values[start:min(start+count, len(values))]
	for index := range values {
		values[index] = value
	}
}

func (c *coded) toFloats(weights []float32, codes []int8, row *codedRow) {
	c.unpack(codes, row.packed)
	for start := 0; start < len(codes); start += c.group {
		group := start / c.group
		for column := start; column < min(start+c.group, len(codes)); column++ {
			if row.order != nil {
				group = int(binary.LittleEndian.Uint32(row.order[4*column:]))
			}
			code := int32(codes[column])
			if row.zeros != nil {
				code -= int32(int8(row.zeros[group]))
			}
			weights[column] = float32(code) * row.scales[group]
		}
	}
}

// checkOrder checks each column's group, and reports whether any is out of its natural place.
func (c *coded) checkOrder(tensor *container.Tensor, order []byte) (reordered bool, err error) {
	groups := c.groups()
	for natural := range groups {
		for column := natural * c.group; column < min((natural+1)*c.group, c.columns); column++ {
			group := int(int32(binary.LittleEndian.Uint32(order[4*column:])))
			if group < 0 || group >= groups {
				return false, tensor.Errorf("puts column %d in group %d, but there are %d groups; "+
					"quantise the model again", column, group, groups)
			}
			reordered = reordered || group != natural
		}
	}
	return reordered, nil
}
