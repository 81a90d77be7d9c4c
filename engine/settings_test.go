package engine_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
)

// configured writes an oracle's ref with some JSON members laid over its config.json.
func configured(t *testing.T, architecture, members string) string {
	model := modeltest.Folder(t, architecture)
	var overlay map[string]any
	evalstest.Must(t, json.Unmarshal([]byte("{"+members+"}"), &overlay))
	maps.Copy(model.Config, overlay)
	return model.Write()
}

func TestAbsurdSettings(t *testing.T) {
	never := []any{-1, 1e300, "many", true, []int{1, 2}, map[string]int{"a": 1}}
	sizes := append([]any{0, 2.5, math.MaxInt32, math.MaxInt32 - 1, 1 << 40}, never...)
	scales := append([]any{0, 1e-300}, never...)
	for _, c := range []struct {
		architecture, keys string
		values             []any
	}{
		{"qwen3_moe", "hidden_size num_hidden_layers num_attention_heads num_key_value_heads head_dim vocab_size",
			sizes},
		{"qwen3_moe", "moe_intermediate_size num_experts_per_tok decoder_sparse_step", sizes},
		{"qwen3_moe", "num_local_experts max_position_embeddings sliding_window", never},
		{"qwen3_moe", "norm_topk_prob tie_word_embeddings attention_bias hidden_act rope_parameters mlp_only_layers",
			[]any{1, "yes"}},
		{"qwen2", "intermediate_size num_hidden_layers num_attention_heads", sizes},
		{"granitemoe", "rms_norm_eps rope_theta attention_multiplier embedding_multiplier residual_multiplier " +
			"logits_scaling", scales},
		{"olmoe", "clip_qkv", scales},
	} {
		model := modeltest.Folder(t, c.architecture)
		original := model.Config
		for key := range strings.FieldsSeq(c.keys) {
			for _, value := range c.values {
				model.Config = maps.Clone(original)
				model.Config[key] = value
				if err := refusal(t, model.Write()); err == nil || strings.Count(err.Error(), "\n") > 1 {
					t.Errorf("%s with %s = %v gave %v", c.architecture, key, value, err)
				}
			}
		}
	}
}

func TestAbsurdMetadata(t *testing.T) {
	model := modeltest.GGUF(t, "granitemoe")
	original := model.Metadata
	const keys = `block_count embedding_length feed_forward_length attention.head_count attention.head_count_kv
		expert_used_count vocab_size rope.dimension_count rope.freq_base attention.layer_norm_rms_epsilon logit_scale
		rope.scaling.factor`
	absurd := []any{
		int32(-1), uint64(math.MaxUint64), float32(math.NaN()), float32(math.Inf(1)), "many", []int32{1, 2}, []int32{},
	}
	for key := range strings.FieldsSeq(keys) {
		for _, value := range absurd {
			model.Metadata = maps.Clone(original)
			model.Metadata["granitemoe."+key] = value
			if err := refusal(t, model.Write()); err == nil || !strings.Contains(err.Error(), "granitemoe."+key) {
				t.Errorf("%s = %#v gave %v", key, value, err)
			}
		}
	}
}

func TestSettingsThatWouldChangeTheMaths(t *testing.T) {
	for _, c := range []struct{ architecture, members, phrase string }{
		{"llama", `"hidden_act": "gelu"`, "hidden_act"},
		{"llama", `"attn_logit_softcapping": 50`, "attn_logit_softcapping"},
		{"llama", `"sliding_window": 16`, "sliding_window"},
		{"llama", `"is_causal": false`, "is_causal"},
		{"llama", `"use_rope": false`, "use_rope"},
		{"llama", `"scale_attn_weights": false`, "scale_attn_weights"},
		{"llama", `"partial_rotary_factor": 0.5`, "partial_rotary_factor"},
		{"llama", `"quantization_config": {"quant_method": "hqq"}`, "hqq"},
		{"llama", `"rope_parameters": {"rope_type": "dynamic", "factor": 2}`, "dynamic"},
		{"llama", `"rope_parameters": {"rope_type": "default", "mrope_section": [2, 3, 3]}`, "mrope_section"},
		{"llama", `"rope_scaling": {"rope_type": "linear", "factor": 2}`, "contradict"},
		{"llama", `"rope_parameters": {"rope_type": "linear"}`, "rope_parameters.factor is missing"},
		{"llama", `"rope_parameters": {"rope_type": "llama3"}`, "rope_parameters.factor is missing"},
		{"llama", `"rope_parameters": {"rope_type": "llama3", "factor": 8}, "max_position_embeddings": null`,
			"original_max_position_embeddings is missing"},
		{"llama", `"rope_parameters": {"rope_type": "yarn", "factor": 8}, "max_position_embeddings": null`,
			"original_max_position_embeddings is missing"},
		{"llama", `"rope_parameters": {"rope_type": "yarn", "original_max_position_embeddings": 64},
			"max_position_embeddings": null`, "factor is missing"},
		{"qwen2", `"layer_types": ["full_attention"]`, "layer_types"},
		{"qwen2", `"layer_types": ["full_attention", "full_attention", "linear_attention", "full_attention"]`,
			"layer_types"},
		{"qwen3", `"use_qk_norm": false`, "use_qk_norm"},
		{"qwen3_moe", `"scoring_func": "sigmoid"`, "scoring_func"},
		{"mixtral", `"norm_topk_prob": false`, "norm_topk_prob"},
		{"granitemoe", `"norm_topk_prob": false`, "norm_topk_prob"},
		// transformers gives these two families one window for all layers, whatever the list says.
		{"mixtral", `"sliding_window": 8,
			"layer_types": ["sliding_attention", "full_attention", "full_attention", "full_attention"]`, "layer_types"},
		{"qwen3_moe", `"use_sliding_window": true, "sliding_window": 8,
			"layer_types": ["full_attention", "full_attention", "full_attention", "full_attention"]`, "layer_types"},
	} {
		t.Run(c.members, func(t *testing.T) {
			evalstest.Refused(t, evalstest.Brief(t, configured(t, c.architecture, c.members), "quant:Q8_0"), c.phrase)
		})
	}

	model := modeltest.GGUF(t, "llama")
	model.Metadata["llama.final_logit_softcapping"] = float32(30)
	evalstest.Refused(t, evalstest.Brief(t, model.Write(), "quant:Q8_0"), "llama.final_logit_softcapping")
}

func TestSettingsThatChangeNothing(t *testing.T) {
	for architecture, members := range map[string]string{
		"llama": `"torch_dtype": "float16", "_name_or_path": "x", "rope_interleaved": false,
			"rope_scaling": null, "unsloth_fixed": true`,
		"qwen2":     `"sliding_window": 8, "use_mrope": false, "rope_parameters": null, "rope_theta": 10000.0`,
		"qwen3":     `"use_qk_norm": true, "rope_scaling": {}`,
		"qwen3_moe": `"use_qk_norm": true, "qkv_bias": false, "shared_expert_intermediate_size": 0, "num_experts": 8`,
		"mixtral":   `"norm_topk_prob": true, "router_jitter_noise": 0.01`,
	} {
		t.Run(architecture, func(t *testing.T) {
			path := configured(t, architecture, members)
			if warnings := inspect(t, path).Warnings; len(warnings) > 0 {
				t.Errorf("got the warnings %q", warnings)
			}
			allZero(t, modeltest.Oracle(t, architecture, "ref"), path)
		})
	}
	folder := briefKLD(t, modeltest.Oracle(t, "llama", "ref"), configured(t, "llama", `"favourite_colour": "green"`))
	evalstest.Zero(t, folder)
	evalstest.Warned(t, folder, "unknown settings", "favourite_colour")
}

func TestFingerprintFollowsWeightsAndSettings(t *testing.T) {
	changed := modeltest.Folder(t, "llama")
	changed.Tensor("model.norm.weight").Data[0] ^= 0x40
	ref := modeltest.Oracle(t, "llama", "ref")
	folders := briefAll(t, ref, ref, changed.Write(), configured(t, "llama", `"rms_norm_eps": 1e-3`), "quant:Q8_0",
		"quant:Q4_0")
	seen := map[string]bool{}
	for index, folder := range folders {
		prints := folder.Run.Fingerprints
		if seen[prints.Coder] || (prints.Coder == prints.Ref) != (index == 0) ||
			(folder.Document.KLD.MeanKLD > 0) != (index > 0) {
			t.Errorf("coder %d: %s, KLD %v", index, fmt.Sprint(prints), folder.Document.KLD.MeanKLD)
		}
		seen[prints.Coder] = true
	}
}
