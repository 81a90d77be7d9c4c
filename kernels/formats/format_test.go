package formats

import (
	"strings"
	"testing"
)

func TestLookUp(t *testing.T) {
	if len(All()) != 34 {
		t.Errorf("%d formats, want F32, ggml's other 27 and 6 of ik_llama.cpp", len(All()))
	}
	for _, f := range All() {
		if got, ok := ByGGMLType(f.GGMLType); !ok || got != f {
			t.Errorf("id %d finds %v, want %v", f.GGMLType, got, f)
		}
		if got, ok := ByName(strings.ToLower(f.Name)); !ok || got != f {
			t.Errorf("%v in lower case finds %v", f, got)
		}
	}
	if got, ok := ByGGMLType(43); ok {
		t.Errorf("the ambiguous id 43 finds %v", got)
	}
	if got, ok := ByName("Q4_K_M"); ok {
		t.Errorf("Q4_K_M, a mixture of types, finds %v", got)
	}
}

func TestDescribeUnknown(t *testing.T) {
	for id, want := range map[uint32]string{
		12:  "type 12 (Q4_K)",
		26:  "type 26 (I32, not a weight format)",
		31:  "type 31 (Q4_0_4_4, which ggml has retired)",
		43:  "type 43 (F8_E4M3 of newer ggml, or MXFP8 of unsloth's fork)",
		99:  "type 99",
		142: "type 142 (probably PQ2_0 of PrismML's fork)",
	} {
		if got := DescribeUnknown(id); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// Assembly checks no bounds, so a wrong size must stop before it, whatever the spare capacity.
func TestWrongSizesPanic(t *testing.T) {
	q4K, q8, block, floats := named("Q4_K"), named("Q8_0"), make([]byte, 144), make([]float32, 256)
	whole := integersFor(q4K, 256)
	scaledRows, _ := ByGGMLType(144)
	interleaved, _ := ByGGMLType(220)
	for name, call := range map[string]func(){
		"partial block":   func() { q4K.Decode(floats, block[:143]) },
		"short weights":   func() { q4K.Decode(floats[:255], block) },
		"short floats":    func() { BF16.Decode(floats[:71], block) },
		"short codes":     func() { q4K.Unpack(Integers{whole.Codes[:255], whole.Scales, whole.Minimums}, block) },
		"short scales":    func() { q4K.Unpack(Integers{whole.Codes, whole.Scales[:7], whole.Minimums}, block) },
		"no minimums":     func() { q4K.Unpack(Integers{whole.Codes, whole.Scales, nil}, block) },
		"no integer form": func() { F16.Unpack(whole, block) },
		"rows as blocks":  func() { scaledRows.Decode(floats, block[:140]) },
		"no row scale":    func() { scaledRows.DecodeRow(floats, block[:136], 0) },
		"partial bundle":  func() { interleaved.DecodeRow(floats, block[:18], 0) },
		"no such row":     func() { interleaved.DecodeRow(floats, block, 4) },
		"partial weights": func() { q8.Encode(block, floats[:33]) },
		"short blocks":    func() { q8.Encode(block[:33], floats[:32]) },
		"no encoder":      func() { named("IQ2_S").Encode(block, floats) },
		"few columns":     func() { q4K.EncodeWeighted(block, floats, floats[:255]) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("accepted")
				}
			}()
			call()
		})
	}
}

func TestNoAllocation(t *testing.T) {
	eachCase(t, anyFormat, func(t *testing.T, f *Format) {
		const weights = 2 * pieceWeights
		source, values := noise("allocation", f.Bytes(weights)), make([]float32, weights)
		integers := Integers{make([]int8, weights), values[:weights/2], values[weights/2:]}
		importance := make([]float32, 256)
		allocations := testing.AllocsPerRun(50, func() {
			f.Decode(values, source)
			if f.CanEncode() {
				f.Encode(source, values[:256])
				f.EncodeWeighted(source, values[:256], importance)
			}
			if f.Group > 0 {
				f.Unpack(integers, source)
			}
		})
		if allocations > 0 {
			t.Errorf("%g allocations a run", allocations)
		}
	})
}
