package architecture

import (
	"slices"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
)

var graniteSpellings = map[string]string{
	"mlp.gate_up_proj": "shared_mlp.input_linear", "mlp.shared_experts.gate_up_proj": "shared_mlp.input_linear",
	"mlp.down_proj": "shared_mlp.output_linear", "mlp.shared_experts.down_proj": "shared_mlp.output_linear",
}

// granite is Llama or Mixtral with four multipliers. Granite 4 adds a shared expert, and may have Mamba2 in most layers
// and no positions in the rest.
func granite(b *builder) {
	attention := b.attention()
	attention.Scale = float32(b.Positive(float64(attention.Scale), "attention_multiplier"))
	b.Only("position_embedding_type", "rope", "nope")
	if b.Text("rope", "position_embedding_type") == "nope" || b.Null("position_embedding_type") ||
		b.GGUF() && !b.ropeParameters().Flag(true, "finetuned") {
		attention.rope = nil
	}
	b.network.EmbeddingScale = float32(b.Positive(1, "embedding_multiplier"))
	b.network.LogitScale = float32(1 / b.Positive(1, "logits_scaling"))
	b.residualScale = float32(b.Positive(1, "residual_multiplier"))
	b.Only("norm_topk_prob", true)
	b.Only("normalization_function", "rmsnorm")
	b.Ignore("init_method")

	types := b.perLayer("layer_types", fullAttention, linearAttention)
	var mamba func(layer) *blocks.Mamba2
	if slices.Contains(types, linearAttention) || b.Has("mamba_n_heads") {
		mamba = b.mamba2()
	}
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		if types != nil && types[l.index] == linearAttention {
			return mamba(l), graniteFeedForward(b, l)
		}
		return attention.block(l), graniteFeedForward(b, l)
	})
}

// graniteFeedForward minds that Granite 4's dense models have only the shared network.
func graniteFeedForward(b *builder, l layer) blocks.Block {
	width := b.Size("intermediate_size")
	shared := b.Integer(0, "shared_intermediate_size", "shared_expert_intermediate_size")
	if !b.InAnyLayer(checkpoint.Router) && len(b.declaredExperts()) == 0 {
		b.Ignore("num_experts_per_tok")
		if shared > 0 {
			width = shared
		}
		return b.gated(l, denseNetwork, width, b.Flag(false, "mlp_bias"))
	}
	mixture := b.mixture(l, width, true)
	if shared > 0 {
		mixture.Shared = b.shared(l, shared)
	}
	return mixture
}

// graniteFromGGUF minds that a Granite 4 model with attention in every layer, such as Micro, is converted to one of the
// older architectures, and keeps the sizes of the Mamba2 layers that it lacks.
func graniteFromGGUF(c *checkpoint.Checkpoint) {
	c.Ignore("linear_conv_kernel_dim", "linear_key_head_dim", "linear_num_key_heads", "linear_num_value_heads",
		"ssm.inner_size")
}

func graniteHybridFromGGUF(c *checkpoint.Checkpoint) {
	typesFromHeads(c, fullAttention, linearAttention)
	mambaFromGGUF(c)
}
