package engine_test

import (
	"encoding/json"
	"maps"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
)

// reconfigurable writes an oracle's ref once. It returns a function that lays JSON members over the text
// model's own settings, merging objects, and gives the folder.
func reconfigurable(t *testing.T, architecture string) func(members string) string {
	path := modeltest.Folder(t, architecture).Write()
	file := filepath.Join(path, "config.json")
	original := evalstest.Read(t, file)
	return func(members string) string {
		var config, overlay map[string]any
		evalstest.Must(t, json.Unmarshal(original, &config))
		evalstest.Must(t, json.Unmarshal([]byte("{"+members+"}"), &overlay))
		text, wrapped := config["text_config"].(map[string]any)
		if !wrapped {
			text = config
		}
		for key, value := range overlay {
			object, both := text[key].(map[string]any)
			if changes, ok := value.(map[string]any); both && ok {
				maps.Copy(object, changes)
			} else {
				text[key] = value
			}
		}
		content, err := json.Marshal(config)
		evalstest.Must(t, err)
		evalstest.Must(t, os.WriteFile(file, content, 0o644))
		return path
	}
}

// Published checkpoints have these keys, and the oracles lack them or spell them otherwise.
func TestPublishedSettings(t *testing.T) {
	const multimodalRope = `"rope_parameters": {"mrope_interleaved": true, "mrope_section": [2, 1, 1]},
			"layer_types": null, "full_attention_interval": 4,
		"mamba_ssm_dtype": "float32", "mtp_num_hidden_layers": 1, "mtp_use_dedicated_embeddings": false`
	for _, c := range []struct{ model, architecture, members string }{
		{"Kimi K2", "deepseek_v3", `"model_type": "kimi_k2", "rope_parameters": null, "rope_interleave": null,
			"rope_theta": 10000,
			"rope_scaling": {"type": "yarn", "factor": 16, "mscale": 1.0, "mscale_all_dim": 1.0,
			"original_max_position_embeddings": 256},
			"ep_size": 1, "moe_layer_freq": 1, "topk_method": "noaux_tc", "seq_aux": true,
			"aux_loss_alpha": 0.001, "top_k": 50`},
		{"GLM-4.7-Flash", "deepseek_v3", `"model_type": "glm4_moe_lite", "partial_rotary_factor": 1.0,
			"scoring_func": null, "rope_scaling": null, "eos_token_id": [2, 3]`},
		{"GLM-4.5 to 4.7", "glm4_moe",
			`"rope_parameters": null, "rope_scaling": null, "rope_theta": 10000, "num_nextn_predict_layers": 1`},
		{"MiniMax M2", "minimax_m2", `"rope_parameters": null, "partial_rotary_factor": null,
			"rope_theta": 5000000, "use_qk_norm": true, "qk_norm_type": "per_layer", "use_routing_bias": true,
			"use_mtp": true, "mtp_transformer_layers": 1, "num_mtp_modules": 3, "shared_intermediate_size": 0,
			"attn_type_list": [1, 1, 1, 1]`},
		{"gpt-oss", "gpt_oss", `"rope_parameters": null, "rope_theta": 150000, "experts_per_token": 3,
			"initial_context_length": 4096, "swiglu_limit": 7.0,
			"rope_scaling": {"rope_type": "yarn", "factor": 32,
			"original_max_position_embeddings": 4096, "truncate": false}`},
		{"Qwen3-Next", "qwen3_next", `"rope_parameters": null, "rope_theta": 10000, "layer_types": null,
			"full_attention_interval": 4, "use_sliding_window": false`},
		{"Qwen3.5 and 3.6", "qwen3_5_moe_text",
			multimodalRope + `, "attn_output_gate": true, "mlp_only_layers": [], "intermediate_size": null`},
		{"Qwen3.6, dense", "qwen3_5_text", multimodalRope + `, "output_gate_type": "swish"`},
		{"Qwen3.8-Flash-Next", "qwen4_exp_text", multimodalRope + `, "seed": null, "norm_topk_prob": null,
			"partial_rotary_factor": 0.25, "mtp": {"hybrid": true, "num_hidden_layers": 1},
			"layer_types": ["linear_attention", "linear_attention", "linear_attention", "full_attention"]`},
		{"Kimi Linear", "kimi_linear", `"layer_types": null, "mlp_layer_types": null, "linear_num_heads": null,
			"linear_head_dim": null, "head_dim": 72,
			"rope_scaling": null, "rope_theta": 10000.0, "use_grouped_topk": true, "moe_layer_freq": 1`},
		{"Kimi K3, saved again by transformers 5", "kimi_k3",
			`"rope_parameters": {"rope_type": "default", "rope_theta": 10000.0}`},
		{"Qwen2.5", "qwen2",
			`"layer_types": null, "sliding_window": 8, "use_sliding_window": false, "max_window_layers": 2`},
	} {
		t.Run(c.model, func(t *testing.T) {
			path := reconfigurable(t, c.architecture)(c.members)
			if warnings := inspect(t, path).Warnings; len(warnings) > 0 {
				t.Errorf("got the warnings %q", warnings)
			}
			allZero(t, modeltest.Oracle(t, c.architecture, "ref"), path)
		})
	}
}

func TestFamilySettingsThatAreNotImplemented(t *testing.T) {
	for architecture, cases := range map[string][]string{
		"kimi_k31": {
			`"dsa_config": {"index_topk_freq": 2}`, `"dsa_config": {"index_rope_dim": 8}`,
			`"dsa_config": {"index_k_norm_type": "rmsnorm"}`,
			`"dsa_config": {"dsa_layers": [4]}`, `"dsa_config": {"keep_first": 4}`, `"mla_use_nope": false`,
			`"rope_scaling": {"type": "yarn"}`, `"linear_attn_config": {"gate_lower_bound": 0}`,
			`"moe_router_activation_func": "softmax"`,
		},
		"deepseek_v3": {
			`"index_topk": 16`, `"dsa_config": {"index_topk": 16}`, `"use_nsa": true`, `"sliding_window": 16`,
			`"topk_method": "greedy"`,
			`"scoring_func": "softmax"`, `"partial_rotary_factor": 0.5`,
			`"rope_parameters": {"llama_4_scaling_beta": 0.1}`,
		},
		"qwen4_exp_text": {`"indexer_kv_heads": 2`, `"indexer_rope_theta": 100`, `"output_gate_type": "tanh"`},
		"qwen3_5_moe_text": {`"indexer_budget": 32`, `"attn_output_gate": false`, `"moba_config": {"blocks": 4}`,
			`"rope_parameters": {"rope_type": "longrope"}`},
		"qwen2":      {`"dual_chunk_attention_config": {"chunk_size": 16}`, `"use_dynamic_ntk": true`},
		"minimax_m2": {`"sparse_attention_config": {"block": 16}`, `"attn_type_list": [1, 0, 1, 1]`, `"rotary_dim": 8`},
		"glm4_moe":   {`"rope_interleave": true`, `"nope_layer_interval": 4`},
		"gpt_oss":    {`"attention_chunk_size": 16`},
	} {
		configure := reconfigurable(t, architecture)
		for _, members := range cases {
			t.Run(architecture+" "+members, func(t *testing.T) {
				key, _, _ := strings.Cut(members[1:], `"`)
				if strings.Contains(members, "longrope") {
					key = "longrope"
				}
				evalstest.Refused(t, evalstest.Brief(t, configure(members), "quant:Q8_0"), key, "not implemented")
			})
		}
	}
}

func TestAbsurdFamilySettings(t *testing.T) {
	const delta = `linear_conv_kernel_dim linear_key_head_dim linear_value_head_dim linear_num_key_heads
		linear_num_value_heads `
	for architecture, keys := range map[string]string{
		"qwen3_next": delta + "shared_expert_intermediate_size head_dim rotary_dim",
		"qwen4_exp_text": `hc_count hc_lowrank indexer_n_heads indexer_head_dim indexer_compress_ratio ngram_size
			heads_per_ngram ple_embed_dim ple_conv_kernel_size hidden_size`,
		"deepseek_v3": `q_lora_rank kv_lora_rank qk_nope_head_dim qk_rope_head_dim v_head_dim n_shared_experts
			num_attention_heads first_k_dense_replace`,
		"gpt_oss": "intermediate_size num_hidden_layers hidden_size",
		"kimi_k31": `linear_attn_config.num_heads linear_attn_config.head_dim linear_attn_config.short_conv_kernel_size
			num_hidden_layers dsa_config.index_num_heads dsa_config.index_head_dim routed_expert_hidden_size
			moe_intermediate_size`,
	} {
		configure := reconfigurable(t, architecture)
		for key := range strings.FieldsSeq(keys) {
			for _, value := range []string{"0", "-1", "2.5", "1073741824", "2147483647", "1e300", `"many"`} {
				members := `"` + key + `": ` + value
				if strings.Contains(key, ".") {
					members = strings.Replace(members, ".", `": {"`, 1) + "}"
				}
				if err := refusal(t, configure(members)); err == nil || strings.Count(err.Error(), "\n") > 1 {
					t.Errorf("%s with %s gave %v", architecture, members, err)
				}
			}
		}
	}

	// No tensor bounds these, and their largest values mean "all".
	for architecture, members := range map[string]string{
		"kimi_k31":       `"attn_res_block_size": 2147483647, "dsa_config": {"index_topk": 2147483647}`,
		"qwen4_exp_text": `"indexer_budget": 2147483647`,
		"gpt_oss":        `"sliding_window": 2147483647`,
	} {
		path := reconfigurable(t, architecture)(members)
		allZero(t, path, path)
	}
}

func TestAbsurdFamilyMetadata(t *testing.T) {
	absurd := []any{uint32(0), uint32(math.MaxInt32), []int64{}, []int64{math.MaxInt64, math.MaxInt64, 0, 0, 1}}
	for prefix, c := range map[string]struct {
		model *modeltest.Model
		keys  string
	}{
		"qwen4exp.": {convertQwen(t, "qwen4_exp_text", true), `ssm.inner_size ssm.time_step_rank hyper_connection.count
			attention.compress_ratios ple.layers
			ple.ngram_size ple.head_offsets ple.head_vocab_sizes
			ple.layer_multipliers embedding_length_per_layer_input`},
		"kimi-linear.": {modeltest.GGUF(t, "kimi_linear"),
			"attention.head_count_kv attention.key_length_mla rope.dimension_count kda.head_dim"},
	} {
		for key := range strings.FieldsSeq(c.keys) {
			original := c.model.Metadata[prefix+key]
			for _, value := range absurd {
				c.model.Metadata[prefix+key] = value
				if err := refusal(t, c.model.Write()); err == nil || strings.Count(err.Error(), "\n") > 1 {
					t.Errorf("%s = %v gave %v", key, value, err)
				}
			}
			c.model.Metadata[prefix+key] = original
		}
	}
}
