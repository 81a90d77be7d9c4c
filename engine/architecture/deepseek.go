package architecture

import (
	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
)

// deepSeekV3 is also DeepSeek R1, Kimi K2 and GLM-4.7-Flash.
func deepSeekV3(b *builder) {
	attention := b.latent()
	attention.rope, attention.pairsRotated = b.rope(b.rotated(attention.sharedSize, 0)), b.Flag(true, "rope_interleave")
	b.network.Layout = map[string]any{"rope_interleave": attention.pairsRotated}
	// Here YaRN sharpens attention for the whole head, not only for its rotated part.
	if parameters := b.ropeParameters(); parameters.Text("", "rope_type", "type") == "yarn" {
		magnitude := yarnMagnitude(parameters.Positive(1, "factor"), parameters.Number(0, "mscale_all_dim"))
		attention.Scale *= float32(magnitude * magnitude)
	}
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) { return attention.block(l), b.denseOrBiased(l) })
}

// deepSeekFromGGUF tells apart the files that name no gating function: GLM-4.7-Flash has a selection bias
// and sigmoid scores, and DeepSeek V2 has neither.
func deepSeekFromGGUF(c *checkpoint.Checkpoint) {
	latentFromGGUF(c)
	if !c.InAnyLayer(checkpoint.SelectionBias) {
		c.SetDefaults(settings{"scoring_func": "softmax"})
	}
}
