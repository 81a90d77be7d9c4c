package paging

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/moeval/moeval/kernels/formats"
)

// Codec packs a page of [Tokens, width] values. The width is a head's size, padded with zeros to whole groups.
type Codec struct {
	Name string
	// Either a format of ggml's, whose blocks run along each token's channels,
	format *formats.Format
	// or codes of so many bits, with a float16 scale and offset for each group. The codes come first.
	bits int
	// byChannel makes a group one channel's tokens, as KIVI has it for keys. The page is then stored transposed.
	byChannel bool
}

// groupValues is the number of a token's channels that share a scale.
const groupValues = 32

var (
	float32Codec = &Codec{Name: "f32", format: formats.F32}
	float16Codec = &Codec{Name: "f16", format: formats.F16}
	codecs       = []*Codec{
		float32Codec, float16Codec, ggmlCodec("q8_0"), ggmlCodec("q5_0"), ggmlCodec("q4_0"),
		{Name: "affine8", bits: 8}, {Name: "affine4", bits: 4}, {Name: "affine2", bits: 2},
		{Name: "affine4-channel", bits: 4, byChannel: true}, {Name: "affine2-channel", bits: 2, byChannel: true},
	}
)

func ggmlCodec(name string) *Codec {
	format, _ := formats.ByName(name)
	return &Codec{Name: name, format: format}
}

func codecNamed(name string) (*Codec, error) {
	var names []string
	for _, codec := range codecs {
		names = append(names, codec.Name)
		if codec.Name == name {
			return codec, nil
		}
	}
	return float32Codec, fmt.Errorf("the codecs are %s", strings.Join(names, ", "))
}

func (c *Codec) group() int {
	if c.byChannel {
		return Tokens
	}
	return groupValues
}

// sizes returns the bytes of a page of count values: its codes', and its scales' and offsets'.
func (c *Codec) sizes(count int) (codes, scales int) {
	switch {
	case c.format == nil:
		return count * c.bits / 8, 4 * count / c.group()
	case c.format.Group > 0:
		scales = 2 * count / c.format.BlockWeights
	}
	return c.format.Bytes(count) - scales, scales
}

// pageSizes is sizes for a page of a head with so many channels. The zeros that pad those count only where they
// complete a group that shares a scale.
func (c *Codec) pageSizes(channels int) (codes, scales int) {
	if grouped := !c.byChannel && (c.format == nil || c.format.Group > 0); grouped {
		channels = (channels + groupValues - 1) / groupValues * groupValues
	}
	return c.sizes(Tokens * channels)
}

func (c *Codec) pageBytes(channels int) int {
	codes, scales := c.pageSizes(channels)
	return codes + scales
}

// encode returns a new page.
func (c *Codec) encode(values []float32) []byte {
	codes, scales := c.sizes(len(values))
	data := make([]byte, codes+scales)
	if c.format != nil {
		c.format.Encode(data, values)
		return data
	}
	if c.byChannel {
		values = transposed(values, len(values)/Tokens)
	}
	size, top := c.group(), float64(int(1)<<c.bits-1)
	for group := range len(values) / size {
		own := values[group*size:][:size]
		lowest := slices.Min(own)
		// The codes are fitted to the scale and the offset as they will be read.
		scale := storeHalf(data[codes+2*group:], (slices.Max(own)-lowest)/float32(top))
		offset := -storeHalf(data[codes+scales/2+2*group:], -lowest)
		for index := 0; index < size && scale > 0; index++ {
			code := min(max(math.RoundToEven(float64((own[index]-offset)/scale)), 0), top)
			bit := (group*size + index) * c.bits
			data[bit/8] |= byte(code) << (bit % 8)
		}
	}
	return data
}

// storeHalf writes a float16, and returns what it reads as.
func storeHalf(data []byte, value float32) float32 {
	one := [1]float32{value}
	formats.F16.Encode(data, one[:])
	formats.F16.Decode(one[:], data[:2])
	return one[0]
}

var (
	unsignedNibbles = formats.NewNibbles([16]int8{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})
	// pairs holds the four two-bit codes of each byte.
	pairs = func() (table [256][4]int8) {
		for value := range table {
			table[value] = [4]int8{int8(value & 3), int8(value >> 2 & 3), int8(value >> 4 & 3), int8(value >> 6)}
		}
		return table
	}()
)

// decode fills target in the order in which the page is stored.
func (c *Codec) decode(target []float32, data []byte, s *Scratch) {
	if c.format != nil {
		c.format.Decode(target, data)
		return
	}
	codes, scales := c.sizes(len(target))
	s.codes, s.scales = grow(s.codes, len(target)), grow(s.scales, scales/2)
	formats.F16.Decode(s.scales, data[codes:])
	integers := formats.Integers{Codes: s.codes, Scales: s.scales[:scales/4], Minimums: s.scales[scales/4:]}
	switch c.bits {
	case 8: // codes are signed, so they are taken less 128 and the offset makes up for it
		formats.CopyCodes(s.codes, data)
		formats.SubtractCode(s.codes, -128)
		for group, scale := range integers.Scales {
			integers.Minimums[group] -= 128 * scale
		}
	case 4:
		unsignedNibbles.Unpack(s.codes, data)
	default:
		for index, four := range data[:codes] {
			*(*[4]int8)(s.codes[4*index:]) = pairs[four]
		}
	}
	integers.Expand(target, c.group())
}

// decodeByToken is decode in the order of encode's input, whatever the codec.
func (c *Codec) decodeByToken(target []float32, data []byte, s *Scratch) {
	c.decode(target, data, s)
	if c.byChannel {
		copy(target, transposed(target, Tokens))
	}
}

func transposed(values []float32, columns int) []float32 {
	turned, rows := make([]float32, len(values)), len(values)/columns
	for row := range rows {
		for column, value := range values[row*columns:][:columns] {
			turned[column*rows+row] = value
		}
	}
	return turned
}

func grow[T any](buffer []T, count int) []T { return slices.Grow(buffer[:0], count)[:count] }
