package architecture

import "github.com/moeval/moeval/engine/blocks"

// graniteMoE is Mixtral with four multipliers.
func graniteMoE(b *builder) {
	attention := b.attention()
	attention.Scale = float32(b.Positive(float64(attention.Scale), "attention_multiplier"))
	b.network.EmbeddingScale = float32(b.Positive(1, "embedding_multiplier"))
	b.network.LogitScale = float32(1 / b.Positive(1, "logits_scaling"))
	b.residualScale = float32(b.Positive(1, "residual_multiplier"))
	b.Only("norm_topk_prob", true)
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		return attention.block(l), b.mixture(l, b.Size("intermediate_size"), true)
	})
}
