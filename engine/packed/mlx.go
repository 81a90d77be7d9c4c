package packed

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/formats"
	"github.com/moeval/moeval/kernels/tiles"
)

// MLX is the method of settings that have bits and no quant_method.
const MLX = "mlx"

var mlxBits = []int{2, 3, 4, 5, 6, 8}

// mlxScheme is how MLX quantises a module.
type mlxScheme struct {
	mode        string
	bits, group int
}

// mlxFloats are the modes whose codes are floats, and whose scales are bytes.
var mlxFloats = map[mlxScheme]struct {
	format  string
	element element
}{{"mxfp4", 4, 32}: {"MXFP4", e2m1}, {"nvfp4", 4, 16}: {"NVFP4", e2m1}, {"mxfp8", 8, 32}: {"MXFP8", e4m3}}

// readMLX keeps only what is said of single modules. As in mlx-lm, the others' shapes give their schemes.
func (s *settings) readMLX(config section) {
	read := func(part section) mlxScheme {
		if part.isSet("group_size") {
			part.group("group_size", block{})
		}
		own := mlxScheme{group: size(part.values["group_size"])}
		own.mode = part.choice("mode", "affine", "affine", "mxfp4", "nvfp4", "mxfp8")
		if part.isSet("bits") {
			own.bits = part.among("bits", 0, mlxBits...)
		}
		refuseChanges(part)
		return own
	}
	s.modules = map[string]mlxScheme{}
	usual := section{maps.Clone(config.values), config.path, config.err}
	for _, key := range slices.Sorted(maps.Keys(config.values)) {
		if _, isObject := config.values[key].(map[string]any); isObject {
			s.modules[key] = read(config.child(key))
		}
		// A module's name, such as block_sparse_moe.gate, is no setting.
		if strings.Contains(key, ".") {
			delete(usual.values, key)
		}
	}
	read(usual)
}

// mlx is a matrix, or a stack, whose tensors all have a line for each row:
//
//	weight        the row's codes, as a little-endian bit stream in 32-bit words
//	scales        one for each group
//	biases        in the mode "affine", where a weight is code × scale + bias
//	global_scale  in the mode "nvfp4", at times: each matrix's largest magnitude
type mlx struct {
	coded
	scales, biases, global *container.Tensor
}

func (o *opener) mlx() *mlx {
	if o.method != MLX {
		o.failf(o.codes, "holds MLX's codes, but config.json has no quantization to describe them; restore it")
	}
	m := &mlx{coded: coded{base: o.base}, scales: o.need(".scales")}
	for _, tensor := range present(o.codes, m.scales) {
		if len(tensor.Shape) != len(o.stack)+2 || slices.Min(tensor.Shape) < 1 {
			o.misshapen(tensor, strconv.Itoa(len(o.stack)+2)+" dimensions")
		}
	}
	if o.err != nil {
		return nil
	}
	words, groups := o.codes.Shape[len(o.stack)+1], m.scales.Shape[len(o.stack)+1]
	m.bits, m.group = 32*words/o.columns, o.columns/groups
	if m.bits*o.columns != 32*words || !slices.Contains(mlxBits, m.bits) {
		o.misshapen(o.codes, "rows of 2, 3, 4, 5, 6 or 8 bits a weight")
	}
	if m.group*groups != o.columns || m.group%16 != 0 || o.columns%32 != 0 {
		o.misshapen(m.scales, "a multiple of 32 columns, in equal groups of a multiple of 16")
	}
	o.expect(o.codes, []string{"U32"}, o.stacked(o.rows, words)...)
	o.expect(m.scales, append([]string{"U8"}, floatTypes...), o.stacked(o.rows, groups)...)
	if o.err != nil {
		return nil
	}
	found := mlxScheme{"affine", m.bits, m.group}
	if m.scales.Type == "U8" {
		found.mode = o.mlxFloat(m)
	} else {
		o.mlxAffine(m)
	}
	if own, named := o.modules[o.stem]; named && (own.mode != found.mode ||
		own.bits != 0 && own.bits != found.bits || own.group != 0 && own.group != found.group) {
		o.failf(o.codes, "is in the mode %s, with %d bits and groups of %d, which is not what quantization says of "+
			"it; check that config.json belongs to these weights", found.mode, found.bits, found.group)
	}
	return m
}

func (o *opener) mlxAffine(m *mlx) {
	m.format, m.element, m.biases = "MLX"+strconv.Itoa(m.bits), unsignedCode, o.need(".biases")
	o.expect(m.biases, floatTypes, m.scales.Shape...)
	m.kind = tiles.Kind{Group: 32 - m.group%32, HasMinimum: true}
	if m.bits < 8 {
		m.kind.CodeBits = m.bits
	}
}

func (o *opener) mlxFloat(m *mlx) (mode string) {
	for scheme, float := range mlxFloats {
		if scheme.bits == m.bits && scheme.group == m.group {
			mode, m.format, m.element = scheme.mode, float.format, float.element
		}
	}
	switch mode {
	case "":
		o.failf(m.scales, "holds a byte for each %d codes of %d bits, which is none of mxfp4, mxfp8 and nvfp4",
			m.group, m.bits)
	case "nvfp4":
		m.global = o.optional(".global_scale")
		o.expect(m.global, []string{"F32"}, o.stack...)
	}
	m.setKind(false, false)
	return mode
}

func (m *mlx) Prefetch(row, count int) {
	for _, tensor := range m.own {
		prefetchRows(tensor, row, count, m.experts*m.rows)
	}
}

func (m *mlx) Load(stage *device.Stage, bandRow, row, count int, integer bool) error {
	if err := m.checkRequest(row, count, integer); err != nil {
		return err
	}
	rowBytes, groups := m.columns*m.bits/8, m.groups()
	// After the codes comes room to read the scales or the biases as stored.
	scratch, values := stage.Bytes(count*(rowBytes+4*groups)), stage.Values(2*count*groups)
	packed, scales, biases := carve(&scratch, count*rowBytes), carve(&values, count*groups), values
	if err := m.codes.ReadLines(packed, row, rowBytes); err != nil {
		return err
	}
	if m.biases == nil {
		if err := m.readByteScales(scales, row, scratch); err != nil {
			return err
		}
		for index := range count {
			current := codedRow{packed: carve(&packed, rowBytes), scales: carve(&scales, groups)}
			m.decode(stage, bandRow+index, &current, integer)
		}
		return nil
	}
	if err := decodeFrom(m.scales, scales, row*groups, scratch); err != nil {
		return err
	}
	if err := decodeFrom(m.biases, biases, row*groups, scratch); err != nil {
		return err
	}
	for index := range count {
		target := stage.Integers(m.columns, m.columns/m.kind.Group)
		if integer {
			target = stage.Band.Integers(bandRow + index)
		}
		m.affine(target, carve(&packed, rowBytes), carve(&scales, groups), carve(&biases, groups))
		if !integer {
			target.Expand(stage.Band.Floats(bandRow+index), m.kind.Group)
		}
	}
	return nil
}

// readByteScales gives the scales from a row on, as they apply to the unpacked codes.
func (m *mlx) readByteScales(scales []float32, row int, scratch []byte) error {
	const largestNVFP4 = 6 * 448 // the largest code times the largest scale
	factor := float32(1)
	if m.global != nil {
		if err := decodeFrom(m.global, scales[:1], row/m.rows, scratch); err != nil {
			return err
		}
		factor = scales[0] / largestNVFP4
	}
	if m.element == e2m1 {
		factor /= 2
	}
	data := scratch[:len(scales)]
	if err := m.scales.ReadLines(data, row, m.groups()); err != nil {
		return err
	}
	if m.format == "NVFP4" {
		formats.DecodeE4M3(scales, data, []float32{factor}, len(data))
	} else {
		formats.DecodeE8M0(scales, data, factor)
	}
	return nil
}

// affine gives a row its integer form. Codes of 8 bits fit only when they are counted from the middle of their range.
func (m *mlx) affine(target formats.Integers, packed []byte, scales, biases []float32) {
	m.unpack(target.Codes, packed)
	middle := float32(128)
	if m.bits < 8 {
		formats.SubtractCode(target.Codes, -1<<(m.bits-1))
		middle = 0
	}
	repeats := m.group / m.kind.Group
	for group, scale := range scales {
		fill(target.Scales, group*repeats, repeats, scale)
		fill(target.Minimums, group*repeats, repeats, -(biases[group] + middle*scale))
	}
}
