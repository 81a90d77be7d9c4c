package architecture

import (
	"maps"

	"github.com/moeval/moeval/engine/checkpoint"
)

const (
	localExperts  = "num_local_experts"
	routedExperts = "n_routed_experts"
	stepExperts   = "moe_num_experts"
)

// countKeys are the settings that may give the number of experts.
var countKeys = []string{"num_experts", localExperts, routedExperts, stepExperts}

var (
	pairsRotated    = checkpoint.Conversion{PairsRotated: true}
	tilesValueHeads = checkpoint.Conversion{TilesValueHeads: true}
)

// families is keyed by config.json's model_type.
var families = map[string]family{
	"llama":   {build: llama, gguf: "llama", conversion: pairsRotated},
	"mistral": {build: mistral, defaults: settings{"sliding_window": 4096.0}},
	"mixtral": {build: mixtral, countKey: localExperts, defaults: settings{"rms_norm_eps": 1e-5, "rope_theta": 1e6}},
	"smollm3": {
		build: smolLM3, gguf: "smollm3", conversion: pairsRotated, fromGGUF: smolLM3FromGGUF,
		defaults: settings{"rope_theta": 2e6, "tie_word_embeddings": true},
	},

	"ministral3": {
		build: ministral3, gguf: "mistral3", conversion: pairsRotated, fromGGUF: ministral3FromGGUF,
		fromFolder: requireRope, defaults: settings{"head_dim": 128.0, "rms_norm_eps": 1e-5},
	},
	"mistral4": {
		build: mistral4, countKey: routedExperts, gguf: "mistral4", fromGGUF: latentFromGGUF, fromFolder: requireRope,
		defaults: settings{"q_lora_rank": 1024.0}, ggufDefaults: settings{"norm_topk_prob": false},
	},
	"llama4_text": {
		build: llama4, countKey: localExperts, gguf: "llama4", fromGGUF: llama4FromGGUF,
		spellings:    map[string]string{"mlp.": "feed_forward."},
		ggufDefaults: settings{"attention_chunk_size": 8192.0},
		defaults: settings{
			"attention_chunk_size": 8192.0, "head_dim": 128.0, "rms_norm_eps": 1e-5, "rope_theta": 5e5,
		},
	},
	"phi3": {build: phi3, gguf: "phi3", defaults: settings{"rms_norm_eps": 1e-5}},

	"qwen2": {build: qwen2, gguf: "qwen2"},
	"qwen3": {build: qwen3, gguf: "qwen3", defaults: settings{"head_dim": 128.0}},
	"qwen3_moe": {
		build: qwen3MoE, gguf: "qwen3moe", fromGGUF: expertWidthFromTensors,
		ggufDefaults: settings{"norm_topk_prob": true},
	},

	"olmoe": {build: olMoE, gguf: "olmoe", defaults: settings{"rms_norm_eps": 1e-5}},
	"granite": {
		build: granite, gguf: "granite", conversion: pairsRotated, fromGGUF: graniteFromGGUF,
		defaults: settings{"attention_multiplier": 1.0},
	},
	"granitemoe": {
		build: granite, countKey: localExperts, gguf: "granitemoe", conversion: pairsRotated,
		fromGGUF: graniteFromGGUF, spellings: graniteSpellings, defaults: settings{"attention_multiplier": 1.0},
	},
	"granitemoehybrid": {
		build: granite, countKey: localExperts, gguf: "granitehybrid", conversion: pairsRotated,
		fromGGUF: graniteHybridFromGGUF, spellings: graniteSpellings,
		keys: map[string]string{"layers_block_type": "layer_types"},
		defaults: settings{
			"attention_multiplier": 1.0, "position_embedding_type": nil, "shared_intermediate_size": 1024.0,
			"mamba_n_groups": 1.0, "mamba_d_conv": 4.0, "mamba_d_state": 256.0, "mamba_n_heads": 128.0,
		},
	},
	"nemotron_h": {
		build: nemotronH, countKey: routedExperts, gguf: "nemotron_h nemotron_h_moe", conversion: pairsRotated,
		fromGGUF: nemotronFromGGUF, fromFolder: nemotronFromFolder, keys: nemotronKeys, spellings: nemotronSpellings,
		defaults: settings{"rms_norm_eps": 1e-5, "head_dim": 128.0, "mamba_n_groups": 8.0, "mamba_d_conv": 4.0},
	},
	"lfm2": {
		build: lfm2, gguf: "lfm2", fromGGUF: lfmFromGGUF, keys: lfmKeys, spellings: lfmSpellings, defaults: lfmDefaults,
	},
	"lfm2_moe": {
		build: lfm2MoE, gguf: "lfm2moe", fromGGUF: lfmFromGGUF, keys: lfmKeys, spellings: lfmSpellings,
		defaults: with(lfmDefaults, settings{"first_k_dense_replace": 2.0}),
	},

	"gemma3_text": {
		build: gemma3, gguf: "gemma3", fromGGUF: gemma3FromGGUF,
		defaults: with(gemmaDefaults, settings{"query_pre_attn_scalar": 256.0, "sliding_window": 4096.0}),
	},
	"gemma4_text": {
		build: gemma4, gguf: "gemma4", fromGGUF: gemma4FromGGUF, keys: gemma4Keys, spellings: gemma4Spellings,
		defaults: with(gemma4Defaults, settings{"sliding_window": 512.0, "hidden_size_per_layer_input": 256.0}),
	},
	"gemma4_unified_text": {
		build: gemma4, keys: gemma4Keys, spellings: gemma4Spellings,
		defaults: with(gemma4Defaults, settings{"sliding_window": 1024.0}),
	},
	"muse_glimmer_text": {
		build: museGlimmer, gguf: "muse-glimmer", conversion: pairsRotated, fromGGUF: museGlimmerFromGGUF,
		defaults: settings{
			"head_dim": 128.0, "rms_norm_eps": 1e-5, "sliding_window": 2048.0, "final_logit_softcapping": 20.0,
			"qk_scale_factor": 3.87, "output_multiplier": 0.19611613513818404,
		},
	},

	"qwen3_vl_text": {build: qwen3VL, gguf: "qwen3vl", defaults: settings{"head_dim": 128.0, "rope_theta": 5e5}},
	"qwen3_vl_moe_text": {
		build: qwen3VLMoE, gguf: "qwen3vlmoe", defaults: settings{"norm_topk_prob": true, "rope_theta": 5e5},
		ggufDefaults: settings{"norm_topk_prob": true},
	},
	"qwen3_next":   {build: qwen3Next, gguf: "qwen3next", fromGGUF: qwenHybridFromGGUF},
	"qwen3_5_text": {build: qwen35, gguf: "qwen35", conversion: tilesValueHeads, fromGGUF: qwenHybridFromGGUF},
	"qwen3_5_moe_text": {
		build: qwen35MoE, gguf: "qwen35moe", conversion: tilesValueHeads, fromGGUF: qwenHybridFromGGUF,
	},
	"qwen4_exp_text": {build: qwen4Exp, gguf: "qwen4exp", conversion: tilesValueHeads, fromGGUF: qwen4ExpFromGGUF},
	"qwen4_moe_text": {build: qwen4MoE, defaults: with(qwen4Defaults, settings{"indexer_n_heads": 4.0})},
	"qwen4_text":     {build: qwen4Dense, defaults: with(qwen4Defaults, settings{"indexer_n_heads": 16.0})},

	"deepseek_v3": {
		build: deepSeekV3, countKey: routedExperts, gguf: "deepseek2", fromGGUF: deepSeekFromGGUF,
		defaults: settings{
			"q_lora_rank": 1536.0, "first_k_dense_replace": 3.0, "n_group": 8.0, "topk_group": 4.0,
			"routed_scaling_factor": 2.5,
		},
		ggufDefaults: settings{"norm_topk_prob": false},
	},
	"deepseek_v32": {
		build: deepSeekV32, countKey: routedExperts, gguf: "deepseek32", fromGGUF: latentFromGGUF,
		defaults: settings{
			"first_k_dense_replace": 3.0, "n_group": 8.0, "topk_group": 4.0, "routed_scaling_factor": 2.5,
		},
		ggufDefaults: settings{"norm_topk_prob": false},
	},
	"deepseek_v4": {
		build: deepSeekV4, countKey: routedExperts, gguf: "deepseek4", spellings: deepSeekV4Spellings,
		keys:     map[string]string{compressRatios: "compress_ratios"},
		defaults: settings{"routed_scaling_factor": 1.5, "swiglu_limit": 10.0, "sliding_window": 128.0, "hc_mult": 4.0},
	},
	"glm_moe_dsa": {
		build: glm5, countKey: routedExperts, gguf: "glm-dsa", fromGGUF: glm5FromGGUF,
		defaults:     settings{"first_k_dense_replace": 3.0, "routed_scaling_factor": 2.5, "rms_norm_eps": 1e-5},
		ggufDefaults: settings{"norm_topk_prob": false},
	},
	"glm5_next_text": {
		build: glm5Next, countKey: routedExperts, gguf: "glm5-next glm5next", fromGGUF: glm5NextFromGGUF,
		defaults: settings{
			"first_k_dense_replace": 3.0, "routed_scaling_factor": 2.5, "rms_norm_eps": 1e-5, "swiglu_limit": 10.0,
			"hc_mult": 4.0, "index_kpool": 16.0, "linear_lower_bound": -5.0, "linear_num_heads": 64.0,
			"qk_rope_head_dim": 0.0,
		},
	},
	"glm4_moe_lite": {
		build: deepSeekV3, countKey: routedExperts,
		defaults: settings{
			"q_lora_rank": 768.0, "first_k_dense_replace": 1.0, "routed_scaling_factor": 1.8, "rms_norm_eps": 1e-5,
		},
	},
	"glm4_moe": {
		build: glm4MoE, countKey: routedExperts, gguf: "glm4moe",
		defaults:     settings{"first_k_dense_replace": 1.0, "rms_norm_eps": 1e-5},
		ggufDefaults: settings{"norm_topk_prob": false},
	},
	"minimax_m2": {
		build: miniMaxM2, countKey: localExperts, gguf: "minimax-m2",
		defaults: settings{"head_dim": 128.0, "rope_theta": 5e6},
	},
	"minimax_m3_vl_text": {
		build: miniMaxM3, countKey: localExperts, gguf: "minimax-m3", fromGGUF: miniMaxM3FromGGUF,
		keys:     map[string]string{"shared_intermediate_size": "shared_expert_intermediate_size"},
		defaults: settings{"head_dim": 128.0, "rope_theta": 5e6, "routed_scaling_factor": 2.0},
	},
	"step3p5": {
		build: step3p5, countKey: stepExperts, gguf: "step35", fromGGUF: stepFromGGUF, keys: stepKeys,
		spellings: stepSpellings, ggufDefaults: settings{"norm_topk_prob": false},
		defaults: settings{"head_dim": 128.0, "rms_norm_eps": 1e-5, "first_k_dense_replace": 3.0},
	},
	"mimo_v2_flash": {
		build: miMoV2, countKey: routedExperts, gguf: "mimo2", fromGGUF: miMoFromGGUF,
		keys: map[string]string{"layernorm_epsilon": "rms_norm_eps"},
		defaults: settings{
			"head_dim": 192.0, "v_head_dim": 128.0, "sliding_window": 129.0, "attention_value_scale": 0.707,
			"rms_norm_eps": 1e-5, "first_k_dense_replace": 1.0,
		},
	},
	"bailing_hybrid": {
		build: ling3, gguf: "bailingmoe3", conversion: checkpoint.Conversion{KeepsRatesPositive: true},
		fromGGUF: lingFromGGUF, keys: lingKeys, spellings: lingSpellings,
		ggufDefaults: settings{"norm_topk_prob": false},
		defaults: settings{
			"first_k_dense_replace": 2.0, "n_group": 8.0, "topk_group": 4.0, "routed_scaling_factor": 2.5,
			"rope_theta": 6e6, "linear_lower_bound": -5.0,
		},
	},
	"hy_v3": {
		build: hunyuan3, gguf: "hy_v3", fromGGUF: sparseByTensors, keys: hunyuanKeys, spellings: hunyuanSpellings,
		defaults: settings{
			"head_dim": 128.0, "rms_norm_eps": 1e-5, "rope_theta": 11158840.0, "first_k_dense_replace": 1.0,
			"routed_scaling_factor": 2.826,
		},
	},
	"gpt_oss": {
		build: gptOSS, countKey: localExperts, gguf: "gpt-oss", fromGGUF: gptOSSFromGGUF,
		defaults: settings{"head_dim": 64.0, "rope_theta": 150000.0, "rms_norm_eps": 1e-5, "sliding_window": 128.0},
	},

	// Kimi K3 and K3.1 wrap a kimi_linear, and differ from it by their settings alone.
	"kimi_linear": {build: kimi, gguf: "kimi-linear", fromGGUF: kimiFromGGUF, defaults: settings{"rms_norm_eps": 1e-5}},
	"kimi_k3":     {build: kimi, gguf: "kimi-k3", fromGGUF: kimiFromGGUF, defaults: settings{"rms_norm_eps": 1e-5}},
	"kimi_k31": {
		build: kimi, gguf: "kimi-k31", fromGGUF: kimi31FromGGUF, defaults: settings{"rms_norm_eps": 1e-5},
	},
}

// What several rows share.
var (
	lfmDefaults   = settings{"rms_norm_eps": 1e-5, "rope_theta": 1e6, "tie_word_embeddings": true, "conv_L_cache": 3.0}
	gemmaDefaults = settings{
		"head_dim": 256.0, "num_attention_heads": 8.0, keyValueHeads: 4.0, "tie_word_embeddings": true,
		"max_position_embeddings": 131072.0,
	}
	gemma4Defaults = with(gemmaDefaults, settings{"rope_parameters": settings{
		slidingAttention: settings{"rope_type": "default"},
		fullAttention:    settings{"rope_type": "proportional", "partial_rotary_factor": 0.25},
	}})
	gemma4Keys      = map[string]string{"top_k_experts": "num_experts_per_tok"}
	gemma4Spellings = map[string]string{"mlp.experts.": "experts.", "mlp.router": "router.proj"}
	qwen4Defaults   = settings{
		"head_dim": 256.0, "hc_count": 4.0, "hc_lowrank": 320.0, "indexer_head_dim": 256.0, "indexer_budget": 2048.0,
		"indexer_compress_ratio": 4.0,
	}
)

// with returns the union of two sets of defaults.
func with(base, more settings) settings {
	all := maps.Clone(base)
	maps.Copy(all, more)
	return all
}

// requireRope is for the families whose default is one model's own scaling.
func requireRope(c *checkpoint.Checkpoint) { c.Require("rope_parameters", "rope_scaling") }

// aliases are other model types for the same families.
var aliases = map[string]string{
	"qwen3_5": "qwen3_5_text", "qwen3_5_moe": "qwen3_5_moe_text", "qwen4_exp": "qwen4_exp_text",
	"qwen4": "qwen4_text", "qwen4_moe": "qwen4_moe_text", "qwen3_vl": "qwen3_vl_text",
	"qwen3_vl_moe": "qwen3_vl_moe_text", "kimi_k2": "deepseek_v3", "glm5_next": "glm5_next_text",
	"gemma3": "gemma3_text", "gemma4": "gemma4_text", "gemma4_unified": "gemma4_unified_text",
	"muse_glimmer": "muse_glimmer_text", "granitemoeshared": "granitemoe", "llama4": "llama4_text",
	"minimax_m3": "minimax_m3_vl_text", "minimax_m3_vl": "minimax_m3_vl_text", "step3p7": "step3p5",
}
