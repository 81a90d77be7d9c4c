package architecture

import (
	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
)

// glm4MoE is GLM-4.5 to 4.7: half-rotated attention, and DeepSeek V3's experts.
func glm4MoE(b *builder) {
	attention := b.partlyRotatedAttention(0.5)
	attention.outputBias = false
	normed := b.Flag(b.InAnyLayer(checkpoint.QueryNorm), "use_qk_norm")
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		if normed {
			return attention.normed(l, attention.KeySize, attention.KeySize), b.denseOrBiased(l)
		}
		return attention.block(l), b.denseOrBiased(l)
	})
}
