package architecture

import (
	"cmp"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/checkpoint"
)

// converted lists the families whose changes by a converter are known and undone. A converter may change weights
// without changing their names or shapes: ExLlamaV3 divides Mistral 4's and MiMo's experts by 128, for instance.
var converted = map[checkpoint.Converter][]string{
	checkpoint.MLX: strings.Fields(`
		llama mistral mixtral smollm3 ministral3 mistral4 llama4_text phi3 olmoe granite granitemoe granitemoehybrid
		nemotron_h lfm2 lfm2_moe gemma3_text gemma4_text muse_glimmer_text qwen2 qwen3 qwen3_moe qwen3_vl_text
		qwen3_vl_moe_text qwen3_next qwen3_5_text qwen3_5_moe_text qwen4_exp_text qwen4_moe_text qwen4_text deepseek_v3
		deepseek_v32 glm_moe_dsa glm4_moe glm4_moe_lite minimax_m2 step3p5 mimo_v2_flash
		bailing_hybrid gpt_oss kimi_linear kimi_k3 glm5_next_text deepseek_v4 minimax_m3_vl_text`),
	checkpoint.EXL3: strings.Fields(`
		llama mistral mixtral smollm3 ministral3 phi3 gemma3_text gemma4_text qwen2 qwen3 qwen3_moe qwen3_vl_text
		qwen3_vl_moe_text qwen3_next qwen3_5_text qwen3_5_moe_text deepseek_v3 glm_moe_dsa glm4_moe glm4_moe_lite
		minimax_m2`),
}

// plainWrappers are multimodal models that are not named after their text model, and leave it as it is.
var plainWrappers = []string{"", "mistral3", "llava", "lfm2_vl", "lfm2-vl", "kimi_k25", "kimi_k3", "kimi_vl"}

// raisedByMLX are the families to whose centred norms MLX adds 1.
var raisedByMLX = []string{"qwen3_next", "qwen3_5_text", "qwen3_5_moe_text", "step3p5"}

// undoConverter refuses a folder from a converter that may have done something unknown to its family.
func undoConverter(c *checkpoint.Checkpoint) {
	if c.Converter == "" {
		return
	}
	isKnown := func(name string) bool { return slices.Contains(converted[c.Converter], cmp.Or(aliases[name], name)) }
	unknown := ""
	if !isKnown(c.Architecture) {
		unknown = c.Architecture
	} else if !isKnown(c.Wrapper) && !slices.Contains(plainWrappers, c.Wrapper) {
		unknown = c.Wrapper
	}
	if unknown != "" {
		c.Failf("%s models are not supported in %s's layout: its converter changes some families' weights, and "+
			"what it does to this one is not undone; use a GGUF file or the publisher's layout", unknown, c.Converter)
	}
	if c.Converter == checkpoint.MLX && slices.Contains(raisedByMLX, cmp.Or(aliases[c.Architecture], c.Architecture)) {
		c.ExpectRaisedNorms()
	}
}
