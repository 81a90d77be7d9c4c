package architecture

import (
	"slices"

	"github.com/moeval/moeval/engine/blocks"
)

// miniMaxM2 normalises queries and keys across all their heads, and has a biased router with no groups.
func miniMaxM2(b *builder) {
	attention := b.partlyRotatedAttention(1)
	b.Only("qk_norm_type", "per_layer")
	b.Only("use_routing_bias", true)
	// The published settings keep these from MiniMax M1, with values that do nothing.
	for _, kind := range []string{"full_attention", "linear_attention", "mlp"} {
		b.Only("layernorm_"+kind+"_beta", 1.0)
	}
	if slices.ContainsFunc(b.Integers("attn_type_list"), func(kind int) bool { return kind != 1 }) {
		b.Refuse("attn_type_list")
	}
	b.Ignore("mlp_intermediate_size", "shared_moe_mode", "use_mtp", "num_mtp_modules", "mtp_transformer_layers")
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		mixer := attention.normed(l, attention.Heads*attention.KeySize, attention.KeyValueHeads*attention.KeySize)
		return mixer, b.biasedMixture(l, b.SizeOr(b.Size("intermediate_size"), "moe_intermediate_size"), b.hidden, 0)
	})
}
