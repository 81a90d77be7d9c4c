package architecture

import (
	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
)

// llama is also SmolLM and SmolLM2, and in GGUF, Mistral and Mixtral.
func llama(b *builder) {
	attention := b.attention()
	attention.slide(0, 0)
	llamaLayers(b, attention)
}

// mistral is Llama with an optional sliding window.
func mistral(b *builder) {
	attention := b.attention()
	attention.slide(b.Integer(0, "sliding_window"), 0)
	llamaLayers(b, attention)
}

// mixtral is Mistral with experts.
func mixtral(b *builder) {
	attention := b.attention()
	attention.slideAll(b.Integer(0, "sliding_window"))
	llamaLayers(b, attention)
}

func llamaLayers(b *builder, attention *attention) {
	b.Ignore("max_window_layers")
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		if len(b.declaredExperts()) > 0 {
			b.Only("norm_topk_prob", true)
			return attention.block(l), b.mixture(l, b.Size("intermediate_size"), true)
		}
		return attention.block(l), b.dense(l, b.Flag(false, "mlp_bias"))
	})
}

// smolLM3 is Llama with some layers that take no positions.
func smolLM3(b *builder) {
	attention := b.attention()
	b.Only("use_sliding_window", false)
	b.Ignore("sliding_window", "max_window_layers")
	attention.slide(0, 0)
	// Despite its name, no_rope_layers is 1 for the layers that do rotate.
	rotates, interval := b.Integers("no_rope_layers"), b.SizeOr(4, "no_rope_layer_interval")
	if rotates != nil && len(rotates) < b.depth {
		b.Failf("setting no_rope_layers has %d entries for %d layers", len(rotates), b.depth)
	}
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		block := attention.block(l)
		if rotates == nil && (l.index+1)%interval == 0 || rotates != nil && rotates[l.index] == 0 {
			block.Rope = nil
		}
		return block, b.dense(l, b.Flag(false, "mlp_bias"))
	})
}

// smolLM3FromGGUF restates which layers rotate, which only later files say.
func smolLM3FromGGUF(c *checkpoint.Checkpoint) {
	var layers []any
	for _, rotates := range c.Flags("attention.rope_pattern") {
		if rotates {
			layers = append(layers, 1.0)
		} else {
			layers = append(layers, 0.0)
		}
	}
	if layers != nil {
		c.Set("no_rope_layers", layers)
	}
}
