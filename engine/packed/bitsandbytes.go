package packed

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/vector"
)

const (
	bitsAndBytes = "bitsandbytes"
	// stateEnding, and then "nf4" or "fp4", follows the name of a tensor of 4-bit codes.
	stateEnding = ".quant_state.bitsandbytes__"
	// nestedBlock is the number of blocks whose scales share a scale, under double quantisation.
	nestedBlock    = 256
	mostStateBytes = 4096
)

func (s *settings) readBitsAndBytes(config section) {
	if config.isSet("llm_int8_has_fp16_weight") {
		config.failf("llm_int8_has_fp16_weight",
			"is set, so the weights are rounded only when they are multiplied; save the model without it")
	}
	config.choice("bnb_4bit_quant_type", "fp4", "fp4", "nf4")
}

// checkBitsAndBytes refuses settings under which transformers would quantise plain weights as it loads them.
func (f *Finder) checkBitsAndBytes() error {
	if f.method == bitsAndBytes && len(f.codesOf) == 0 {
		return errors.New("quantization_config names bitsandbytes, but no matrix is quantised, so the weights are " +
			"rounded only when they are loaded; load the model and save it again")
	}
	return nil
}

// isFlat reports whether a tensor holds 4-bit codes of bitsandbytes, whatever type it claims to have.
func (f *Finder) isFlat(name string) bool {
	for _, ending := range []string{".absmax", stateEnding + "nf4", stateEnding + "fp4"} {
		if f.tensors[name+ending] != nil {
			return true
		}
	}
	return false
}

// IsFlat reports whether a matrix is stored as one run of codes, so that its tensors' shapes do not show its rows.
func (f *Finder) IsFlat(stem string) bool {
	codes := f.find(stem)
	return codes != nil && f.isFlat(codes.Name)
}

// flat is NF4 or FP4. All rows are one run of codes, two to a byte and high nibble first, and blocks ignore their
// ends. A weight is levels[code] × its block's scale. Under double quantisation that scale is a code too:
// nestedLevels[code] × its own block's scale + an offset.
type flat struct {
	*base
	scales, levels             *container.Tensor
	nestedScales, nestedLevels *container.Tensor // both may be nil
	state                      *container.Tensor // JSON
	shape                      []int
	block                      int
	offset                     atomic.Pointer[float32] // nil until the state has been checked
}

// flat opens codes whose name is the stem and an ending.
func (o *opener) flat(ending string) *flat {
	m := &flat{
		base: o.base, shape: o.stacked(o.rows, o.columns),
		scales: o.need(ending + ".absmax"), levels: o.need(ending + ".quant_map"),
		state: o.need(ending+stateEnding+"nf4", ending+stateEnding+"fp4"),
	}
	if o.err != nil {
		return nil
	}
	m.format = strings.ToUpper(m.state.Name[len(m.state.Name)-len("nf4"):])
	weights := o.experts * o.rows * o.columns
	// quant_storage lets the bytes pass for floats, so that they can be sharded with the other weights.
	o.expectType(o.codes, slices.Concat(byteTypes, floatTypes)...)
	if o.codes.Bytes != int64(pieces(weights, 2)) {
		o.misshapen(o.codes, "half a byte each")
	}
	o.expectType(m.state, "U8")
	if len(m.state.Shape) != 1 || m.state.Bytes > mostStateBytes {
		o.failf(m.state, "has shape %v, but must be a short text; quantise the model again", m.state.Shape)
	}
	o.expect(m.levels, []string{"F32"}, 16)
	// Only the state names the block's size, but no two powers of two give as many blocks, unless they give one.
	for block := 4096; block >= 32; block /= 2 {
		if slices.Equal(m.scales.Shape, []int{pieces(weights, block)}) {
			m.block = block
		}
	}
	if m.block == 0 {
		o.misshapen(m.scales, "a value for each block of 32, 64 and so on up to 4096")
		return nil
	}
	o.expectType(m.scales, "F32", "U8")
	if m.scales.Type == "U8" {
		m.nestedScales, m.nestedLevels = o.need(ending+".nested_absmax"), o.need(ending+".nested_quant_map")
		o.expect(m.nestedScales, []string{"F32"}, pieces(m.scales.Shape[0], nestedBlock))
		o.expect(m.nestedLevels, []string{"F32"}, 256)
	}
	return m
}

func (m *flat) Prefetch(row, count int) {
	for _, tensor := range m.own {
		if tensor == m.codes || tensor == m.scales {
			prefetchRows(tensor, row, count, m.experts*m.rows)
		} else {
			tensor.File.Prefetch(tensor.Offset, tensor.Bytes)
		}
	}
}

// readState checks the state against the shapes, and returns the offset of the scales. It waits for the first
// Load, so that opening costs no reads.
func (m *flat) readState() (offset float32, err error) {
	if known := m.offset.Load(); known != nil {
		return *known, nil
	}
	text := make([]byte, m.state.Bytes)
	if err := m.state.ReadLines(text, 0, 0); err != nil {
		return 0, err
	}
	var state struct {
		Type        string   `json:"quant_type"`
		Block       int      `json:"blocksize"`
		Shape       []int    `json:"shape"`
		NestedBlock int      `json:"nested_blocksize"`
		Offset      *float32 `json:"nested_offset"`
	}
	if err := json.Unmarshal(text, &state); err != nil {
		return 0, m.state.Errorf("is damaged: %w; quantise the model again", err)
	}
	weights, nested := m.experts*m.rows*m.columns, m.nestedScales != nil
	switch {
	case !slices.Equal(state.Shape, m.shape):
		return 0, m.state.Errorf("gives the shape %v, not %v; check that config.json belongs to these weights",
			state.Shape, m.shape)
	case !strings.EqualFold(state.Type, m.format) || min(state.Block, weights) != min(m.block, weights) ||
		nested != (state.Offset != nil) || nested && state.NestedBlock != nestedBlock:
		return 0, m.state.Errorf("is %.200q, which does not describe the tensors beside it; quantise the model again",
			text)
	case !nested:
		state.Offset = new(float32)
	}
	m.offset.Store(state.Offset)
	return *state.Offset, nil
}

func (m *flat) Load(stage *device.Stage, bandRow, row, count int, integer bool) error {
	if err := m.checkRequest(row, count, integer); err != nil {
		return err
	}
	// Whole blocks are decoded, from the one in which the first row begins.
	firstBlock := row * m.columns / m.block
	skipped := row*m.columns - firstBlock*m.block
	bytes := pieces(skipped+count*m.columns, 2)
	blocks := pieces(bytes, m.block/2)
	scratch, values := stage.Bytes(bytes+4*(blocks+256)), stage.Values(2*bytes+2*blocks+256+1)
	packed, weights, scales := carve(&scratch, bytes), carve(&values, 2*bytes), carve(&values, blocks)
	if err := m.readScales(scales, firstBlock, values, scratch); err != nil {
		return err
	}
	levels := (*[16]float32)(values)
	if err := decodeFrom(m.levels, levels[:], 0, scratch); err != nil {
		return err
	}
	if err := m.codes.ReadLines(packed, firstBlock, m.block/2); err != nil {
		return err
	}
	for index, pair := range packed {
		*(*[2]float32)(weights[2*index:]) = [2]float32{levels[pair>>4], levels[pair&15]}
	}
	for block, scale := range scales {
		vector.Scale(weights[block*m.block:min((block+1)*m.block, len(weights))], scale)
	}
	for index := range count {
		copy(stage.Band.Floats(bandRow+index), weights[skipped+index*m.columns:][:m.columns])
	}
	return nil
}

// readScales gives the scales of the blocks from first on. values and scratch are room to work.
func (m *flat) readScales(scales []float32, first int, values []float32, scratch []byte) error {
	offset, err := m.readState()
	if err != nil {
		return err
	}
	if m.nestedScales == nil {
		return decodeFrom(m.scales, scales, first, scratch)
	}
	skipped := first % nestedBlock
	levels, factors := carve(&values, 256), carve(&values, pieces(skipped+len(scales), nestedBlock))
	if err := decodeFrom(m.nestedLevels, levels, 0, scratch); err != nil {
		return err
	}
	if err := decodeFrom(m.nestedScales, factors, first/nestedBlock, scratch); err != nil {
		return err
	}
	codes := scratch[:len(scales)]
	if err := m.scales.ReadLines(codes, first, 1); err != nil {
		return err
	}
	for index, code := range codes {
		// The conversion keeps the product from being fused with the sum.
		scales[index] = float32(levels[code]*factors[(skipped+index)/nestedBlock]) + offset
	}
	return nil
}
