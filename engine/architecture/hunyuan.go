package architecture

import "github.com/moeval/moeval/engine/blocks"

var (
	hunyuanSpellings = map[string]string{
		"mlp.router": "mlp.router.gate", "mlp.e_score_correction_bias": "mlp.expert_bias",
		"mlp.shared_experts.": "mlp.shared_mlp.",
	}
	hunyuanKeys = map[string]string{
		"router_scaling_factor": "routed_scaling_factor", "route_norm": "norm_topk_prob", "qk_norm": "use_qk_norm",
		"expert_hidden_dim": "moe_intermediate_size",
	}
)

// hunyuan3 is Qwen3's attention with DeepSeek V3's experts.
func hunyuan3(b *builder) {
	b.Only("moe_router_use_sigmoid", true)
	b.Only("moe_router_enable_expert_bias", true)
	b.Ignore("enable_moe_fp32_combine", "enable_attention_fp32_softmax", "enable_lm_head_fp32", "use_grouped_mm")
	attention := b.attention()
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		return attention.normed(l, attention.KeySize, attention.KeySize), b.denseOrBiased(l)
	})
}
