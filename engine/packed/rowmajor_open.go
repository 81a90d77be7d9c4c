package packed

import (
	"slices"
	"strconv"

	"github.com/moeval/moeval/engine/container"
)

var (
	byteTypes     = []string{"U8", "I8"}
	exponentTypes = []string{"U8", "F8_E8M0"}
)

// rowMajor tells the format of a matrix from the ending, the type and the width of its codes.
func (o *opener) rowMajor(ending string) *rowMajor {
	m := &rowMajor{coded: coded{base: o.base}, blockRows: 1}
	switch ending {
	case blocksEnding:
		m.scales = o.need("_scales")
	case "":
		m.scales = o.need("_scale_inv")
	default:
		m.scales = o.need(".weight_scale", ".weight_scale_inv", ".scale")
	}
	if o.err != nil {
		return nil
	}
	switch whole := slices.Equal(o.codes.Shape, o.stacked(o.rows, o.columns)); {
	case ending == blocksEnding:
		o.expect(o.codes, byteTypes, o.stacked(o.rows, o.columns/32, 16)...)
		o.mxfp4(m)
	case o.codes.Type == "I32", o.codes.Type == "I8" && whole:
		o.integers(m)
	case slices.Contains(byteTypes, o.codes.Type):
		o.expect(o.codes, byteTypes, o.stacked(o.rows, o.columns/2)...)
		switch {
		case o.unsignedScales && m.scales.Type == "U8" && !o.fitsGrid(m.scales, o.rows, o.columns/32):
			o.fp4(m, "NVFP4-E5M3", 16, []string{"U8"})
			m.e5m3 = true
		case o.signMagnitude && isExponent(m.scales):
			o.fp4(m, "MXINT4", 32, exponentTypes)
			m.element = signAndThreeBits
		case isExponent(m.scales):
			o.mxfp4(m)
		default:
			o.nvfp4(m, ending)
		}
	default:
		o.fp8(m)
	}
	if o.err == nil {
		m.setKind(m.zeros != nil, m.order != nil)
	}
	return m
}

func (o *opener) fp4(m *rowMajor, format string, group int, scaleTypes []string) {
	m.format, m.element, m.bits, m.group = format, e2m1, 4, group
	if o.columns%group != 0 {
		o.failf(o.codes, "is %s, which needs a multiple of %d columns, not %d; check that config.json belongs to it",
			format, group, o.columns)
	}
	o.expect(m.scales, scaleTypes, o.stacked(o.rows, o.columns/group)...)
}

func (o *opener) mxfp4(m *rowMajor) { o.fp4(m, "MXFP4", 32, exponentTypes) }

// nvfp4 has a second scale for the whole matrix: ModelOpt multiplies by its own, and compressed-tensors divides.
func (o *opener) nvfp4(m *rowMajor, ending string) {
	o.fp4(m, "NVFP4", 16, []string{"F8_E4M3"})
	m.divide = ending == packedEnding
	if m.divide {
		m.global = o.need(".weight_global_scale")
	} else {
		m.global = o.need(".weight_scale_2")
	}
	o.expectType(m.global, floatTypes...)
	if m.global != nil && !o.fitsGrid(m.global, 1, 1) {
		o.misshapen(m.global, "one value for each matrix")
	}
}

func (o *opener) fp8(m *rowMajor) {
	o.expect(o.codes, []string{"F8_E4M3", "F8_E5M2"}, o.stacked(o.rows, o.columns)...)
	o.expectType(m.scales, slices.Concat(floatTypes, exponentTypes)...)
	m.format, m.element, m.bits = "FP8", e4m3, 8
	candidates, micro := o.blocks(true, 8), block{1, 32}
	isGroup := func(b block) bool { return b.rows == 1 && b.columns > 0 }
	if isExponent(m.scales) && !slices.ContainsFunc(candidates, isGroup) {
		candidates = append(candidates, micro)
	}
	// One scale for the matrix, or one for each row, can mean nothing else.
	if o.grid(m, append(candidates, block{}, block{rows: 1})) == micro && isExponent(m.scales) {
		m.format = "MXFP8"
	}
	if o.codes.Type == "F8_E5M2" {
		m.format, m.element = m.format+"-E5M2", e5m2
	}
}

// integers opens compressed-tensors' codes: packed into words, or one in each byte.
func (o *opener) integers(m *rowMajor) {
	if o.method != compressedTensors {
		o.failf(o.codes, "holds integer codes, "+
			"but config.json has no quantization_config of compressed-tensors to describe them; restore it")
		return
	}
	m.element, m.bits = signedByte, 8
	if o.codes.Type == "I32" {
		if len(o.codes.Shape) != len(o.stack)+2 {
			o.misshapen(o.codes, strconv.Itoa(len(o.stack)+2)+" dimensions")
			return
		}
		words := o.codes.Shape[len(o.stack)+1]
		m.element, m.bits = unsignedCode, o.chooseBits(words)
		o.expect(o.codes, []string{"I32"}, o.stacked(o.rows, words)...)
	} else if o.blocks(false, 8) == nil && o.blocks(false, 4) != nil {
		m.bits = 4 // a byte for each code, however narrow
	}
	if o.err != nil {
		return
	}
	m.format = "INT" + strconv.Itoa(m.bits)
	o.expectType(m.scales, floatTypes...)
	chosen := o.grid(m, o.blocks(false, m.bits))

	m.zeros = o.optional(".weight_zero_point")
	m.order = o.optional(".weight_g_idx")
	m.shape = o.optional(".weight_shape")
	if m.zeros == nil && o.demands(m.bits, chosen, func(s scheme) bool { return s.asymmetric }) {
		o.missing(o.stem + ".weight_zero_point")
	}
	if m.order == nil && o.demands(m.bits, chosen, func(s scheme) bool { return s.reordered }) {
		o.missing(o.stem + ".weight_g_idx")
	}
	if m.zeros != nil && m.zeros.Type == "I32" && m.blockRows == 1 {
		o.expect(m.zeros, []string{"I32"}, o.stacked(pieces(o.rows*m.bits, 32), m.groups())...)
	} else {
		o.expect(m.zeros, []string{"I8"}, m.scales.Shape...)
	}
	o.expect(m.order, []string{"I32"}, o.columns)
	o.expect(m.shape, integerTypes, len(o.stack)+2)
}

// grid finds the block of weights that each scale covers.
func (o *opener) grid(m *rowMajor, candidates []block) block {
	chosen := o.chooseBlock(m.scales, candidates, func(down, across int) bool {
		return o.fitsGrid(m.scales, down, across)
	})
	m.blockRows, m.group = chosen.rows, chosen.columns
	return chosen
}

// fitsGrid reports whether a tensor has down × across values for each expert, in a shape that exporters use.
func (o *opener) fitsGrid(tensor *container.Tensor, down, across int) bool {
	is := func(shape ...int) bool { return slices.Equal(tensor.Shape, o.stacked(shape...)) }
	if is(down, across) || is(down, 1, across, 1) || across == 1 && is(down) {
		return true
	}
	return down == 1 && across == 1 && (is() || len(tensor.Shape) == 0 || slices.Equal(tensor.Shape, []int{1}))
}
