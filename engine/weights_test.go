package engine_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/kernels"
)

// poison puts a value into the last row of a matrix or of each expert, and into every row of the embedding,
// since rows and experts that no token uses are never read. In Q8_0 it becomes a block's scale.
func poison(model *modeltest.Model, name string, value float64) {
	tensor := model.Tensor(name)
	parts := 1
	if len(tensor.Shape) == 3 || name == "token_embd.weight" {
		parts = tensor.Shape[0]
	}
	if tensor.Type == "Q8_0" {
		high := map[string]byte{"NaN": 0x7e, "+Inf": 0x7c, "-Inf": 0xfc}[fmt.Sprint(value)]
		for part := range parts {
			copy(tensor.Data[(part+1)*len(tensor.Data)/parts-34:], []byte{0, high})
		}
		return
	}
	values := model.Values(name)
	for part := range parts {
		values[(part+1)*len(values)/parts-3] = float32(value)
	}
	model.SetValues(name, values)
}

func TestNaNAndInfinityAreTraced(t *testing.T) {
	const mixer, feedForward = "layer 1, before its feed-forward block", "the feed-forward block of layer 1"
	for _, format := range []string{"BF16", "Q8_0"} {
		model := modeltest.GGUF(t, "qwen3_moe")
		model.EncodeMatrices(format)
		sound := model.Write()
		for stem, place := range map[string]string{
			"token_embd": "the embedding", "output_norm": "the final norm", "output": "the output head",
			"blk.1.attn_norm": mixer, "blk.1.attn_q": mixer, "blk.1.attn_k": mixer, "blk.1.attn_v": mixer,
			"blk.1.attn_output": mixer, "blk.1.attn_q_norm": mixer, "blk.1.attn_k_norm": mixer,
			"blk.1.ffn_norm": "layer 1", "blk.1.ffn_gate_inp": feedForward,
			"blk.1.ffn_gate_exps": feedForward, "blk.1.ffn_up_exps": feedForward, "blk.1.ffn_down_exps": feedForward,
		} {
			name := stem + ".weight"
			original := slices.Clone(model.Tensor(name).Data)
			phrases := []string{place, "first at token", "of sequence 0", "tensor " + name}
			for _, value := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
				poison(model, name, value)
				damaged := model.Write()
				copy(model.Tensor(name).Data, original)
				t.Run(fmt.Sprint(format, " ", stem, " ", value), func(t *testing.T) {
					// The damaged model is the coder under one precision, and the ref under the other.
					for _, precision := range []string{task.Fast, task.Exact} {
						settings := evalstest.Brief(t, sound, damaged)
						settings.Precision, settings.Context = precision, 12
						if (precision == task.Exact) == (value > 0) {
							settings.Ref, settings.Coders[0] = damaged, sound
						}
						evalstest.Refused(t, settings, append(phrases, damaged+": NaN or infinity")...)
					}
				})
			}
		}
	}
}

func TestNaNIsTracedUnderEveryTier(t *testing.T) {
	names := []string{"blk.2.attn_k.weight", "blk.2.attn_v.weight", "blk.2.ffn_gate.weight", "output.weight"}
	for _, name := range names {
		for _, value := range []float64{math.NaN(), math.Inf(-1)} {
			for _, format := range []string{"BF16", "Q8_0"} {
				model := modeltest.GGUF(t, "qwen2")
				model.EncodeMatrices(format)
				poison(model, name, value)
				settings := evalstest.Brief(t, modeltest.Oracle(t, "qwen2", "ref"), model.Write())
				settings.Precision, settings.Context = task.Fast, 12
				kernels.Each(func(tier kernels.Tier) {
					t.Run(fmt.Sprint(tier, " ", format, " ", name, " ", value), func(t *testing.T) {
						evalstest.Refused(t, settings, name)
					})
				})
			}
		}
	}
}

func TestClippingHidesNoInfinity(t *testing.T) {
	model := modeltest.GGUF(t, "olmoe")
	model.Metadata["olmoe.attention.clamp_kqv"] = float32(2)
	sound := model.Write()
	poison(model, "blk.1.attn_v.weight", math.Inf(1))
	evalstest.Refused(t, evalstest.Brief(t, sound, model.Write()), "tensor blk.1.attn_v.weight")
}

func TestNaNNamesItsFirstToken(t *testing.T) {
	model := modeltest.Folder(t, "qwen2")
	const name, turnEnd = "model.embed_tokens.weight", 2
	values := model.Values(name)
	values[turnEnd*hidden] = float32(math.NaN())
	model.SetValues(name, values)
	settings := evalstest.Settings(t, modeltest.Oracle(t, "qwen2", "ref"), model.Write())
	settings.Data = evalstest.Rows(t, "1234", "123<|im_end|>45<|im_end|>")
	evalstest.Refused(t, settings, "first at token 3 of sequence 1", "2 of 11 tokens")
}

// 32 activations of 3,000 sum to more than a half-precision number holds.
func TestLargeActivationsStayFinite(t *testing.T) {
	model := modeltest.GGUF(t, "qwen2")
	model.SetValues("token_embd.weight", slices.Repeat([]float32{1}, 512*hidden))
	model.SetValues("blk.0.attn_norm.weight", slices.Repeat([]float32{3000}, hidden))
	settings := evalstest.Brief(t, model.Write(), "quant:Q8_0")
	settings.Precision = task.Fast
	kernels.Each(func(kernels.Tier) { evalstest.Close(t, evalstest.KLD(t, settings), 0.01) })
}

// activationNoise bounds the KLD that 8-bit activations cause. Q8_0 weights, as finely rounded, cost the dense
// oracles about 0.001.
const activationNoise = 0.003

// useAllExperts leaves the routers no choice that rounding could tip.
func useAllExperts(model *modeltest.Model) {
	if key := fmt.Sprint(model.Metadata["general.architecture"], ".expert_used_count"); model.Metadata[key] != nil {
		model.Metadata[key] = uint32(8)
	}
}

// decoded stores every tensor as F32, which changes no weight.
func decoded(model *modeltest.Model) string {
	model.EncodeMatrices("F32")
	return model.Write()
}

func TestMixedTensorTypes(t *testing.T) {
	types := []string{"Q8_0", "F16", "Q5_0", "Q4_0", "BF16", "MXFP4", "F32"}
	for _, architecture := range []string{"qwen2", "granitemoe"} {
		for shift := range 3 {
			model := modeltest.GGUF(t, architecture)
			useAllExperts(model)
			// Neighbours in the file differ, and so do gate and up, and the queries, keys and values.
			for index, tensor := range model.Tensors {
				if len(tensor.Shape) > 1 {
					model.Encode(tensor.Name, types[(index+shift)%len(types)])
				}
			}
			mixed := model.Write()
			settings := evalstest.Settings(t, decoded(model), mixed)
			evalstest.Close(t, evalstest.KLD(t, settings), 1e-10)
			settings.Precision = task.Fast
			folder := evalstest.KLD(t, settings)
			evalstest.Close(t, folder, activationNoise)
			if folder.Document.KLD.MeanKLD < 1e-7 {
				t.Errorf("%s: fast did not round the activations", architecture)
			}
		}
	}
}

func TestNVFP4Scales(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	packed, plain := modeltest.GGUF(t, "mixtral"), modeltest.GGUF(t, "mixtral")
	useAllExperts(packed)
	useAllExperts(plain)
	for name, scale := range map[string]string{
		"blk.0.attn_q.weight": "blk.0.attn_q.scale", "blk.1.attn_v.weight": "blk.1.attn_v.weight.scale",
		"blk.0.ffn_gate_exps.weight": "blk.0.ffn_gate_exps.scale",
		"blk.2.ffn_up_exps.weight":   "blk.2.ffn_up_exps.scale",
	} {
		// Every block has four E4M3 scales of 1.0, and random E2M1 codes.
		tensor, values := packed.Tensor(name), packed.Values(name)
		tensor.Type, tensor.Data = "NVFP4", nil
		factors := []float32{1.0 / 24}
		if strings.Contains(name, "gate_exps") {
			factors = []float32{0.01, 0.02, 0.03, 0.04, 0.05, 0.06, 0.07, 0.08}
		}
		for start := 0; start < len(values); start += 16 {
			if start%64 == 0 {
				tensor.Data = append(tensor.Data, 0x38, 0x38, 0x38, 0x38)
			}
			for index := range 8 {
				codes := byte(random.UintN(256))
				tensor.Data = append(tensor.Data, codes)
				for offset, code := range map[int]byte{0: codes & 15, 8: codes >> 4} {
					magnitude := []float32{0, 0.5, 1, 1.5, 2, 3, 4, 6}[code&7] * factors[start*len(factors)/len(values)]
					values[start+index+offset] = magnitude * float32(1-2*int(code>>3))
				}
			}
		}
		packed.Add(scale, []int{len(factors)}, factors)
		plain.Tensor(name).Type = "F32"
		plain.SetValues(name, values)
	}
	packed.Add("blk.0.attn_q.input_scale", []int{1}, []float32{9})
	settings := evalstest.Settings(t, plain.Write(), packed.Write())
	evalstest.Close(t, evalstest.KLD(t, settings), 1e-10)
	settings.Precision = task.Fast
	evalstest.Close(t, evalstest.KLD(t, settings), activationNoise)

	packed.Pick("blk.0.ffn_gate_exps.scale", []int{0, 1, 2})
	evalstest.Refused(t, evalstest.Brief(t, packed.Write(), "quant:Q8_0"), "blk.0.ffn_gate_exps.scale",
		"one for each expert")
}

func TestQuantViewEqualsTheFileThatItStandsFor(t *testing.T) {
	for view, chosen := range map[string]string{
		"quant:Q5_0": "blk.", "QUANT:mxfp4, experts": "_exps", "quant:Q8_0+quant:Q4_0": "blk.",
	} {
		model := modeltest.GGUF(t, "granitemoe")
		for step := range strings.SplitSeq(view, "+") {
			format, _, _ := strings.Cut(strings.ToUpper(step)[len("quant:"):], ",")
			for _, tensor := range model.Tensors {
				if strings.Contains(tensor.Name, chosen) && len(tensor.Shape) > 1 &&
					!strings.Contains(tensor.Name, "gate_inp") {
					model.Encode(tensor.Name, format)
				}
			}
		}
		settings := evalstest.Brief(t, modeltest.Oracle(t, "granitemoe", "ref.gguf"), view, model.Write())
		for _, precision := range []string{task.Fast, task.Exact} {
			settings.Precision = precision
			folders := evalstest.All(t, settings)
			evalstest.Identical(t, view, folders[0], folders[1])
			if got, want := folders[0].Document.ModelBytes, folders[1].Document.ModelBytes; got != want {
				t.Errorf("%s takes %d bytes, and its file %d", view, got, want)
			}
		}
	}
}

func TestQuantViewFaults(t *testing.T) {
	dense, mixture := modeltest.Oracle(t, "llama", "ref"), modeltest.Oracle(t, "mixtral", "ref")
	for view, phrase := range map[string]string{
		"quant:IQ2_XS": "llama-quantize", "quant:": "Q4_0", "quant:Q4_0,heads": "experts",
		"quant:Q4_0,experts": "no routed experts",
		"quant:Q4_0+":        "no view", "prune:4": "dense model",
	} {
		evalstest.Refused(t, evalstest.Brief(t, dense, view), view, phrase)
	}
	evalstest.Refused(t, evalstest.Brief(t, "quant:Q4_0", dense), "only be a --coder")

	// Each of the 32 experts has a down matrix with rows of 32, where Q2_0's block is 64.
	evalstest.Warned(t, briefKLD(t, mixture, "quant:Q2_0,experts"), "32 of 96 matrices are left")

	narrow := modeltest.Folder(t, "llama")
	narrow.Config["hidden_size"], narrow.Config["intermediate_size"], narrow.Config["head_dim"] = 32, 32, 8
	for _, tensor := range narrow.Tensors {
		size := 2
		for index, extent := range tensor.Shape {
			tensor.Shape[index] = map[int]int{32: 16, 64: 32, 128: 32, 512: 512}[extent]
			size *= tensor.Shape[index]
		}
		tensor.Data = tensor.Data[:size]
	}
	evalstest.Refused(t, evalstest.Brief(t, narrow.Write(), "quant:Q2_0"), "no matrix can be rounded", "64")
}
