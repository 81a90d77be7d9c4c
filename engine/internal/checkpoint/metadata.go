package checkpoint

import (
	"fmt"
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
	"rope.scaling.yarn_attn_factor":        "rope_scaling.attention_factor",
	"rope.scaling.finetuned":               "rope_scaling.finetuned",
}

func (c *Checkpoint) translateMetadata(metadata map[string]any) error {
	c.Architecture, _ = metadata["general.architecture"].(string)
	switch kind, _ := metadata["general.type"].(string); {
	case c.Architecture == "clip" || kind == "mmproj":
		return fmt.Errorf("%s is a vision projector (mmproj), not a language model: name the model's own GGUF file", c.label)
	case kind == "adapter" || kind == "imatrix":
		return fmt.Errorf("%s is an %s file, not a language model: name the model's own GGUF file", c.label, kind)
	case c.Architecture == "":
		return fmt.Errorf("%s has no general.architecture, so it is no language model", c.label)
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
	for name, value := range metadata {
		own, ok := strings.CutPrefix(name, c.Architecture+".")
		if !ok {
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
