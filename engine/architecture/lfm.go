package architecture

import (
	"slices"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
)

var (
	convolutionInput  = checkpoint.Named("conv.in_proj", "shortconv.in_proj")
	convolutionTaps   = checkpoint.Named("conv.conv", "shortconv.conv")
	convolutionOutput = checkpoint.Named("conv.out_proj", "shortconv.out_proj")
	lfmFinalNorm      = checkpoint.Named("embedding_norm", "token_embd_norm")

	lfmSpellings = map[string]string{
		"input_layernorm": "operator_norm", "post_attention_layernorm": "ffn_norm",
		"self_attn.o_proj": "self_attn.out_proj", "self_attn.q_norm": "self_attn.q_layernorm",
		"self_attn.k_norm": "self_attn.k_layernorm", "mlp.gate_proj": "feed_forward.w1",
		"mlp.up_proj": "feed_forward.w3", "mlp.down_proj": "feed_forward.w2", "mlp.": "feed_forward.",
		"block_sparse_moe.": "feed_forward.", "mlp.e_score_correction_bias": "feed_forward.expert_bias",
	}
	lfmKeys = map[string]string{
		"norm_eps": "rms_norm_eps", "block_norm_eps": "rms_norm_eps", "tie_embedding": "tie_word_embeddings",
		"num_dense_layers": "first_k_dense_replace", "shortconv.l_cache": "conv_L_cache",
		"num_heads": "num_attention_heads", "block_dim": "hidden_size", "conv_dim": "hidden_size",
		"conv_dim_out": "hidden_size", "theta": "rope_theta",
	}
)

// lfm2 mixes tokens by a gated short convolution in most layers.
func lfm2(b *builder) {
	width := lfm2Width(b)
	lfmLayers(b, func(l layer) blocks.Block { return b.gated(l, denseNetwork, width, false) })
}

func lfm2MoE(b *builder) {
	steered := b.Flag(!b.GGUF() || b.InAnyLayer(checkpoint.SelectionBias), "use_expert_bias")
	lfmLayers(b, func(l layer) blocks.Block {
		if !b.sparse(l) {
			return b.dense(l, false)
		}
		shape := checkpoint.ExpertShape{Width: b.Size("moe_intermediate_size"), Hidden: b.hidden}
		mixture := b.scored(l, shape, device.BySigmoid)
		if steered {
			b.steer(l, mixture)
		}
		return mixture
	})
}

// lfm2Width applies the rule by which the dense models derive their networks' width.
func lfm2Width(b *builder) int {
	b.Ignore("intermediate_size")
	width, multiple := b.SizeOr(b.SizeOr(1, "intermediate_size"), "block_ff_dim"), b.SizeOr(256, "block_multiple_of")
	factor := b.Positive(1, "block_ffn_dim_multiplier")
	if !b.Flag(!b.GGUF(), "block_auto_adjust_ff_dim") {
		return width
	}
	width = 2 * width / 3
	if b.Null("block_ffn_dim_multiplier") {
		return max(width, 1)
	}
	return max(device.Pieces(int(min(factor*float64(width), 1<<31)), multiple), 1) * multiple
}

func lfmLayers(b *builder, feedForward func(layer) blocks.Block) {
	b.Only("use_pos_enc", true)
	b.Only("block_use_swiglu", true)
	b.Only("block__name_mlp", "parallel_mlp_merged")
	b.Ignore("block_use_xavier_init", "conv_use_xavier_init", "block_mlp_init_scale", "block_out_init_scale")
	attention, taps, biased := b.attention(), b.Size("conv_L_cache"), b.Flag(false, "conv_bias")
	listed := b.Integers("full_attn_idxs")
	attends := func(index int) bool { return listed == nil || slices.Contains(listed, index) }
	types := b.layerTypes(attends, fullAttention, "conv")
	b.residuals.final = func() blocks.Residual { return b.sum(b.top, lfmFinalNorm) }
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		if types[l.index] == fullAttention {
			return attention.normed(l, attention.KeySize, attention.KeySize), feedForward(l)
		}
		input := l.Projection(convolutionInput, 3*b.hidden, b.hidden, biased)
		convolution := l.Stored(device.Vector, convolutionTaps, b.hidden, taps).Biased(biased).All()
		return &blocks.ShortConvolution{
			Before: input.Part(b.hidden, nil), After: input.Part(b.hidden, checkpoint.From(b.hidden)),
			Value:       input.Part(b.hidden, checkpoint.From(2*b.hidden)),
			Convolution: device.Convolution{Taps: convolution.Weights, Bias: convolution.Bias, Dilation: 1, Bare: true},
			Output:      l.Linear(convolutionOutput, b.hidden, b.hidden, biased),
		}, feedForward(l)
	})
}

func lfmFromGGUF(c *checkpoint.Checkpoint) {
	typesFromHeads(c, fullAttention, "conv")
	dropZeros(c, keyValueHeads)
}
