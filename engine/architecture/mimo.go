package architecture

import (
	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
)

// miMoV2 has scaled values that are shorter than the keys. Its sliding layers have sinks and more key-value heads.
func miMoV2(b *builder) {
	full := b.unrotatedAttention()
	full.ValueSize, full.outputBias = b.Size("v_head_dim"), false
	b.Only("swa_num_attention_heads", float64(full.Heads))
	b.Only("swa_head_dim", float64(full.KeySize))
	b.Only("swa_v_head_dim", float64(full.ValueSize))
	b.Ignore("attention_chunk_size") // which repeats the window
	sliding := full.copy()
	sliding.KeyValueHeads = b.SizeOr(2*full.KeyValueHeads, "swa_num_key_value_heads")
	sliding.Window = b.Size("sliding_window")
	if b.Has("sliding_window_size") {
		sliding.Window = b.Size("sliding_window_size") + 1 // which does not count the query
	}
	const usualShare, patternKey = 0.334, "hybrid_layer_pattern"
	full.rope = b.rotaryOf(fullAttention, b.Positive(5e6, "rope_theta")).partial(full.KeySize, usualShare)
	localTheta := b.Positive(1e4, "swa_rope_theta", slidingTheta)
	sliding.rope = b.rotaryOf(slidingAttention, localTheta).partial(full.KeySize, usualShare)
	listed := b.Has(patternKey)
	types := b.layerTypes(func(index int) bool {
		if listed {
			return !b.FlagAt(index, patternKey)
		}
		return index == 0 || lastOfEvery(6)(index)
	}, fullAttention, slidingAttention)
	hasSinks := map[string]bool{
		fullAttention:    b.Flag(false, "add_full_attention_sink_bias"),
		slidingAttention: b.Flag(true, "add_swa_attention_sink_bias"),
	}
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		attention := full
		if types[l.index] == slidingAttention {
			attention = sliding
		}
		mixer := attention.block(l)
		mixer.ValueScale = float32(b.Positive(1, "attention_value_scale", "attention.value_scale"))
		if hasSinks[types[l.index]] {
			mixer.Sinks = l.Vector(sinks, full.Heads)
		}
		if !b.sparse(l) {
			return mixer, b.dense(l, false)
		}
		return mixer, b.biasedMixture(l, b.Size("moe_intermediate_size"), b.hidden, 0)
	})
}

func miMoFromGGUF(c *checkpoint.Checkpoint) {
	slides := typesFromPattern(c, 1)
	splitByKind(c, keyValueHeads, "swa_num_key_value_heads", slides)
	sparseByTensors(c)
	for layer := range c.Depth() {
		if !slides(layer) && c.Layer(layer).Has(sinks) {
			c.Set("add_full_attention_sink_bias", true)
		}
	}
}
