package architecture

import (
	"slices"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
)

// llama4 attends within chunks in the layers that take positions, and scales its queries by position in the others.
// Its routing weights multiply the experts' inputs.
func llama4(b *builder) {
	b.PairsRotated = true // in the publisher's own files too
	b.Ignore("for_llm_compressor")
	attention, normed := b.attention(), b.Flag(true, "use_qk_norm")
	temperature := device.Temperature{
		Strength: b.Number(0.1, "attn_scale"), Period: b.SizeOr(8192, "floor_scale"), Offset: 1,
	}
	// The first published settings have a 4 for true.
	if b.Only("attn_temperature_tuning", true, false, 4.0); b.Is("attn_temperature_tuning", false) {
		temperature = device.Temperature{}
	}
	// Despite its name, no_rope_layers is 1 for the layers that do rotate.
	listed, interval := b.Integers("no_rope_layers"), b.SizeOr(4, "no_rope_layer_interval")
	b.Only("nope_layer_interval", float64(interval))
	rotates := func(index int) bool {
		if len(listed) > 0 {
			return b.FlagAt(index, "no_rope_layers")
		}
		return !lastOfEvery(interval)(index)
	}
	types := b.layerTypes(rotates, "chunked_attention", fullAttention)
	sparse, step := b.Integers("moe_layers"), b.Integer(1, "interleave_moe_layer_step")
	width, denseWidth := b.Size("intermediate_size"), b.Size("intermediate_size_mlp")
	b.Ignore("num_local_experts", "num_experts_per_tok") // which a dense model has too
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		mixer := attention.block(l)
		if chunk := b.Integer(0, "attention_chunk_size"); types[l.index] != fullAttention {
			mixer.Chunk = chunk
		}
		if !rotates(l.index) {
			mixer.Rope, mixer.Temperature = nil, temperature
		} else if normed {
			mixer.QueryNorm, mixer.KeyNorm = b.weightless(attention.KeySize), b.weightless(attention.KeySize)
		}
		routed := step > 0 && lastOfEvery(step)(l.index)
		if b.IsList("moe_layers") {
			routed = slices.Contains(sparse, l.index)
		}
		if !routed {
			return mixer, b.gated(l, denseNetwork, denseWidth, false)
		}
		mixture := b.routed(l, checkpoint.ExpertShape{Width: width, Hidden: b.hidden})
		mixture.Router.Scoring, mixture.WeighsInputs, mixture.Shared = device.BySigmoid, true, b.shared(l, width)
		return mixer, mixture
	})
}

// llama4FromGGUF assumes what llama.cpp does: only Maverick lacks the norm of queries and keys, and a window of 0 means
// that every layer is full and takes positions.
func llama4FromGGUF(c *checkpoint.Checkpoint) {
	const maverickExperts = 128
	c.Rename("intermediate_size", "intermediate_size_mlp")
	c.Rename("moe_intermediate_size", "intermediate_size")
	c.Rename(slidingLayers, "no_rope_layer_interval")
	c.Set("use_qk_norm", c.Integer(0, "num_experts") != maverickExperts)
	if c.Integer(1, "sliding_window") == 0 {
		c.Set("attention_chunk_size", nil)
		c.Set("no_rope_layer_interval", float64(c.Depth()+1))
	}
}
