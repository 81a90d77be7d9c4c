package packed

import (
	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/device"
)

// llmInt8 is the 8-bit format of bitsandbytes: a weight is its code × its row's largest magnitude / 127.
type llmInt8 struct {
	coded
	largest *container.Tensor
	layout  *container.Tensor // 0 for rows one after another; may be nil
}

const llmInt8Warning = "LLM.int8 also rounds each matrix's input to 8 bits, apart from its outliers, which is not " +
	"reproduced: only its weights are measured"

func (f *Finder) hasLLMInt8() bool {
	if f.method != bitsAndBytes {
		return false
	}
	for _, codes := range f.codesOf {
		if !f.isFlat(codes.Name) {
			return true
		}
	}
	return false
}

func (o *opener) llmInt8() *llmInt8 {
	m := &llmInt8{
		coded:   coded{base: o.base, element: signedByte, bits: 8, group: o.columns},
		largest: o.need(".SCB"), layout: o.optional(".weight_format"),
	}
	m.format = "LLM.int8"
	o.refuseStack()
	o.expect(o.codes, []string{"I8"}, o.rows, o.columns)
	o.expect(m.largest, floatTypes, o.rows)
	o.expect(m.layout, []string{"U8"})
	m.setKind(false, false)
	return m
}

func (m *llmInt8) Prefetch(row, count int) {
	for _, tensor := range m.own {
		prefetchRows(tensor, row, count, m.rows)
	}
}

func (m *llmInt8) Load(stage *device.Stage, bandRow, row, count int, integer bool) error {
	if err := m.checkRequest(row, count, integer); err != nil {
		return err
	}
	scratch, scales := stage.Bytes(count*(m.columns+4)), stage.Values(count)
	packed := carve(&scratch, count*m.columns)
	if m.layout != nil {
		if err := m.layout.ReadLines(scratch[:1], 0, 0); err != nil {
			return err
		}
		if scratch[0] != 0 {
			return m.layout.Errorf("is %d, so the codes are in tiles for one kind of GPU, which is not supported; "+
				"quantise the model again", scratch[0])
		}
	}
	if err := decodeFrom(m.largest, scales, row, scratch); err != nil {
		return err
	}
	if err := m.codes.ReadLines(packed, row, m.columns); err != nil {
		return err
	}
	for index := range count {
		scales[index] /= 127
		current := codedRow{packed: carve(&packed, m.columns), scales: scales[index:][:1]}
		m.decode(stage, bandRow+index, &current, integer)
	}
	return nil
}
