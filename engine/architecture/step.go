package architecture

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
)

var (
	stepSpellings = map[string]string{
		"mlp.experts.": "moe.", "mlp.gate": "moe.gate", "mlp.gate_proj": "mlp.gate_proj",
		"mlp.e_score_correction_bias": "moe.router_bias", "mlp.shared_experts.": "share_expert.",
	}
	stepKeys = map[string]string{
		"num_attention_groups": keyValueHeads, "moe_top_k": "num_experts_per_tok",
		"norm_expert_weight":        "norm_topk_prob",
		"moe_router_scaling_factor": "routed_scaling_factor", "moe_router_activation": "scoring_func",
		"share_expert_dim": "shared_expert_intermediate_size", "share_expert_dims": "shared_expert_intermediate_size",
		"swiglu_limits": ggufRoutedBounds, "swiglu_limits_shared": ggufOtherBounds,
		"moe_every_n_layer": "moe_layer_freq", "moe_every_n_layers": "moe_layer_freq",
	}
)

// step3p5 has more heads in its sliding layers, a gate for each head, and bounds on SwiGLU that differ by layer.
func step3p5(b *builder) {
	b.centredNorms = true
	alwaysOn := []string{"use_head_wise_attn_gate", "use_moe", "use_moe_router_bias", "zero_centered", "gating"}
	for _, key := range alwaysOn {
		b.Only(key, true)
	}
	b.Only("att_impl_type", "GQA")
	b.Set("use_qk_norm", nil)          // Step 3.7 says false, but has the norms, and its own code applies them
	b.Only("use_rope_layers", []any{}) // which means all
	b.Only("yarn_only_types", []any{fullAttention})
	b.Ignore("need_fp32_gate", "max_seq_len", "max_position_embedding", "mtp_layer_types", "mtp_mlp_layer_types")
	types := b.layerTypes(func(int) bool { return true }, fullAttention, slidingAttention)
	attentions := stepAttentions(b, types)
	listed := stepSparseLayers(b)
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		attention := attentions[types[l.index]]
		mixer := attention.normed(l, attention.KeySize, attention.KeySize)
		mixer.Gate = l.Linear(attentionGate, attention.Heads, b.hidden, false)
		sparse := b.sparse(l)
		if listed != nil && !b.Has("mlp_layer_types") {
			sparse = slices.Contains(listed, l.index)
		}
		var feedForward blocks.Block
		if sparse {
			feedForward = b.biasedMixture(l, b.Size("moe_intermediate_size"), b.hidden, 1)
		} else {
			feedForward = b.dense(l, b.Flag(false, "mlp_bias"))
		}
		routed, other := b.NumberAt(l.index, 0, ggufRoutedBounds), b.NumberAt(l.index, 0, ggufOtherBounds)
		return mixer, bound(feedForward, device.BoundedAfterSiLU, routed, other)
	})
}

// stepSparseLayers returns the layers that have experts, which are a list or a text such as "3,4,5"; nil if unsaid.
func stepSparseLayers(b *builder) (layers []int) {
	const key = "moe_layers_enum"
	if !b.IsText(key) {
		return b.Integers(key)
	}
	for number := range strings.FieldsSeq(strings.ReplaceAll(b.Text("", key), ",", " ")) {
		index, err := strconv.Atoi(number)
		if err != nil {
			b.Refuse(key)
		}
		layers = append(layers, index)
	}
	return layers
}

// stepAttentions returns the settings of each kind of layer that there is.
func stepAttentions(b *builder, types []string) map[string]*attention {
	full, other := b.unrotatedAttention(), b.Object("attention_other_setting")
	size := full.KeySize
	full.Scale = float32(1 / math.Sqrt(b.Positive(float64(size), "query_pre_attn_scalar")))
	b.Only("v_head_dim", float64(size))
	other.Only("attention_type", slidingAttention)
	other.Only("head_dim", float64(size))
	other.Only("true_head_dim", float64(size))
	sliding := full.copy()
	heads := b.SizeOr(other.SizeOr(full.Heads, "num_attention_heads"), "num_sliding_attention_heads")
	sliding.Heads = b.overridden(types, slidingAttention, "num_attention_heads", heads, full.Heads)
	groups := b.SizeOr(full.KeyValueHeads, "swa_num_key_value_heads")
	sliding.KeyValueHeads = other.SizeOr(groups, "num_attention_groups")
	sliding.Window = b.Integer(0, "sliding_window")

	// The publisher lists these two by layer.
	listed := func(key, kind string, fallback float64) float64 {
		value := b.NumberAt(slices.Index(types, kind), fallback, key)
		for index := range types {
			if types[index] == kind && b.NumberAt(index, fallback, key) != value || value == 0 {
				b.Refuse(key)
			}
		}
		return value
	}
	attentions := map[string]*attention{fullAttention: full, slidingAttention: sliding}
	for _, kind := range []string{fullAttention, slidingAttention} {
		if !slices.Contains(types, kind) {
			continue
		}
		theta, share := listed("rope_theta", kind, 1e4), listed("partial_rotary_factors", kind, 1)
		if b.GGUF() && kind == fullAttention {
			share, b.paddedDivisors = 0.5, size/2 // as llama.cpp assumes
		} else if b.GGUF() {
			theta = b.Positive(1e4, slidingTheta)
		}
		attentions[kind].rope = b.rotaryOf(kind, theta).partial(size, share)
	}
	return attentions
}

func stepFromGGUF(c *checkpoint.Checkpoint) {
	slides := typesFromPattern(c, 1)
	splitByKind(c, "num_attention_heads", "num_sliding_attention_heads", slides)
	splitByKind(c, keyValueHeads, "swa_num_key_value_heads", slides)
	sparseByTensors(c)
}
