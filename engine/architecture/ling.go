package architecture

import (
	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
)

var (
	lingDecay = checkpoint.Named("self_attn.f_proj", "ssm_f_a")
	lingGate  = checkpoint.Named("self_attn.g_proj", "ssm_g_a")

	lingSpellings = map[string]string{
		"embed_tokens": "word_embeddings", "self_attn.": "attention.", "self_attn.o_proj": "attention.dense",
		"mlp.gate.e_score_correction_bias": "mlp.gate.expert_bias",
	}
	lingKeys = map[string]string{
		"model_max_length": "max_position_embeddings", "short_conv_kernel_size": "linear_conv_kernel_dim",
		"kda_lower_bound": "linear_lower_bound", "score_function": "scoring_func", "kda.safe_gate": "kda_safe_gate",
		"expert_swiglu_limit_list": ggufRoutedBounds, "share_expert_swiglu_limit_list": ggufOtherBounds,
		"moe_renormalize": "norm_topk_prob", "num_expert_group": "n_group",
		"moe_shared_expert_intermediate_size": "shared_expert_intermediate_size",
	}
)

// ling3 is Kimi Delta Attention with gates of full rank, and latent attention with a gate for each head.
func ling3(b *builder) {
	b.Set("linear_head_dim", float64(b.SizeOr(b.SizeOr(128, "head_dim"), "linear_head_dim")))
	for _, key := range []string{"no_kda_lora", "moe_router_enable_expert_bias", "linear_silu", "use_qk_norm"} {
		b.Only(key, true)
	}
	b.Only("use_nGPT", false)
	b.Only("use_kda_lora", false)
	b.Only("gated_attention_proj_granularity_type", "head_wise")
	b.Only("group_norm_size", 1.0)
	b.Ignore("mtp_loss_scaling_factor", "mtp_use_kda", "router_dtype", "max_window_layers")
	// The publisher counts this share of head_dim. Whatever it is, all of qk_rope_head_dim turns.
	b.Set("partial_rotary_factor", nil)
	b.ropeParameters().Set("partial_rotary_factor", nil)
	attention := b.rotatedLatent()
	delta := b.kda(attention.Heads, b.Object("linear_attn_config"))
	if !b.Flag(true, "kda_safe_gate") {
		delta.lowerBound = 0
	}
	types := b.layerTypes(lastOfEvery(b.SizeOr(6, "layer_group_size")), fullAttention, linearAttention)
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		feedForward := b.denseOrBiased(l)
		routed, shared := b.NumberAt(l.index, 0, ggufRoutedBounds), b.NumberAt(l.index, 0, ggufOtherBounds)
		if b.sparse(l) {
			bound(feedForward, device.BoundedAfterSiLU, routed, shared)
		}
		if types[l.index] == linearAttention {
			return delta.block(l, delta.fullRank(l, lingDecay), delta.fullRank(l, lingGate)), feedForward
		}
		mixer := attention.block(l)
		mixer.Gate = l.Linear(attentionGate, attention.Heads, b.hidden, false)
		return mixer, feedForward
	})
}

func lingFromGGUF(c *checkpoint.Checkpoint) {
	typesFromHeads(c, fullAttention, linearAttention)
	latentFromGGUF(c)
}
