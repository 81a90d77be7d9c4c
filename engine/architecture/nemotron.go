package architecture

import (
	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
)

var (
	latentDown = checkpoint.Named("mixer.fc1_latent_proj", "ffn_latent_down")
	latentUp   = checkpoint.Named("mixer.fc2_latent_proj", "ffn_latent_up")

	nemotronSpellings = map[string]string{
		"embed_tokens": "embeddings", "norm": "norm_f", "input_layernorm": "norm",
		"self_attn.": "mixer.", "mamba.": "mixer.", "mlp.": "mixer.",
	}
	nemotronKeys = map[string]string{
		"layer_norm_epsilon": "rms_norm_eps", "norm_eps": "rms_norm_eps", "attention_head_dim": "head_dim",
		"mamba_num_heads": "mamba_n_heads", "mamba_head_dim": "mamba_d_head", "n_groups": "mamba_n_groups",
		"ssm_state_size": "mamba_d_state", "conv_kernel": "mamba_d_conv", "use_conv_bias": "mamba_conv_bias",
		"use_bias": "mamba_proj_bias", "mamba_dt_limit": "time_step_limit", "layers_block_type": "layer_types",
		"moe_shared_expert_intermediate_size": "shared_expert_intermediate_size",

		"mamba_num_groups": "mamba_n_groups", "mamba_state_dim": "mamba_d_state", "num_query_groups": keyValueHeads,
	}
)

// nemotronH has one block in each layer: Mamba2, attention without positions, or a feed-forward network without a gate.
func nemotronH(b *builder) {
	b.activation = device.Activation{Kind: device.SquaredReLU}
	b.Only("mlp_hidden_act", "relu2")
	b.Only("mamba_hidden_act", "silu")
	b.Only("attention_bias", false)
	b.Ignore("rope_theta", "partial_rotary_factor", "rotary_dim", "v_head_dim", // nothing is rotated
		"expand", "intermediate_size", "num_logits_to_keep", "rescale_prenorm_residual", "residual_in_fp32",
		"moe_shared_expert_overlap", "mtp_layers_block_type", "mtp_hybrid_override_pattern")
	b.Ignore("mamba_dt_min", "mamba_dt_max", "mamba_dt_init_floor") // older names for how it was first filled
	b.ropeParameters().Ignore("rope_theta", "rope_type", "partial_rotary_factor")
	attention, mamba := b.unrotatedAttention(), b.mamba2()
	b.Require("layer_types")
	types, biased := b.perLayer("layer_types", linearAttention, fullAttention, "mlp", "moe"), b.Flag(false, "mlp_bias")
	b.residuals.layer = func(l layer) (_, _ blocks.Residual) {
		sum := b.sum(l.Scope, checkpoint.MixerNorm)
		if kind := types[l.index]; kind == linearAttention || kind == fullAttention {
			return sum, nil
		}
		return nil, sum
	}
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		switch types[l.index] {
		case linearAttention:
			return mamba(l), nil
		case fullAttention:
			return attention.block(l), nil
		case "mlp":
			return nil, b.dense(l, biased)
		}
		return nil, nemotronMixture(b, l, biased)
	})
	// A dense model that transformers has saved has these too.
	b.Ignore("n_routed_experts", "n_shared_experts", "num_experts_per_tok", "moe_intermediate_size", "n_group",
		"topk_group", "norm_topk_prob", "routed_scaling_factor", "shared_expert_intermediate_size", "moe_latent_size")
}

func nemotronMixture(b *builder, l layer, biased bool) *blocks.Mixture {
	latent := b.Integer(0, "moe_latent_size")
	shape := checkpoint.ExpertShape{Width: b.Size("moe_intermediate_size"), Hidden: b.hidden, Ungated: true}
	if latent > 0 {
		shape.Hidden = latent
	}
	mixture := b.scored(l, shape, device.BySigmoid)
	b.steer(l, mixture)
	b.Only("n_shared_experts", 1.0)
	mixture.Shared = b.gated(l, sharedNetwork, b.Size("shared_expert_intermediate_size"), biased)
	if latent > 0 {
		mixture.Down = l.Linear(latentDown, latent, b.hidden, biased)
		mixture.Up = l.Linear(latentUp, b.hidden, latent, biased)
	}
	return mixture
}

// nemotronFromFolder reads the publisher's pattern of layers. The number of layers is the number of their kinds.
func nemotronFromFolder(c *checkpoint.Checkpoint) {
	const patternKey = "hybrid_override_pattern"
	if pattern := c.Text("", patternKey); !c.Has("layer_types") {
		var types []any
		for _, letter := range pattern {
			kind, known := map[rune]string{'M': linearAttention, '*': fullAttention, '-': "mlp", 'E': "moe"}[letter]
			if !known {
				c.Refuse(patternKey)
			}
			types = append(types, kind)
		}
		c.Require(patternKey)
		c.Set("layer_types", types)
	}
	c.Set("num_hidden_layers", float64(len(c.Texts("layer_types"))))
}

func nemotronFromGGUF(c *checkpoint.Checkpoint) {
	var types []any
	for layer := range c.Depth() {
		switch {
		case c.IntegerAt(layer, 0, keyValueHeads) > 0:
			types = append(types, fullAttention)
		case c.IntegerAt(layer, 0, "intermediate_size") == 0:
			types = append(types, linearAttention)
		case c.Layer(layer).Has(checkpoint.Router):
			types = append(types, "moe")
		default:
			types = append(types, "mlp")
		}
	}
	c.Set("layer_types", types)
	dropZeros(c, "intermediate_size")
	mambaFromGGUF(c)
	c.SetDefaults(settings{"rms_norm_eps": c.Positive(1e-5, "attention.layer_norm_epsilon")})
}
