package architecture

import (
	"slices"

	"github.com/moeval/moeval/engine/blocks"
)

// qwen2 is Llama with biases on the queries, keys and values.
func qwen2(b *builder) {
	attention := b.attention()
	attention.inputBias, attention.outputBias = true, false
	attention.slide(attention.optionalWindow(), b.Integer(28, "max_window_layers"))
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) { return attention.block(l), b.dense(l, false) })
}

// qwen3 normalises each head's query and key instead.
func qwen3(b *builder) {
	attention := b.attention()
	attention.slide(attention.optionalWindow(), b.Integer(28, "max_window_layers"))
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		return attention.normed(l, attention.KeySize, attention.KeySize), b.dense(l, false)
	})
}

func qwen3MoE(b *builder) {
	attention := b.attention()
	attention.slideAll(attention.optionalWindow())
	b.Ignore("max_window_layers", "intermediate_size")
	dense, step := b.Integers("mlp_only_layers"), b.SizeOr(1, "decoder_sparse_step")
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		mixer := attention.normed(l, attention.KeySize, attention.KeySize)
		if slices.Contains(dense, l.index) || (l.index+1)%step != 0 {
			return mixer, b.dense(l, false)
		}
		return mixer, b.mixture(l, b.Size("moe_intermediate_size"), b.Flag(false, "norm_topk_prob"))
	})
}

// qwen3VL is Qwen3 with a multimodal rotary embedding, on whose three axes text has the same position.
func qwen3VL(b *builder) {
	b.textOnly()
	qwen3(b)
}

func qwen3VLMoE(b *builder) {
	b.textOnly()
	b.Only("norm_topk_prob", true)
	qwen3MoE(b)
}

func (b *builder) textOnly() {
	b.ropeParameters().Ignore("mrope_section", "mrope_interleaved")
	b.Ignore("n_deepstack_layers") // which take further features of an image
}
