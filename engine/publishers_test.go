package engine_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
)

// transformers saves the oracles in its own words. These are the same models in their publishers'.
func TestPublishersWords(t *testing.T) {
	const stepRope = `"rope_parameters": null, "rope_theta": [5e6, 1e4, 5e6, 1e4, 1e4], "use_rope_layers": [],
		"partial_rotary_factors": [0.5, 1, 0.5, 1, 1], "yarn_only_types": ["full_attention"],
		"rope_scaling": {"rope_type": "llama3", "factor": 2, "low_freq_factor": 1, "high_freq_factor": 32,
		"original_max_position_embeddings": 32}, `
	const v4Yarn = `{"type": "yarn", "factor": 128, "original_max_position_embeddings": 32}`
	for _, c := range []struct{ model, architecture, members string }{
		{"Step 3.7", "step3p5", stepRope + `"use_qk_norm": false, "mlp_layer_types": null, "moe_layers_enum": "1,2, 3",
			"moe_every_n_layer": 1, "moe_layer_offset": 0, "n_routed_experts": null, "moe_num_experts": 8,
			"num_experts_per_tok": null, "moe_top_k": 3, "num_key_value_heads": null, "num_attention_groups": 2,
			"per_layer_config": null, "num_sliding_attention_heads": null, "query_pre_attn_scalar": null,
			"attention_other_setting": {"attention_type": "sliding_attention", "num_attention_heads": 6,
			"num_attention_groups": 2, "head_dim": 32, "true_head_dim": 32}, "num_nextn_predict_layers": 1,
			"layer_types": ["full_attention", "sliding_attention", "full_attention", "sliding_attention",
			"sliding_attention"], "norm_expert_weight": true, "moe_router_activation": "sigmoid", "sink": false`},
		{"Step, saved again", "step3p5", `"mlp_layer_types": null, "moe_layers_enum": [1, 2, 3]`},
		{"Ling 3", "bailing_hybrid", `"head_dim": 32, "linear_head_dim": null, "linear_num_heads": null,
			"partial_rotary_factor": 0.5, "rotary_dim": 16, "rope_parameters": {"partial_rotary_factor": 0.5},
			"group_norm_size": 1, "num_kv_heads_for_linear_attn": 0, "layer_types": null, "mlp_layer_types": null,
			"score_function": "sigmoid", "scoring_func": "sigmoid", "router_dtype": "fp32", "no_kda_lora": true,
			"moe_shared_expert_intermediate_size": 32, "num_expert_group": null, "n_group": 2, "use_qk_norm": true,
			"use_nGPT": false, "use_kda_lora": false`},
		{"DeepSeek V4", "deepseek_v4", `"rope_parameters": null, "rope_scaling": ` + v4Yarn + `, "expert_dtype": "fp4",
			"partial_rotary_factor": null, "mlp_layer_types": null, "num_hash_layers": 1, "layer_types": null,
			"compress_rates": null, "compress_ratios": [0, 4, 16, 4, 0, 0, 0], "topk_method": "noaux_tc",
			"dspark_block_size": 5, "dspark_markov_rank": 8, "dspark_target_layer_ids": [1, 2, 3]`},
		{"DeepSeek V4, quantised", "deepseek_v4",
			`"qk_nope_head_dim": 48, "rope_interleave": true, "compress_rope_parameters": ` + v4Yarn},
		{"GLM-5.2", "glm_moe_dsa", `"indexer_types": null, "index_topk_freq": 2, "index_skip_topk_offset": 1,
			"index_topk_pattern": null, "index_share_for_mtp_iteration": true, "indexer_rope_interleave": true,
			"layer_types": null, "moe_router_dtype": "float32", "head_dim": 32`},
		{"GLM-5.3-Flash", "glm5_next_text", `"linear_num_heads": null, "linear_head_dim": null, "mhc": true,
			"linear_attn_config": {"num_heads": 2, "head_dim": 32, "short_conv_kernel_size": 4, "gate_lower_bound": -5,
			"kda_layers": [0, 3], "full_attn_layers": [1, 2]}, "mla_use_nope": true, "index_kpool_compress": true,
			"layer_types": ["linear_attention", "deepseek_sparse_attention", "deepseek_sparse_attention",
			"linear_attention"], "indexer_rope_interleave": true, "first_k_dense_replace": 1`},
		{"Gemma 3", "gemma3_text", `"rope_parameters": null, "rope_scaling": {"rope_type": "linear", "factor": 8},
			"layer_types": null, "sliding_window_pattern": 3, "rope_local_base_freq": 10000`},
		{"Gemma 4", "gemma4_text_moe", `"per_layer_config": null, "global_head_dim": 64,
			"num_global_key_value_heads": 1, "use_bidirectional_attention": "vision"`},
		{"Granite 4", "granitemoehybrid", `"layer_types": ["mamba", "mamba", "attention", "mamba"],
			"normalization_function": "rmsnorm", "init_method": "mup", "time_step_limit": null`},
		{"Nemotron", "nemotron_h", `"layers_block_type": null, "hybrid_override_pattern": "ME*EM-E",
			"mamba_num_groups": 2, "mamba_state_dim": 32, "num_query_groups": 2, "norm_eps": 1e-5,
			"rope_theta": 10000, "time_step_limit": [0, 1e308], "mtp_hybrid_override_pattern": "*E"`},
		{"Hy3", "hy_v3", `"mlp_layer_types": null, "first_k_dense_replace": 1, "expert_hidden_dim": 32,
			"qk_norm": true, "route_norm": true, "moe_router_use_sigmoid": true, "moe_router_enable_expert_bias": true,
			"enable_attention_fp32_softmax": false, "enable_lm_head_fp32": true, "use_grouped_mm": false,
			"attn_impl": "eager", "eod_token_id": 3, "num_nextn_predict_layers": 1`},
		{"LFM2", "lfm2_moe", `"block__name_mlp": "parallel_mlp_merged", "block_dim": 64, "conv_dim": 64,
			"num_heads": 4, "tie_embedding": true, "layer_types": null, "full_attn_idxs": [2], "use_pos_enc": true`},
		{"Llama 4", "llama4_text", `"no_rope_layers": [], "layer_types": null, "moe_layers": null,
			"nope_layer_interval": 4, "attn_temperature_tuning": 4, "for_llm_compressor": true`},
		{"MiMo V2", "mimo_v2_flash", `"layer_types": null, "hybrid_layer_pattern": [0, 1, 1, 0],
			"mlp_layer_types": null, "moe_layer_freq": [0, 1, 1, 1], "rope_parameters": null, "rope_theta": 5e6,
			"swa_rope_theta": 1e4, "partial_rotary_factor": 0.376, "sliding_window": 23, "sliding_window_size": 23,
			"attention_chunk_size": 23, "swa_num_key_value_heads": 2, "routed_scaling_factor": null`},
		{"MiniMax M3", "minimax_m3_vl_text", `"layer_types": null, "mlp_layer_types": null, "hidden_act": "swigluoai",
			"moe_layer_freq": [0, 1, 1, 1], "index_block_size": null, "index_head_dim": null, "index_n_heads": null,
			"index_topk_blocks": null, "sparse_attention_config": {"sparse_attention_freq": [0, 1, 1, 1],
			"sparse_block_size": 8, "sparse_index_dim": 32, "sparse_num_index_heads": 2, "sparse_topk_blocks": 3,
			"sparse_local_block": 1, "sparse_init_block": 0, "sparse_score_type": "max"}`},
		{"Phi-4-mini", "phi3", `"full_attn_mod": 1, "interpolate_factor": 1, "lm_head_bias": false,
			"sliding_window": 262144, "rope_parameters": {"rope_type": null, "type": "longrope"}`},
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

func TestInfinityAsPythonWritesIt(t *testing.T) {
	path := reconfigurable(t, "nemotron_h")(`"time_step_limit": [0, "endless"]`)
	file := filepath.Join(path, "config.json")
	config := bytes.Replace(evalstest.Read(t, file), []byte(`"endless"`), []byte("Infinity"), 1)
	evalstest.Must(t, os.WriteFile(file, config, 0o644))
	allZero(t, modeltest.Oracle(t, "nemotron_h", "ref"), path)
	scoresAsItsView(t, path, "prune:6,random")
}

func TestPublishersTensorNames(t *testing.T) {
	wrapped := []string{`^`, "language_model."}
	for architecture, c := range map[string]struct {
		renames []string // patterns, each followed by its replacement
		beside  string   // tensors that are no part of the text model
	}{
		"deepseek_v4": {
			[]string{`^model\.`, "", `^embed_tokens`, "embed", `^hc_head\.hc_`, "hc_head_",
				`attn\.norm`, "attn.kv_norm"},
			"mtp.0.norm.weight mtp.0.ffn.gate.weight mtp.0.hc_head_fn",
		},
		"gemma3_text": {wrapped, "vision_tower.vision_model.post_layernorm.weight " +
			"multi_modal_projector.mm_soft_emb_norm.weight"},
		"gemma4_text": {[]string{`^model\.`, "model.language_model."},
			"model.audio_tower.output_proj.weight model.embed_audio.embedding_projection.weight " +
				"model.embed_vision.embedding_projection.weight model.vision_embedder.pos_embedding"},
		"llama4_text": {wrapped, "vision_model.class_embedding multi_modal_projector.linear_1.weight"},
		"mistral4":    {wrapped, "vision_tower.ln_pre.weight multi_modal_projector.norm.weight"},
		"minimax_m3_vl_text": {
			[]string{`^`, "language_model.", `mlp\.(experts|shared_experts|gate)\.`, "block_sparse_moe.$1.",
				`gate\.e_score`, "e_score", `indexer\.`, "index_"},
			"patch_merge_mlp.linear_1.weight language_model.model.mtp.layers.0.eh_proj.weight",
		},
		"mimo_v2_flash": {nil, "model.mtp.layers.0.eh_proj.weight"},
		"nemotron_h":    {nil, "mtp.layers.0.eh_proj.weight mtp.layers.1.mixer.gate.weight"},
		"step3p5": {nil, "model.layers.4.eh_proj.weight model.layers.4.transformer.shared_head.output.weight " +
			"model.layers.5.eh_proj.weight model.layers.5.mlp.up_proj.weight"},
	} {
		t.Run(architecture, func(t *testing.T) {
			model := modeltest.Folder(t, architecture)
			for rename := range slices.Chunk(c.renames, 2) {
				pattern := regexp.MustCompile(rename[0])
				for _, name := range model.Names() {
					if pattern.MatchString(name) {
						model.Rename(name, pattern.ReplaceAllString(name, rename[1]))
					}
				}
			}
			for name := range strings.FieldsSeq(c.beside) {
				model.Add(name, []int{2}, []float32{1, 2})
			}
			allZero(t, modeltest.Oracle(t, architecture, "ref"), model.Write())
		})
	}
}

func TestPublishersSettingsThatAreNotImplemented(t *testing.T) {
	for _, c := range []struct{ architecture, members string }{
		{"step3p5", `"use_rope_layers": [true, false, true, true]`},
		{"step3p5", `"moe_layers_enum": "1-3"`},
		{"step3p5", `"yarn_only_types": ["sliding_attention"]`},
		{"bailing_hybrid", `"group_norm_size": 4`},
		{"bailing_hybrid", `"rotary_dim": 8`},
		{"bailing_hybrid", `"use_nGPT": true`},
		{"bailing_hybrid", `"use_kda_lora": true`},
		{"deepseek_v4", `"partial_rotary_factor": 0.5, "qk_rope_head_dim": 16`},
		{"deepseek_v4", `"rope_interleave": false`},
		{"gemma3_text", `"attn_logit_softcapping": 50`},
		{"gemma4_text", `"use_bidirectional_attention": "all"`},
		{"granitemoehybrid", `"normalization_function": "layernorm"`},
		{"llama4_text", `"nope_layer_interval": 2`},
		{"phi3", `"full_attn_mod": 2`},
	} {
		key, _, _ := strings.Cut(c.members[1:], `"`)
		evalstest.Refused(t, evalstest.Brief(t, reconfigurable(t, c.architecture)(c.members), "quant:Q8_0"),
			key, "not implemented")
	}
}

// Whatever a whole number or a list is changed to, the model is refused in a line or two, or it runs.
func TestAbsurdValuesOfEverySetting(t *testing.T) {
	const largest = "2147483647"
	// These are not read, or are read alike for every family.
	common := regexp.MustCompile(`token_id|dropout|pdrop|aux|jitter|architectures|pretraining|^max_position|` +
		`^(hidden|vocab|intermediate)_size$|^num_(local_)?experts|^n_routed|scaling|multiplier|theta|limit$`)
	for architecture := range strings.FieldsSeq(`bailing_hybrid deepseek_v4 gemma3_text gemma4_text gemma4_text_moe
		glm5_next_text glm_moe_dsa granitemoehybrid lfm2_moe llama4_text mimo_v2_flash minimax_m3_vl_text mistral4
		muse_glimmer_text nemotron_h phi3 step3p5`) {
		t.Run(architecture, func(t *testing.T) {
			settings := modeltest.Folder(t, architecture).Config
			if text, wrapped := settings["text_config"].(map[string]any); wrapped {
				settings = text
			}
			configure := reconfigurable(t, architecture)
			for _, key := range slices.Sorted(maps.Keys(settings)) {
				own, err := json.Marshal(settings[key])
				evalstest.Must(t, err)
				var values []string
				switch {
				case common.MatchString(key):
				case own[0] == '[':
					values = []string{"[]", "[" + largest + "]"}
				case len(bytes.Trim(own, "0123456789")) == 0:
					values = []string{"0", largest}
				}
				for _, value := range values {
					path := configure(`"` + key + `": ` + value)
					err := refusal(t, path)
					if err == nil && value == largest {
						settings := evalstest.Brief(t, path, path)
						settings.Context = 16
						_, err = evalstest.Try(t, settings, "")
					}
					if err != nil && strings.Count(err.Error(), "\n") > 1 {
						t.Errorf("%s = %s gave %v", key, value, err)
					}
				}
			}
		})
	}
}

func TestAnUnknownFamilyGetsTheNearestNames(t *testing.T) {
	folder, gguf := modeltest.Folder(t, "llama"), modeltest.GGUF(t, "llama")
	check := func(path, name, nearest string) {
		err := refusal(t, path)
		if err == nil || strings.Contains(err.Error(), "\n") || len(err.Error()) > len(path)+150 {
			t.Fatalf("%s gave %v, want one short line", name, err)
		}
		evalstest.Contains(t, err.Error(), "is not supported", "the nearest known names are "+nearest)
	}
	for name, nearest := range map[string]string{
		"deepseek_v41": "deepseek_v4,", "mimo_v2": "mimo_v2_flash,", "mistral_large4": "mistral", "lfm3": "lfm2,",
		"Qwen3_MoE": "qwen3_moe,", "two\nlines": "",
	} {
		folder.Config["model_type"] = name
		check(folder.Write(), name, nearest)
	}
	gguf.Metadata["general.architecture"] = "deepseek41"
	check(gguf.Write(), "deepseek41", "deepseek4,")
}
