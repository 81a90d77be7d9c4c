package architecture

import (
	"slices"

	"github.com/moeval/moeval/engine/checkpoint"
)

// ollamaFamilies are the families for which Ollama's converter has had a GGUF name, and conventions, of its own.
var ollamaFamilies = []family{
	{
		build: gptOSS, gguf: "gptoss", fromGGUF: gptOSSFromOllama,
		conversion: checkpoint.Conversion{KeepsAlternation: true},
	},
	{build: deepSeekV3, gguf: "glm4moelite", fromGGUF: glmLiteFromOllama},
}

// gptOSSFromOllama names the rotary scaling. These files give a factor alone, which elsewhere means linear scaling.
func gptOSSFromOllama(c *checkpoint.Checkpoint) {
	gptOSSFromGGUF(c)
	if parameters := c.Object("rope_scaling"); parameters.Has("factor") {
		parameters.Set("rope_type", "yarn")
	}
}

// glmLiteFromOllama drops the keys of latent attention, which these files use the other way round: the usual keys
// describe the heads, and these the cache.
func glmLiteFromOllama(c *checkpoint.Checkpoint) {
	c.Set("attention.key_length_mla", nil)
	c.Set("attention.value_length_mla", nil)
	deepSeekFromGGUF(c)
}

// expertWidthFromTensors supplies a key that Ollama's converter leaves out of Qwen3's files.
func expertWidthFromTensors(c *checkpoint.Checkpoint) {
	if width := c.StackedExpertWidth(); width > 0 {
		c.SetDefaults(settings{"moe_intermediate_size": float64(width)})
	}
}

// recurrentByHeads reads a count of key-value heads for each layer, in which 0 marks linear attention. It leaves the
// other layers' count as the setting.
func recurrentByHeads(c *checkpoint.Checkpoint) (recurrent []bool) {
	const key = "num_key_value_heads"
	counts := c.Integers(key)
	most := slices.Max(append(counts, 0))
	for _, count := range counts {
		if count != 0 && count != most {
			c.Refuse(key)
		}
		recurrent = append(recurrent, count == 0)
	}
	c.Set(key, float64(most))
	return recurrent
}
