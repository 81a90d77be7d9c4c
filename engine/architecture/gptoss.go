package architecture

import (
	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
)

// gptOSS has attention sinks, a window in every other layer, biases throughout, and its own activation.
func gptOSS(b *builder) {
	b.Require("rope_parameters", "rope_scaling")
	attention := b.attention()
	attention.inputBias = b.Flag(true, "attention_bias")
	attention.outputBias = attention.inputBias
	attention.slide(b.Size("sliding_window"), 0)
	if !b.Has("layer_types") {
		for index := 1; index < len(attention.windows); index += 2 {
			attention.windows[index] = 0
		}
	}
	limit := float32(b.Positive(7, "swiglu_limit"))
	b.activation = device.Activation{Kind: device.ClampedSwiGLU, Sharpness: 1.702, GateBound: limit, ValueBound: limit}
	b.Ignore("initial_context_length") // which the rotary settings repeat
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		mixer := attention.block(l)
		mixer.Sinks = l.Vector(sinks, attention.Heads)
		width := b.SizeOr(b.Size("intermediate_size"), "moe_intermediate_size")
		mixture := b.routed(l, checkpoint.ExpertShape{Width: width, Hidden: b.hidden, Biased: true, Alternating: true})
		mixture.Router.Renormalise = true
		return mixer, mixture
	})
}

// gptOSSFromGGUF restores a setting of every gpt-oss model that GGUF has no key for.
func gptOSSFromGGUF(c *checkpoint.Checkpoint) {
	c.Object("rope_scaling").SetDefaults(settings{"truncate": false})
}
