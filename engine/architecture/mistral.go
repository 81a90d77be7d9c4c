package architecture

import (
	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
)

// ministral3 is Mistral with queries that grow with their position. It is also Devstral 2.
func ministral3(b *builder) {
	attention := b.attention()
	attention.slideAll(b.Integer(0, "sliding_window"))
	temperature := b.temperature()
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		mixer := attention.block(l)
		mixer.Temperature = temperature
		return mixer, b.dense(l, false)
	})
}

// ministral3FromGGUF restates YaRN's strength, which only this family's files keep unscaled.
func ministral3FromGGUF(c *checkpoint.Checkpoint) {
	if parameters := c.Object("rope_scaling"); parameters.Has("yarn_log_multiplier") {
		parameters.Set("mscale", 1.0)
		parameters.Set("mscale_all_dim", parameters.Number(0, "yarn_log_multiplier"))
	}
}

// mistral4 is DeepSeek V3 with such queries, and a softmax router.
func mistral4(b *builder) {
	// Here the rotated share is counted of the whole head.
	own, shared := b.Size("qk_nope_head_dim"), b.Size("qk_rope_head_dim")
	b.ropeParameters().Only("partial_rotary_factor", float64(shared)/float64(own+shared))
	b.ropeParameters().Set("partial_rotary_factor", nil)
	attention, temperature := b.rotatedLatent(), b.temperature()
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		mixer := attention.block(l)
		mixer.Temperature = temperature
		if !b.sparse(l) {
			return mixer, b.dense(l, false)
		}
		width := b.Size("moe_intermediate_size")
		mixture := b.scored(l, checkpoint.ExpertShape{Width: width, Hidden: b.hidden}, device.BySoftmax)
		b.share(l, mixture, width, 1)
		return mixer, mixture
	})
}
