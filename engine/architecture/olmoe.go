package architecture

import "github.com/moeval/moeval/engine/blocks"

// olMoE normalises queries and keys across all their heads, and may clip them.
func olMoE(b *builder) {
	attention := b.attention()
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		mixer := attention.normed(l, attention.Heads*attention.KeySize, attention.KeyValueHeads*attention.KeySize)
		mixer.Clip = float32(b.Positive(0, "clip_qkv"))
		return mixer, b.mixture(l, b.Size("intermediate_size"), b.Flag(false, "norm_topk_prob"))
	})
}
