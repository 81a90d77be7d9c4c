package packed

import (
	"fmt"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/kernels"
)

const strataStem = "moe.experts.1.w1"

// strataModel has a [2, 128] matrix of tier 3. Entry k of its codebook is k, k + 1/8, ... k + 7/8. Its basis
// moves each value one place on, doubled, and the last to the front, negated.
func strataModel(t testing.TB) *modeltest.Model {
	model := modeltest.New(t)
	entries, basis := make([]float32, 512*8), make([]float32, 64*64)
	for index := range entries {
		entries[index] = float32(index) / 8
	}
	for input := range 63 {
		basis[input*64+input+1] = 2
	}
	basis[63*64] = -1
	model.Add("moe.sc_lut_tier3", []int{512, 8}, entries)
	model.Add("moe.sc_qbasis_tier3", []int{64, 64}, basis)
	model.Encode("moe.sc_qbasis_tier3", "BF16")
	model.Add("moe.sc_lut_tier2", []int{512, 4}, nil)
	model.Add("moe.sc_qbasis_tier2", []int{64, 64}, nil)
	add(model, "moe.expert_tiers", "U8", []uint8{1, 3, 2}, 3)

	// Nine bits each: row 0 has the indices 257, 3, 0, 0, 0, 0, 0, 511, then 5 and zeros; row 1 ends with 256.
	indices := make([]byte, 36)
	copy(indices, []byte{0x01, 0x07, 0, 0, 0, 0, 0, 0x80, 0xff, 0x05})
	indices[35] = 0x80
	add(model, strataStem+".idx_packed", "U8", indices, 2, 18)
	add(model, strataStem+".scales", "F8_E4M3", []byte{0x38, 0x30, 0xc0, 0x48}, 2, 2)  // 1, 0.5, -2, 4
	add(model, strataStem+".u_svd", "BF16", []uint16{0x3f80, 0, 0x4000, 0xbf80}, 2, 2) // 1, 0, 2, -1
	right := make([]float32, 256)
	right[1], right[128+1], right[128+127] = 10, 3, 7
	model.Add(strataStem+".v_svd", []int{2, 128}, right)
	model.Encode(strataStem+".v_svd", "F16")
	return model
}

func TestStrataByHand(t *testing.T) {
	// The config is the original's, or one of the format's own that we know nothing of.
	for _, config := range []object{nil, named(t, "mxfp4").Config, {"quant_method": "strata"}} {
		kernels.Each(func(kernels.Tier) {
			weights := open(t, strataModel(t), config, strataStem, 2, 128)
			got, err := decodeAll(weights, []int{2, 128}, 16, false)
			if err != nil {
				t.Fatal(err)
			}
			for index, want := range map[int]float32{
				0: -511.875, 1: 2*257 + 10, 2: 2 * 257.125, 9: 2 * 3, 18: 2 * 0.125, 57: 2 * 511,
				64: -0.5 * 0.875, 65: 2 * 0.5 * 5, 127: 2 * 0.5 * 0.75,
				128: 2 * 0.875, 129: 2*10 - 3, 130: 2 * -2 * 0.125, 192: -4 * 256.875, 255: 2*4*256.75 - 7,
			} {
				if got[index] != want {
					t.Errorf("weight %d is %g, want %g", index, got[index], want)
				}
			}
			check(t, weights, []int{2, 128}, got, 0) // however many rows are loaded at once
			if weights.Format() != "SC-tier3" || weights.Kind().Integer() || weights.Bytes() != 36+4+8+512 ||
				len(weights.Tensors()) != 9 {
				t.Errorf("%s, %+v, %d bytes, %d tensors",
					weights.Format(), weights.Kind(), weights.Bytes(), len(weights.Tensors()))
			}
		})
	}
}

// With the identity for a basis and no low-rank term, the weights are the entries themselves.
func TestStrataTakesItsSizesFromTheShapes(t *testing.T) {
	for _, c := range []struct{ bits, tile int }{{10, 4}, {9, 4}, {3, 2}, {13, 16}} {
		model := modeltest.New(t)
		entries, basis := make([]float32, c.tile<<c.bits), make([]float32, 64*64)
		for index := range entries {
			entries[index] = float32(index)
		}
		for index := range 64 {
			basis[65*index] = 1
		}
		stream := make([]byte, pieces(64/c.tile*c.bits, 8))
		var want []float32
		for place := range 64 / c.tile {
			entry := (place*2731 + 5) % (1 << c.bits)
			for bit := range c.bits {
				at := place*c.bits + bit
				stream[at/8] |= byte(entry>>bit&1) << (at % 8)
			}
			want = append(want, entries[entry*c.tile:][:c.tile]...)
		}
		for index := 16; index < 32; index++ {
			want[index] *= 2
		}
		model.Add("sc_lut_tier1", []int{1 << c.bits, c.tile}, entries)
		model.Add("sc_qbasis_tier1", []int{64, 64}, basis)
		add(model, "expert_tiers", "I32", []int32{0}, 1)
		add(model, "experts.0.w2.idx_packed", "U8", stream, 1, len(stream))
		add(model, "experts.0.w2.scales", "F8_E4M3", []byte{0x38, 0x40, 0x38, 0x38}, 1, 4)
		add(model, "experts.0.w2.u_svd", "BF16", []byte{}, 1, 0)
		add(model, "experts.0.w2.v_svd", "BF16", []byte{}, 0, 64)
		check(t, open(t, model, nil, "experts.0.w2", 1, 64), []int{1, 64}, want, 0)

		model.Tensor("experts.0.w2.scales").Data[3] = 0x7f
		check(t, open(t, model, nil, "experts.0.w2", 1, 64), []int{1, 64}, slices.Repeat([]float32{nan}, 64), 0)
	}
}

func TestTiers(t *testing.T) {
	for _, c := range []struct {
		kind   string
		values any
		want   string
	}{
		{"U8", []uint8{1, 3, 2}, "[1 3 2]"},
		{"I8", []int8{2, 2, 1}, "[2 2 1]"},
		{"I16", []int16{0, 2, 1}, "[1 3 2]"},
		{"U32", []uint32{1, 0, 0}, "[2 1 1]"},
		{"I64", []int64{3, 3, 3}, "[3 3 3]"},
		{"I32", []int32{0, 3, 1}, "expert 1 tier 3"},
		{"I32", []int32{1, 2, 257}, "expert 2 tier 257"},
		{"I8", []int8{-1, 2, 1}, "expert 0 tier -1"},
		{"F32", []float32{1, 2, 3}, "one integer for each expert"},
	} {
		model := modeltest.New(t)
		add(model, "moe.expert_tiers", c.kind, c.values, 3)
		finder := finderOf(t, model, nil)
		tiers, name, err := finder.Tiers("moe.", 3)
		if c.want[0] != '[' {
			wantError(t, err, "moe.expert_tiers", c.want)
			continue
		}
		if fmt.Sprintf("%d", tiers) != c.want || name != "moe.expert_tiers" || err != nil {
			t.Errorf("%v gives %v from %q: %v", c.values, tiers, name, err)
		}
		_, _, err = finder.Tiers("moe.", 4)
		wantError(t, err, "3 entries for 4 experts")
		if tiers, _, err := finder.Tiers("other.", 3); tiers != nil || err != nil {
			t.Errorf("a layer without tiers gives %v, %v", tiers, err)
		}
	}
}

func TestStrataFaults(t *testing.T) {
	fault := func(change func(*modeltest.Model)) error {
		model := strataModel(t)
		change(model)
		_, err := finderOf(t, model, nil).Open(strataStem, []int{2, 128})
		return err
	}
	for _, name := range strataModel(t).Names() {
		if name == "moe.sc_lut_tier2" || name == "moe.sc_qbasis_tier2" {
			continue
		}
		if name != strataStem+".idx_packed" {
			wantError(t, fault(func(m *modeltest.Model) { m.Delete(name) }), name, "missing")
		}
		wantError(t, fault(func(m *modeltest.Model) { m.Tensor(name).Shape = append(m.Tensor(name).Shape, 1) }), name)
	}
	wantError(t, fault(func(m *modeltest.Model) {
		m.Tensor("moe.expert_tiers").Data[1] = 2
	}), "idx_packed", "check expert_tiers")
	wantError(t, fault(func(m *modeltest.Model) {
		m.Tensor("moe.expert_tiers").Data, m.Tensor("moe.expert_tiers").Shape = []byte{3}, []int{1}
	}), "none for expert 1")

	// A config that is not understood still keeps every other format from being guessed at.
	model := strataModel(t)
	model.Tensors = append(model.Tensors, named(t, "mxfp4").model.Tensors...)
	finder := finderOf(t, model, object{"quant_method": "strata"})
	_, err := finder.Open("m", []int{18, 96})
	wantError(t, err, `"strata"`)
	if len(finder.Warnings()) != 1 {
		t.Errorf("warnings: %q", finder.Warnings())
	}
}
