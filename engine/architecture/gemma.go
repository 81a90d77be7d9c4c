package architecture

import (
	"math"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
)

var (
	mixerOutputNorm       = checkpoint.Named("post_attention_layernorm", "post_attention_norm")
	feedForwardInputNorm  = checkpoint.Named("pre_feedforward_layernorm", "ffn_norm")
	feedForwardOutputNorm = checkpoint.Named("post_feedforward_layernorm", "post_ffw_norm")
)

// sandwiched is the usual residual connection with a norm on the block's output too.
func (b *builder) sandwiched(l layer, input, output checkpoint.Name, outputEpsilon float64) blocks.Sum {
	sum := b.sum(l.Scope, input)
	sum.OutputNorm = b.norm(l.Scope, output, b.hidden)
	sum.OutputNorm.Epsilon = outputEpsilon
	return sum
}

// normOutputs connects every block so.
func (b *builder) normOutputs(epsilon float64) {
	b.residuals.layer = func(l layer) (_, _ blocks.Residual) {
		return b.sandwiched(l, checkpoint.MixerNorm, mixerOutputNorm, epsilon),
			b.sandwiched(l, feedForwardInputNorm, feedForwardOutputNorm, epsilon)
	}
}

// gemma reads what Gemma 3 and 4 share, and returns each layer's kind.
func (b *builder) gemma() (types []string) {
	b.activation, b.activationNames = device.Activation{Kind: device.GeGLU}, []any{"gelu_pytorch_tanh"}
	b.Only("hidden_activation", b.activationNames...)
	b.Only("use_bidirectional_attention", false, "vision")
	b.normOutputs(b.epsilon)
	b.network.EmbeddingScale = float32(math.Sqrt(float64(b.hidden)))
	b.network.LogitCap = float32(b.Positive(0, "final_logit_softcapping"))
	return b.layerTypes(lastOfEvery(b.SizeOr(6, "sliding_window_pattern")), fullAttention, slidingAttention)
}

// gemma3 has a window, and a rotary embedding of their own, in most layers.
func gemma3(b *builder) {
	b.centredNorms = true
	types, full := b.gemma(), b.unrotatedAttention()
	b.Only("v_head_dim", float64(full.KeySize))
	full.Scale = float32(1 / math.Sqrt(b.Positive(float64(full.KeySize), "query_pre_attn_scalar")))
	sliding := full.copy()
	sliding.Window = b.Integer(0, "sliding_window")
	full.rope = b.rotaryOf(fullAttention, b.Positive(1e6, "rope_theta")).whole(full.KeySize)
	localTheta := b.Positive(1e4, "rope_local_base_freq", slidingTheta)
	sliding.rope = b.rotaryOf(slidingAttention, localTheta).whole(full.KeySize)
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		attention := full
		if types[l.index] == slidingAttention {
			attention = sliding
		}
		return attention.normed(l, full.KeySize, full.KeySize), b.dense(l, false)
	})
}

// gemma3FromGGUF restores the attention's scale as llama.cpp does, which knows the 27B model by its depth.
func gemma3FromGGUF(c *checkpoint.Checkpoint) {
	const depthOf27B = 62
	if c.Depth() == depthOf27B {
		c.Set("query_pre_attn_scalar", float64(c.Size("hidden_size")/c.Size("num_attention_heads")))
	}
	if c.Integer(0, "sliding_window") == 0 {
		c.Set(slidingLayers, 1.0)
	}
	typesFromPattern(c, 6)
}
