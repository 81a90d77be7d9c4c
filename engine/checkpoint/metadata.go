package checkpoint

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// configKeys maps GGUF's keys, less the architecture's name, to config.json's. A dot in the latter
// leads into a nested object.
var configKeys = map[string]string{
	"block_count":                          "num_hidden_layers",
	"nextn_predict_layers":                 "num_nextn_predict_layers",
	"context_length":                       "max_position_embeddings",
	"embedding_length":                     "hidden_size",
	"feed_forward_length":                  "intermediate_size",
	"vocab_size":                           "vocab_size",
	"embedding_scale":                      "embedding_multiplier",
	"residual_scale":                       "residual_multiplier",
	"logit_scale":                          "logits_scaling",
	"expert_count":                         "num_experts",
	"expert_used_count":                    "num_experts_per_tok",
	"expert_feed_forward_length":           "moe_intermediate_size",
	"expert_weights_norm":                  "norm_topk_prob",
	"norm_top_k_prob":                      "norm_topk_prob",
	"expert_weights_scale":                 "routed_scaling_factor",
	"expert_gating_func":                   "scoring_func",
	"expert_group_count":                   "n_group",
	"expert_group_used_count":              "topk_group",
	"expert_shared_count":                  "n_shared_experts",
	"expert_shared_feed_forward_length":    "shared_expert_intermediate_size",
	"expert_latent_length":                 "routed_expert_hidden_size",
	"leading_dense_block_count":            "first_k_dense_replace",
	"ssm.conv_kernel":                      "linear_conv_kernel_dim",
	"ssm.state_size":                       "linear_key_head_dim",
	"ssm.group_count":                      "linear_num_key_heads",
	"ssm.time_step_rank":                   "linear_num_value_heads",
	"kda.head_dim":                         "linear_head_dim",
	"kda.gate_lower_bound":                 "linear_attn_config.gate_lower_bound",
	"activation.situ_beta":                 "activation_situ_beta",
	"activation.situ_linear_beta":          "activation_situ_linear_beta",
	"attn_res.block_size":                  "attn_res_block_size",
	"hyper_connection.count":               "hc_count",
	"hyper_connection.low_rank":            "hc_lowrank",
	"ple.ngram_size":                       "ngram_size",
	"ple.heads_per_ngram":                  "heads_per_ngram",
	"ple.conv_kernel":                      "ple_conv_kernel_size",
	"ple.eos_token_id":                     "eos_token_id",
	"attention.indexer.head_count":         "indexer_n_heads",
	"attention.indexer.key_length":         "indexer_head_dim",
	"attention.indexer.top_k":              "indexer_budget",
	"attention.q_lora_rank":                "q_lora_rank",
	"attention.kv_lora_rank":               "kv_lora_rank",
	"rope.dimension_sections":              "rope_scaling.mrope_section",
	"rope.scaling.yarn_log_multiplier":     "rope_scaling.yarn_log_multiplier",
	"attention.head_count":                 "num_attention_heads",
	"attention.head_count_kv":              "num_key_value_heads",
	"attention.key_length":                 "head_dim",
	"attention.value_length":               "v_head_dim",
	"attention.layer_norm_rms_epsilon":     "rms_norm_eps",
	"attention.scale":                      "attention_multiplier",
	"attention.clamp_kqv":                  "clip_qkv",
	"attention.sliding_window":             "sliding_window",
	"attention.causal":                     "is_causal",
	"rope.dimension_count":                 "rotary_dim",
	"rope.freq_base":                       "rope_theta",
	"rope.scaling.type":                    "rope_scaling.rope_type",
	"rope.scaling.factor":                  "rope_scaling.factor",
	"rope.scale_linear":                    "rope_scaling.factor",
	"rope.scaling.original_context_length": "rope_scaling.original_max_position_embeddings",
	"rope.scaling.yarn_beta_fast":          "rope_scaling.beta_fast",
	"rope.scaling.yarn_beta_slow":          "rope_scaling.beta_slow",
	"rope.scaling.yarn_truncate":           "rope_scaling.truncate",
	"rope.scaling.attn_factor":             "rope_scaling.magnitude_multiplier",
	"rope.scaling.finetuned":               "rope_scaling.finetuned",
}

// idleKeys matches GGUF's keys, less the architecture's name, that have no effect on text.
var idleKeys = regexp.MustCompile(`^(` + strings.Join([]string{
	// llama.cpp reads these for none of our families. Its converter fills the first from attention_factor and from
	// attn_factor alike, and transformers ignores the latter, so the key does not say what the model was.
	`rope\.scaling\.yarn_(attn|ext)_factor`,
	// Ollama keeps a model's other parts in the same file.
	`(vision|audio|mm)\..*`,
	// Its names for a multimodal rotary embedding, on whose three axes text has the same position.
	`(rope\.)?mrope_(sections?|interleaved)`,
}, "|") + `)$`)

// zeroMeansAbsent lists the keys for which llama.cpp takes 0 as no value, and which Ollama's converter writes so.
var zeroMeansAbsent = []string{"expert_gating_func", "expert_weights_scale", "rope.scaling.original_context_length"}

func (c *Checkpoint) translateMetadata(metadata map[string]any) error {
	c.Architecture, _ = metadata["general.architecture"].(string)
	switch kind, _ := metadata["general.type"].(string); {
	case c.Architecture == "clip" || kind == "mmproj":
		return fmt.Errorf("%s is a vision projector (mmproj), not a language model: name the model's own GGUF file",
			c.label)
	case kind == "adapter" || kind == "imatrix":
		return fmt.Errorf("%s is an %s file, not a language model: name the model's own GGUF file", c.label, kind)
	case c.Architecture == "":
		return fmt.Errorf("%s has no general.architecture, so it is no language model", c.label)
	case metadata["prism.hadamard.version"] != nil:
		return fmt.Errorf(
			"%s holds weights under a Hadamard transform (prism.hadamard.version), which is not supported", c.label)
	}

	c.Config = newConfig(c, "", map[string]any{})
	for own, key := range configKeys {
		if _, nested, ok := strings.Cut(key, "."); ok {
			key = nested
		}
		if previous, taken := c.spelling[key]; !taken || len(previous) < len(c.Architecture+"."+own) {
			c.spelling[key] = c.Architecture + "." + own
		}
	}
	for _, name := range slices.Sorted(maps.Keys(metadata)) { // so that of two spellings, the same one always wins
		value := metadata[name]
		own, ok := strings.CutPrefix(name, c.Architecture+".")
		if !ok || idleKeys.MatchString(own) || slices.Contains(zeroMeansAbsent, own) && asJSON(value) == 0.0 {
			continue
		}
		target, key := c.values, configKeys[own]
		if key == "" {
			key = own
		} else if object, nested, ok := strings.Cut(key, "."); ok {
			if c.values[object] == nil {
				c.values[object] = map[string]any{}
			}
			target, _ = c.values[object].(map[string]any)
			key = nested
		}
		if target != nil {
			target[key], c.spelling[key] = asJSON(value), name
		}
	}
	// In GGUF, a factor with no type is linear scaling, and "none" switches a factor off.
	if scaling, ok := c.values["rope_scaling"].(map[string]any); ok {
		if factor := scaling["factor"]; scaling["rope_type"] == "none" || factor == nil || factor == 0.0 {
			delete(scaling, "rope_type")
			delete(scaling, "factor")
		} else if scaling["rope_type"] == nil {
			scaling["rope_type"] = "linear"
		}
	}
	scorings := map[string]string{"1": "softmax", "2": "sigmoid", "4": "sqrtsoftplus"}
	if name, known := scorings[fmt.Sprint(c.values["scoring_func"])]; known {
		c.values["scoring_func"] = name
	}
	// Converters copy these from config.json, beside the keys that engines read.
	c.Ignore("attention.head_dim")
	if c.values["rms_norm_eps"] != nil {
		c.Ignore("attention.layer_norm_epsilon")
	}
	// A file with no output tensor shares its embedding.
	c.SetDefaults(map[string]any{"tie_word_embeddings": true})
	return nil
}

// asJSON gives a metadata value the type that encoding/json would. A list that repeats one number
// for every layer becomes that number.
func asJSON(value any) any {
	switch typed := value.(type) {
	case int64:
		return float64(typed)
	case []int64:
		if len(typed) > 1 && slices.Min(typed) == slices.Max(typed) {
			return float64(typed[0])
		}
		return listAsJSON(typed)
	case []float64:
		return listAsJSON(typed)
	case []bool:
		return listAsJSON(typed)
	case []string:
		return listAsJSON(typed)
	}
	return value
}

func listAsJSON[T any](values []T) []any {
	items := make([]any, len(values))
	for index, value := range values {
		items[index] = asJSON(value)
	}
	return items
}
