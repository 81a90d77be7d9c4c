package architecture

import (
	"github.com/moeval/moeval/engine/internal/checkpoint"
	"github.com/moeval/moeval/internal/engine/blocks"
)

// glm4MoE is GLM-4.5 to 4.7: half-rotated attention, and DeepSeek V3's experts.
func glm4MoE(b *builder) {
	attention := b.partlyRotatedAttention(0.5)
	attention.outputBias = false
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		if b.Flag(l.Has(checkpoint.QueryNorm), "use_qk_norm") {
			return attention.normed(l, attention.KeySize, attention.KeySize), b.denseOrBiased(l)
		}
		return attention.block(l), b.denseOrBiased(l)
	})
}
