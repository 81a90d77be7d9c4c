package architecture

import (
	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
)

// museGlimmer has Gemma's norms and bounded logits, gated attention that takes positions only within its windows, and
// weightless norms of the embeddings, the queries and the keys.
func museGlimmer(b *builder) {
	b.centredNorms = true
	b.Only("hidden_activation", b.activationNames...)
	b.normOutputs(b.Positive(1e-8, "post_norm_eps"))
	b.residuals.final = func() blocks.Residual {
		b.centredNorms = false
		return b.sum(b.top, checkpoint.FinalNorm)
	}
	b.network.EmbeddingNorm = b.weightless(b.hidden)
	b.network.LogitScale = float32(b.Positive(1, "output_multiplier", "logits_scaling"))
	b.network.LogitCap = float32(b.Positive(0, "final_logit_softcapping"))

	attention, sharpness := b.attention(), float32(b.Positive(1, "qk_scale_factor"))
	theta := b.ropeParameters().Positive(b.rotary().theta, "rope_theta")
	b.Only(slidingTheta, theta)
	isFull := func(index int) bool { return (b.depth-1-index)%4 == 0 }
	types := b.layerTypes(isFull, fullAttention, slidingAttention)
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		mixer, size := attention.block(l), attention.KeySize
		mixer.Gate = l.Linear(attentionGate, attention.Heads*size, b.hidden, false)
		mixer.QueryNorm, mixer.KeyNorm = b.weightless(size), b.weightless(size)
		mixer.Scale *= sharpness
		if b.GGUF() {
			mixer.Scale *= l.Uniform(checkpoint.QueryNorm, size) * l.Uniform(checkpoint.KeyNorm, size)
		}
		if types[l.index] == slidingAttention {
			mixer.Window = b.Size("sliding_window")
		}
		usual := theta
		if b.GGUF() && mixer.Window == 0 || !b.GGUF() && isFull(l.index) {
			usual = 0
		}
		if own := b.NumberAt(l.index, usual, "layer_rope_theta"); own == 0 {
			mixer.Rope = nil
		} else if own != theta {
			b.Refuse("layer_rope_theta")
		}
		return mixer, b.dense(l, false)
	})
}

func museGlimmerFromGGUF(c *checkpoint.Checkpoint) { typesFromPattern(c, 4) }
