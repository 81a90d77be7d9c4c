package engine_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
)

// These tests give the oracles' GGUF files the keys and layouts that Ollama's converter, and later releases of
// llama.cpp's, write for the same models.

// setKeys sets keys of a GGUF file's own architecture. A nil removes one.
func setKeys(model *modeltest.Model, keys map[string]any) {
	for key, value := range keys {
		key = fmt.Sprint(model.Metadata["general.architecture"], ".", key)
		model.Metadata[key] = value
		if value == nil {
			delete(model.Metadata, key)
		}
	}
}

func renameArchitecture(model *modeltest.Model, name string) {
	old := fmt.Sprint(model.Metadata["general.architecture"], ".")
	for key, value := range maps.Clone(model.Metadata) {
		if own, ok := strings.CutPrefix(key, old); ok {
			delete(model.Metadata, key)
			model.Metadata[name+"."+own] = value
		}
	}
	model.Metadata["general.architecture"] = name
}

// unchanged checks that a model scores as its oracle's own GGUF file does, with nothing to warn of.
func unchanged(t *testing.T, architecture string, model *modeltest.Model) {
	t.Helper()
	path := model.Write()
	allZero(t, modeltest.Oracle(t, architecture, "ref.gguf"), path)
	if warnings := inspect(t, path).Warnings; len(warnings) > 0 {
		t.Errorf("got the warnings %q", warnings)
	}
}

func TestOllamasKeys(t *testing.T) {
	qwen35 := map[string]any{
		"mrope_sections": []int32{2, 1, 1}, "rope.mrope_section": []int32{2, 1, 1}, "rope.mrope_interleaved": true,
		"ssm.v_head_reordered": true, "attention.head_count_kv": []uint32{0, 0, 0, 2}, "full_attention_interval": nil,
		"vision.block_count": uint32(27), "vision.attention.head_count": uint32(16),
		"vision.image_mean": []float32{0.5, 0.5, 0.5}, "image_token_id": uint32(9), "vision_start_token_id": uint32(8),
	}
	qwen35MoE := maps.Clone(qwen35)
	maps.Copy(qwen35MoE, map[string]any{"norm_top_k_prob": true, "feed_forward_length": uint32(0)})
	for _, c := range []struct {
		architecture, name string
		keys               map[string]any
	}{
		{"qwen3_5_text", "qwen35", qwen35},
		{"qwen3_5_moe_text", "qwen35moe", qwen35MoE},
		{"qwen3_next", "qwen3next", map[string]any{
			"attention.head_count_kv": []uint32{0, 0, 0, 2}, "norm_top_k_prob": true,
		}},
		// Qwen3-Next's value heads stay grouped, under a name whose other files have them tiled.
		{"qwen3_next", "qwen35moe", nil},
		{"qwen3_moe", "qwen3moe", map[string]any{"norm_top_k_prob": true, "expert_feed_forward_length": nil}},
		{"qwen2", "qwen2", map[string]any{"rope.mrope_section": []int32{2, 3, 3}}},
		{"llama", "llama", map[string]any{
			"attention.head_dim": uint32(16), "attention.layer_norm_epsilon": float32(1e-3),
		}},
		{"deepseek_v3", "deepseek2", map[string]any{"expert_gating_func": uint32(0)}},
		{"deepseek_v3", "glm4moelite", map[string]any{
			"attention.head_count_kv": uint32(4),
			"attention.key_length":    uint32(48), "attention.value_length": uint32(32),
			"attention.key_length_mla": uint32(576), "attention.value_length_mla": uint32(512),
		}},
	} {
		t.Run(c.architecture+" as "+c.name, func(t *testing.T) {
			model := modeltest.GGUF(t, c.architecture)
			renameArchitecture(model, c.name)
			setKeys(model, c.keys)
			unchanged(t, c.architecture, model)
		})
	}
}

func TestOllamasKeysThatChangeTheModel(t *testing.T) {
	// With no reordering, the file is the folder's tensors under other names.
	grouped := convertQwen(t, "qwen3_5_moe_text", false)
	for _, name := range grouped.Names() {
		values := grouped.Values(name)
		row := len(values) / grouped.Tensor(name).Shape[0]
		switch kind := strings.Split(name, "."); kind[min(2, len(kind)-1)] {
		case "attn_qkv", "ssm_conv1d":
			tile(values[128*row:], 32*row)
		case "attn_gate", "ssm_alpha", "ssm_beta", "ssm_a", "ssm_dt":
			tile(values, len(values)/4)
		case "ssm_out":
			tile(values, 32)
		}
		grouped.SetValues(name, values)
	}
	setKeys(grouped, map[string]any{"ssm.v_head_reordered": false})
	ref := modeltest.Oracle(t, "qwen3_5_moe_text", "ref")
	evalstest.Close(t, briefKLD(t, ref, grouped.Write()), evalstest.TwinKLD)

	unnormalised := modeltest.GGUF(t, "qwen3_moe")
	setKeys(unnormalised, map[string]any{"norm_top_k_prob": false})
	settings := evalstest.Brief(t, configured(t, "qwen3_moe", `"norm_topk_prob": false`), unnormalised.Write())
	evalstest.Close(t, evalstest.KLD(t, settings), evalstest.TwinKLD)

	uneven := modeltest.GGUF(t, "qwen3_5_text")
	setKeys(uneven, map[string]any{"attention.head_count_kv": []uint32{0, 1, 0, 2}})
	evalstest.Refused(t, evalstest.Brief(t, uneven.Write(), "quant:Q8_0"), "qwen35.attention.head_count_kv")
}

// joinAttention stores each layer's queries, keys and values as one tensor, as --fuse-qkv does.
func joinAttention(model *modeltest.Model) (joined int) {
	for layer := range 4 {
		for _, ending := range []string{"weight", "bias"} {
			name := func(stem string) string { return fmt.Sprintf("blk.%d.attn_%s.%s", layer, stem, ending) }
			if !model.Has(name("k")) {
				continue
			}
			values := slices.Concat(model.Values(name("q")), model.Values(name("k")), model.Values(name("v")))
			shape := []int{len(values)}
			if ending == "weight" {
				columns := model.Tensor(name("k")).Shape[1]
				shape = []int{len(values) / columns, columns}
			}
			model.Delete(name("q"), name("k"), name("v"))
			model.Add(name("qkv"), shape, values)
			joined++
		}
	}
	return joined
}

func TestJoinedAttention(t *testing.T) {
	// Reordered rows, biases, gated queries, linear attention, shorter values, and heads that vary by layer.
	for _, architecture := range []string{"llama", "qwen2", "qwen3_5_text", "kimi_linear", "mimo_v2_flash", "step3p5"} {
		t.Run(architecture, func(t *testing.T) {
			model := modeltest.GGUF(t, architecture)
			if joinAttention(model) == 0 {
				t.Fatal("nothing was joined")
			}
			unchanged(t, architecture, model)
		})
	}
}

func TestOllamasGPTOSS(t *testing.T) {
	model := modeltest.GGUF(t, "gpt_oss")
	renameArchitecture(model, "gptoss")
	setKeys(model, map[string]any{
		"rope.scaling.type": nil, "rope.scaling.yarn_beta_fast": nil, "rope.scaling.yarn_beta_slow": nil,
		"expert_feed_forward_length": nil,
	})
	names := strings.NewReplacer(
		"attn_output", "attn_out", "attn_sinks.weight", "attn_sinks", "post_attention_norm", "ffn_norm")
	for _, tensor := range model.Tensors {
		tensor.Name = names.Replace(tensor.Name)
	}
	unchanged(t, "gpt_oss", model)

	// Its first files also have the publisher's joined matrices, in which gate and up rows alternate.
	joinAttention(model)
	for layer := range 4 {
		for ending, shape := range map[string][]int{"weight": {8, 64, 64}, "bias": {8, 64}} {
			name := func(stem string) string { return fmt.Sprintf("blk.%d.ffn_%s_exps.%s", layer, stem, ending) }
			gate, up := model.Values(name("gate")), model.Values(name("up"))
			var both []float32
			for start, row := 0, len(gate)/(8*32); start < len(gate); start += row {
				both = append(append(both, gate[start:][:row]...), up[start:][:row]...)
			}
			model.Delete(name("gate"), name("up"))
			model.Add(name("gate_up"), shape, both)
		}
	}
	unchanged(t, "gpt_oss", model)
}

// DeepSeek-R1-0528-Qwen3-8B has attn_factor, which transformers ignores. llama.cpp's converter stores it under a
// key that llama.cpp ignores in turn.
func TestYaRNKeysThatNoEngineReads(t *testing.T) {
	const yarn = `"rope_parameters": {"rope_type": "yarn", "factor": 4, "original_max_position_embeddings": 1024, ` +
		`"rope_theta": 10000`
	model := modeltest.GGUF(t, "qwen3")
	setKeys(model, map[string]any{
		"rope.scaling.type": "yarn", "rope.scaling.factor": float32(4),
		"rope.scaling.original_context_length": uint32(1024),
		"rope.scaling.yarn_attn_factor":        float32(0.878), "rope.scaling.yarn_ext_factor": float32(1),
	})
	folder := configured(t, "qwen3", yarn+`, "attn_factor": 0.878, "extrapolation_factor": 1}`)
	for _, result := range briefAll(t, configured(t, "qwen3", yarn+"}"), folder, model.Write()) {
		evalstest.Close(t, result, evalstest.TwinKLD)
	}
}

func TestSmolLM3sPatternOfRotatedLayers(t *testing.T) {
	folder, model := modeltest.Folder(t, "llama"), modeltest.GGUF(t, "llama")
	maps.Copy(folder.Config, map[string]any{
		"model_type": "smollm3", "no_rope_layers": []int{1, 0, 1, 1}, "rope_parameters": nil, "rope_theta": 2e6,
	})
	model.Delete("rope_freqs.weight")
	renameArchitecture(model, "smollm3")
	setKeys(model, map[string]any{
		"rope.freq_base": float32(2e6), "attention.rope_pattern": []bool{true, false, true, true},
	})
	evalstest.Close(t, briefKLD(t, folder.Write(), model.Write()), evalstest.TwinKLD)
}

func TestLaterNameForSparseAttention(t *testing.T) {
	types := `"layer_types": ["linear_attention", "linear_attention", "linear_attention", "indexed_attention"]`
	allZero(t, modeltest.Oracle(t, "qwen4_exp_text", "ref"), configured(t, "qwen4_exp_text", types))
}

func TestTransformedGGUFWeightsAreRefused(t *testing.T) {
	model := modeltest.GGUF(t, "qwen3")
	model.Metadata["prism.hadamard.version"] = uint32(1)
	evalstest.Refused(t, evalstest.Brief(t, model.Write(), "quant:Q8_0"), "Hadamard")
}

func TestZeroBiases(t *testing.T) {
	integers := slices.DeleteFunc(packings(), func(c packing) bool {
		return !strings.HasPrefix(c.format, "GPTQ") && c.format != "AWQ4" && c.format != "INT4"
	})
	eachPacked(t, integers, func(t *testing.T, _ string, model, twin *modeltest.Model) {
		without, last := model.Write(), ""
		for _, tensor := range twin.Tensors {
			stem, isMatrix := strings.CutSuffix(tensor.Name, "_proj.weight")
			if name := stem + "_proj.bias"; isMatrix && !model.Has(name) {
				model.Add(name, tensor.Shape[:1], nil)
				model.Encode(name, "F16")
				last = name
			}
		}
		values := model.Values(last)
		values[0] = float32(math.Copysign(0, -1))
		model.SetValues(last, values)
		skips(t, model.Write(), "zero biases")
		allZero(t, without, model.Write())

		for _, value := range []float64{1e-7, math.NaN()} {
			values[len(values)-1] = float32(value)
			model.SetValues(last, values)
			evalstest.Refused(t, evalstest.Brief(t, without, model.Write()), last, "not all zero")
		}
	})

	// A bias with no weights shows that the checkpoint is of another model.
	model := modeltest.Folder(t, "llama")
	model.Add("model.layers.0.mlp.other_proj.bias", []int{64}, nil)
	evalstest.Refused(t, evalstest.Brief(t, model.Write(), "quant:Q8_0"), "other_proj.bias", "left over")
}
