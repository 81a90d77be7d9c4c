package engine_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
)

// packer makes one matrix of random codes, with weights of about the oracles' size. Each of its methods adds
// a format's tensors to the model, and returns the weights that the format defines for them.
type packer struct {
	*modeltest.Model
	*rand.Rand
	stem          string
	rows, columns int
}

func (p packer) raw(ending, dtype string, data []byte, shape ...int) {
	p.Tensors = append(p.Tensors, &modeltest.Tensor{Name: p.stem + ending, Type: dtype, Shape: shape, Data: data})
}

// draw returns numbers from low up to high.
func (p packer) draw(count, low, high int) (codes []byte) {
	for range count {
		codes = append(codes, byte(low+p.IntN(high-low)))
	}
	return codes
}

func (p packer) scales(ending string, size float32, shape ...int) (scales []float32) {
	for range shape[0] * shape[1] {
		scales = append(scales, size*(0.5+p.Float32()))
	}
	p.Add(p.stem+ending, shape, scales)
	return scales
}

func (p packer) weights(weight func(index, row, column int) float32) (values []float32) {
	for index := range p.rows * p.columns {
		values = append(values, weight(index, index/p.columns, index%p.columns))
	}
	return values
}

func nibbles(codes []byte) (data []byte) {
	for pair := range slices.Chunk(codes, 2) {
		data = append(data, pair[0]|pair[1]<<4)
	}
	return data
}

func e2m1(code byte) float32 {
	return []float32{0, 0.5, 1, 1.5, 2, 3, 4, 6}[code&7] * (1 - 2*float32(code>>3))
}

// e4m3 takes normal numbers only.
func e4m3(code byte) float32 {
	return float32(math.Ldexp(1+float64(code&7)/8, int(code>>3&15)-7)) * (1 - 2*float32(code>>7))
}

func (p packer) fp8Codes() []byte {
	codes := p.draw(p.rows*p.columns, 0x28, 0x40)
	for index := range codes {
		codes[index] |= byte(p.IntN(2) << 7)
	}
	p.raw(".weight", "F8_E4M3", codes, p.rows, p.columns)
	return codes
}

// fp8 has blocks of 24 × 48, which divide no matrix.
func (p packer) fp8() []float32 {
	across := (p.columns + 47) / 48
	codes, scales := p.fp8Codes(), p.scales(".weight_scale_inv", 0.12, (p.rows+23)/24, across)
	return p.weights(func(index, row, column int) float32 {
		return e4m3(codes[index]) * scales[row/24*across+column/48]
	})
}

// shared gives all shards of a table one scale.
func (p packer) shared(ending string, scale float32) {
	if table, _, _ := strings.Cut(p.stem, ".shard_"); !p.Has(table + ending) {
		p.Add(table+ending, []int{1}, []float32{scale})
	}
}

func (p packer) fp8Table() []float32 {
	codes := p.fp8Codes()
	p.shared(".weight_scale", 0.3)
	return p.weights(func(index, _, _ int) float32 { return e4m3(codes[index]) * 0.3 })
}

func (p packer) mxfp4Codes() (data, scales []byte, values []float32) {
	codes, scales := p.draw(p.rows*p.columns, 0, 16), p.draw(p.rows*p.columns/32, 121, 124)
	return nibbles(codes), scales, p.weights(func(index, _, _ int) float32 {
		return float32(math.Ldexp(float64(e2m1(codes[index])), int(scales[index/32])-127))
	})
}

func (p packer) mxfp4() []float32 {
	data, scales, values := p.mxfp4Codes()
	p.raw(".weight_packed", "U8", data, p.rows, p.columns/2)
	p.raw(".weight_scale", "U8", scales, p.rows, p.columns/32)
	return values
}

// mxfp4Stack is gpt-oss's 8 experts, whose plain form is transposed.
func (p packer) mxfp4Stack() (values []float32) {
	p.rows, p.columns = 8*p.columns, p.rows
	data, scales, stack := p.mxfp4Codes()
	p.raw("_blocks", "U8", data, 8, p.rows/8, p.columns/32, 16)
	p.raw("_scales", "U8", scales, 8, p.rows/8, p.columns/32)
	for expert := range slices.Chunk(stack, len(stack)/8) {
		values = append(values, transpose(expert, p.columns)...)
	}
	return values
}

func (p packer) nvfp4(ending string, global float32) []float32 {
	codes, scales := p.draw(p.rows*p.columns, 0, 16), p.draw(p.rows*p.columns/16, 0x70, 0x7c)
	p.raw(ending, "U8", nibbles(codes), p.rows, p.columns/2)
	p.raw(".weight_scale", "F8_E4M3", scales, p.rows, p.columns/16)
	return p.weights(func(index, _, _ int) float32 { return e2m1(codes[index]) * e4m3(scales[index/16]) * global })
}

func (p packer) nvfp4Multiplied() []float32 {
	p.shared(".weight_scale_2", 1.0/5000)
	if !strings.Contains(p.stem, ".shard_") {
		p.one(".input_scale", 1.0/200)
	}
	return p.nvfp4(".weight", 1.0/5000)
}

func (p packer) nvfp4Divided() []float32 {
	divisor := p.scales(".weight_global_scale", 5000, 1, 1)[0]
	return p.nvfp4(".weight_packed", 1/divisor)
}

func (p packer) int4() []float32 {
	codes, scales := p.draw(p.rows*p.columns, 1, 16), p.scales(".weight_scale", 0.03, p.rows, p.columns/32)
	p.raw(".weight_packed", "I32", nibbles(codes), p.rows, p.columns/8)
	rows := binary.LittleEndian.AppendUint32(nil, uint32(p.rows))
	p.raw(".weight_shape", "I32", binary.LittleEndian.AppendUint32(rows, uint32(p.columns)), 2)
	return p.weights(func(index, _, _ int) float32 { return (float32(codes[index]) - 8) * scales[index/32] })
}

// gptq is version 1, which stores each zero point less 1, with its columns' groups in no order.
func (p packer) gptq() []float32 {
	groups, order := p.columns/32, p.Perm(p.columns)
	codes := p.draw(p.rows*p.columns, 0, 16)
	zeros := p.draw(groups*p.rows, 6, 9)
	scales := p.scales(".scales", 0.03, groups, p.rows)
	var words, groupOf []byte
	for column := range p.columns {
		groupOf = append(groupOf, byte(order[column]/32), 0, 0, 0)
		for row := 0; column%8 == 0 && row < p.rows; row++ {
			words = append(words, codes[row*p.columns+column:][:8]...)
		}
	}
	p.raw(".qweight", "I32", nibbles(words), p.columns/8, p.rows)
	p.raw(".qzeros", "I32", nibbles(zeros), groups, p.rows/8)
	p.raw(".g_idx", "I32", groupOf, p.columns)
	return p.weights(func(index, row, column int) float32 {
		at := order[column]/32*p.rows + row
		return (float32(codes[index]) - float32(zeros[at]+1)) * scales[at]
	})
}

// awq packs eight rows into a word, the even ones first.
func (p packer) awq() []float32 {
	groups := p.columns / 32
	codes := p.draw(p.rows*p.columns, 0, 16)
	zeros := p.draw(groups*p.rows, 7, 9)
	scales := p.scales(".scales", 0.03, groups, p.rows)
	p.raw(".qweight", "I32", nibbles(codes), p.columns, p.rows/8)
	p.raw(".qzeros", "I32", nibbles(zeros), groups, p.rows/8)
	return p.weights(func(_, row, column int) float32 {
		at := row/8*8 + row%2*4 + row%8/2
		return (float32(codes[column*p.rows+at]) - float32(zeros[column/32*p.rows+at])) * scales[column/32*p.rows+row]
	})
}

// eachPacked runs a test on oracles in each packed format, and on their twins with the same weights in F32.
func eachPacked(t *testing.T, cases []packing, test func(t *testing.T, format string, packed, twin *modeltest.Model)) {
	for _, c := range cases {
		t.Run(c.format+" "+c.architecture, func(t *testing.T) {
			packed, twin := c.models(t)
			test(t, c.format, packed, twin)
		})
	}
}

type packing struct {
	format, architecture, modules, settings string
	pack                                    func(packer) []float32
}

func packings() []packing {
	const fp8 = `"quant_method": "fp8", "weight_block_size": [24, 48]`
	const modelOpt = `"quant_method": "modelopt", "quant_algo": "NVFP4"`
	const gptq = `"quant_method": "gptq", "bits": 4, "group_size": 32, "desc_act": true`
	const autoRound = `"quant_method": "auto-round", "packing_format": "auto_round:auto_awq", "bits": 4, ` +
		`"group_size": 32, "extra_config": {".*mlp\\.gate$": {"bits": 16, "data_type": "float"}}`
	compressed := func(format, weights string) string {
		return fmt.Sprintf(`"quant_method": "compressed-tensors", "format": %q,
			"config_groups": {"group_0": {"weights": {"num_bits": 4, %s}}}`, format, weights)
	}
	return []packing{
		{"FP8", "qwen3_5_moe_text", `_proj\.|_qkv|_z`, fp8, packer.fp8},
		{"FP8", "deepseek_v3", `_proj`, fp8, packer.fp8},
		{"FP8", "qwen4_exp_text", `shard_`, fp8, packer.fp8Table},
		{"NVFP4", "qwen4_exp_text", `shard_`, modelOpt, packer.nvfp4Multiplied},
		{"MXFP4", "gpt_oss", `experts.*_proj$`, `"quant_method": "mxfp4"`, packer.mxfp4Stack},
		{"MXFP4", "kimi_linear", `\.experts\.`, compressed("mxfp4-pack-quantized", `"type": "float", "group_size": 32`),
			packer.mxfp4},
		{"NVFP4", "minimax_m2", `\.experts\.`, modelOpt, packer.nvfp4Multiplied},
		{"NVFP4", "qwen3_next", `[^a]_proj\.|_qkvz`,
			compressed("nvfp4-pack-quantized", `"type": "float", "group_size": 16`), packer.nvfp4Divided},
		{"INT4", "deepseek_v3", `\.experts\.|layers\.2\.self_attn`, compressed("pack-quantized", `"group_size": 32`),
			packer.int4},
		{"GPTQ4", "qwen2", `_proj`, gptq, packer.gptq},
		{"GPTQ4", "qwen3_5_text", `_proj\.|_qkv`, gptq, packer.gptq},
		{"AWQ4", "qwen3_moe", `_proj`, autoRound, packer.awq},
		{"AWQ4", "glm4_moe", `_proj`, `"quant_method": "awq", "bits": 4, "group_size": 32, "version": "gemm"`,
			packer.awq},
	}
}

func (c packing) models(t testing.TB) (packed, twin *modeltest.Model) {
	packed, twin = modeltest.Folder(t, c.architecture), modeltest.Folder(t, c.architecture)
	random := rand.New(rand.NewPCG(1, 2))
	modules := regexp.MustCompile(c.modules)
	for _, tensor := range twin.Tensors {
		if shape := tensor.Shape; len(shape) > 1 && modules.MatchString(tensor.Name) {
			packed.Delete(tensor.Name)
			tensor.Type = "F32"
			stem := strings.TrimSuffix(tensor.Name, ".weight")
			twin.SetValues(tensor.Name, c.pack(packer{packed, random, stem, shape[len(shape)-2], shape[len(shape)-1]}))
		}
	}
	// Routers are left no choice that rounding could tip.
	for key, value := range map[string]int{"num_experts_per_tok": 8, "num_experts_per_token": 8, "n_group": 1} {
		if twin.Config[key] != nil {
			twin.Config[key], packed.Config[key] = value, value
		}
	}
	packed.Config["quantization_config"] = json.RawMessage("{" + c.settings + "}")
	return packed, twin
}

func TestPackedModelsEqualTheirDecodedTwins(t *testing.T) {
	eachPacked(t, packings(), func(t *testing.T, format string, packed, twin *modeltest.Model) {
		settings := evalstest.Brief(t, twin.Write(), packed.Write(), "quant:Q8_0")
		evalstest.Contains(t, fmt.Sprint(inspect(t, settings.Coders[0]).Formats), "{"+format+" ")
		settings.WeightsOnly = true
		exact := evalstest.All(t, settings)
		evalstest.Close(t, exact[0], 1e-10)
		// Rounding activations to 8 bits costs about as much as rounding the weights so.
		settings.Precision, settings.Coders = task.Fast, settings.Coders[:1]
		evalstest.Close(t, evalstest.KLD(t, settings), 3*exact[1].Document.KLD.MeanKLD)
	})
}

func TestCheckpointsOwnTiers(t *testing.T) {
	// In layer 1 every expert is cold, so that every selection is, whatever the router does.
	model := modeltest.Folder(t, "qwen3_moe")
	for layer, tiers := range [][]byte{
		{1, 1, 1, 1, 1, 1, 1, 1}, {3, 3, 3, 3, 3, 3, 3, 3}, {2, 2, 2, 2, 2, 2, 2, 2}, {0, 0, 1, 2, 2, 2, 2, 2},
	} {
		packer{Model: model, stem: fmt.Sprintf("model.layers.%d.mlp.", layer)}.raw("expert_tiers", "U8", tiers, 8)
	}
	block := briefKLD(t, modeltest.Oracle(t, "qwen3_moe", "ref"), model.Write()).Document.KLD
	if layers := block.Layers; block.Tiers.Source != "expert_tiers" ||
		layers[0].Tiers.Hot != 100 || layers[1].Tiers.Cold != 100 || layers[2].Tiers.Warm != 100 ||
		layers[3].Tiers.ChanceHotWarm != 37.5 {
		t.Errorf("got the tiers %+v", block.Tiers)
	}

	settings := evalstest.Brief(t, modeltest.Oracle(t, "kimi_k3", "ref"), modeltest.Oracle(t, "kimi_k3", "coder"))
	exact := evalstest.KLD(t, settings).Document.KLD
	settings.Precision = task.Fast
	fast := evalstest.KLD(t, settings).Document.KLD
	if exact.Tiers.Source != "expert_tiers" || math.Abs(fast.MeanKLD/exact.MeanKLD-1) > 0.1 {
		t.Errorf("the tiers come from %q, and the mean KLD is %v under exact and %v under fast",
			exact.Tiers.Source, exact.MeanKLD, fast.MeanKLD)
	}
}

// A worker holds a whole expert of a transposed stack, which at gpt-oss's size is 33 MB.
func TestTransposedExpertsFitTheirRehearsal(t *testing.T) {
	const size = 1024
	model := modeltest.Folder(t, "gpt_oss")
	model.Tensors = nil
	maps.Copy(model.Config, map[string]any{
		"num_hidden_layers": 1, "layer_types": nil, "hidden_size": size, "intermediate_size": size,
		"num_experts_per_tok": 1,
		"attention_bias":      false, "tie_word_embeddings": true,
	})
	model.Add("model.embed_tokens.weight", []int{512, size}, nil)
	model.Add("model.norm.weight", []int{size}, nil)
	for name, shape := range map[string][]int{
		"input_layernorm.weight": {size}, "post_attention_layernorm.weight": {size}, "self_attn.sinks": {4},
		"self_attn.q_proj.weight": {128, size}, "self_attn.k_proj.weight": {64, size},
		"self_attn.v_proj.weight": {64, size},
		"self_attn.o_proj.weight": {size, 128}, "mlp.router.weight": {1, size}, "mlp.router.bias": {1},
		"mlp.experts.gate_up_proj": {1, size, 2 * size}, "mlp.experts.gate_up_proj_bias": {1, 2 * size},
		"mlp.experts.down_proj": {1, size, size}, "mlp.experts.down_proj_bias": {1, size},
	} {
		model.Add("model.layers.0."+name, shape, nil)
	}
	checkRehearsal(t, model.Write(), true)
}
