package packed

import (
	"bytes"
	"testing"
)

func TestBitsAndBytesFaults(t *testing.T) {
	const state = "m.weight.quant_state.bitsandbytes__nf4"
	for _, c := range [][3]string{
		{`"shape": [67, 130]`, `"shape": [130, 67]`, "gives the shape [130 67]"},
		{`"blocksize": 32`, `"blocksize": 64`, "does not describe"},
		{`"nested_blocksize": 256`, `"nested_blocksize": 128`, "does not describe"},
		{`"nested_offset"`, `"nested_others"`, "does not describe"},
		{`"nf4"`, `"fp4"`, "does not describe"},
		{`{`, `[`, "is damaged"},
	} {
		f := named(t, "nf4_nested")
		f.model.Tensor(state).Data = bytes.Replace(f.model.Tensor(state).Data, []byte(c[0]), []byte(c[1]), 1)
		wantError(t, f.fault(t), state, c[2])
	}
	f := named(t, "llm_int8")
	if warnings := finderOf(t, f.model, f.Config).Warnings(); len(warnings) != 1 || warnings[0] != llmInt8Warning {
		t.Errorf("LLM.int8 has the warnings %q", warnings)
	}
	f.model.Tensor("m.weight_format").Data[0] = 2
	wantError(t, f.fault(t), "m.weight_format", "tiles")
	f = named(t, "nf4")
	if warnings := finderOf(t, f.model, f.Config).Warnings(); len(warnings) != 0 {
		t.Errorf("NF4 has the warnings %q", warnings)
	}
}
