package engine_test

import (
	"encoding/json"
	"fmt"
	"math/bits"
	"path/filepath"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
)

// nf4 is bitsandbytes' 4 bits, with levels of its own.
func (p packer) nf4() []float32 {
	codes, blocks := p.draw(p.rows*p.columns, 0, 16), p.rows*p.columns/64
	levels := make([]float32, 16)
	for code := range levels {
		levels[code] = float32(code)/8 - 1
	}
	state := fmt.Appendf(nil, `{"quant_type": "nf4", "blocksize": 64, "shape": [%d, %d]}`, p.rows, p.columns)
	p.raw(".weight", "U8", nibbles(codes), len(codes)/2, 1)
	p.raw(".weight.quant_state.bitsandbytes__nf4", "U8", state, len(state))
	p.Add(p.stem+".weight.quant_map", []int{16}, levels)
	scales := p.scales(".weight.absmax", 0.2, blocks, 1)
	p.Tensor(p.stem + ".weight.absmax").Shape = []int{blocks}
	return p.weights(func(index, _, _ int) float32 { return levels[codes[index^1]] * scales[index/64] })
}

// exl3 has one value in each tile: that of the state 0 or 0xffff, in the codebook mcg.
func (p packer) exl3() []float32 {
	const zeros, ones = 1.84375, 0.85009765625
	down, across := (p.rows+127)/128, (p.columns+127)/128
	tiles := p.draw(64*down*across, 0, 2) // [columns/16, rows/16]
	var trellis []byte
	for _, bit := range tiles {
		trellis = append(trellis, slices.Repeat([]byte{-bit}, 64)...)
	}
	p.raw(".trellis", "I16", trellis, 8*across, 8*down, 32)
	p.raw(".mcg", "I32", []byte{0xed, 0x1f, 0xac, 0xcb})
	p.raw(".suh", "F16", slices.Repeat([]byte{0, 0x2c}, 128*across), 128*across) // 1/16
	p.raw(".svh", "F16", slices.Repeat([]byte{0, 0x34}, 128*down), 128*down)     // 1/4
	return p.weights(func(_, row, column int) (sum float32) {
		// The sums over a tile's rows and columns cancel, except at multiples of 16.
		for tile := 0; tile < 64 && row%16 == 0 && column%16 == 0; tile++ {
			value := []float32{zeros, ones}[tiles[(column/128*8+tile/8)*8*down+row/128*8+tile%8]]
			turns := bits.OnesCount(uint(column%128/16&(tile/8))) + bits.OnesCount(uint(row%128/16&(tile%8)))
			sum += value * float32(1-turns%2*2)
		}
		return sum * 256 / 128 / 64
	})
}

const (
	nf4Settings  = `"quant_method": "bitsandbytes", "load_in_4bit": true, "bnb_4bit_quant_type": "nf4"`
	exl3Settings = `"quant_method": "exl3", "bits": 2.0`
)

func TestNF4AndEXL3ModelsEqualTheirDecodedTwins(t *testing.T) {
	eachPacked(t, []packing{
		{"NF4", "qwen3_moe", `_proj|mlp\.gate\.`, nf4Settings, packer.nf4},
		{"EXL3-2", "qwen3_moe", `_proj|lm_head`, exl3Settings, packer.exl3},
		{"EXL3-2", "qwen2", `[^v]_proj`, exl3Settings, packer.exl3},
	}, func(t *testing.T, format string, packed, twin *modeltest.Model) {
		// ExLlamaV3 pads the rows of a bias, and of a matrix that it leaves unquantised.
		for _, name := range []string{"k_proj.bias", "v_proj.weight"} {
			if name = "model.layers.0.self_attn." + name; format != "NF4" && packed.Has(name) {
				tensor := packed.Tensor(name)
				padding := make([]byte, len(tensor.Data)/tensor.Shape[0]*(128-tensor.Shape[0]))
				tensor.Data = append(tensor.Data, padding...)
				tensor.Shape[0] = 128
			}
		}
		settings := evalstest.Brief(t, twin.Write(), packed.Write())
		evalstest.Contains(t, fmt.Sprint(inspect(t, settings.Coders[0]).Formats), "{"+format+" ")
		evalstest.Close(t, evalstest.KLD(t, settings), 1e-9)
	})
}

func TestWritingNF4AndEXL3(t *testing.T) {
	write := func(modules, settings string, pack func(packer) []float32) string {
		model, _ := packing{"", "qwen3_moe", modules, settings, pack}.models(t)
		model.Config["num_experts_per_tok"] = 3
		return model.Write()
	}
	scoresAsItsView(t, write(`_proj`, nf4Settings, packer.nf4), "prune:6,random")
	scoresAsItsView(t, write(`_proj`, exl3Settings, packer.exl3), "prune:6,random")
	models := openGroup(t, write(`mlp\.gate\.`, nf4Settings, packer.nf4), "prune:6,random")
	evalstest.Contains(t, fmt.Sprint(models.CheckWrite(1, filepath.Join(t.TempDir(), "pruned"))), "bitsandbytes")
}

func TestEXL3IsRefusedForOtherFamilies(t *testing.T) {
	model := modeltest.Folder(t, "olmoe")
	model.Config["quantization_config"] = json.RawMessage("{" + exl3Settings + "}")
	evalstest.Contains(t, fmt.Sprint(refusal(t, model.Write())), "olmoe models are not supported in EXL3's layout")
}
