package architecture

import (
	"slices"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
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

// miniMaxM3 has gpt-oss's activation, and an indexer by which each key-value head keeps its best blocks of tokens.
func miniMaxM3(b *builder) {
	b.centredNorms = true
	b.Only("use_gemma_norm", true)
	b.Only("qk_norm_type", "per_head")
	b.Only("use_routing_bias", true)
	b.Ignore("num_mtp_modules")
	limit, sharpness := float32(b.Positive(7, "swiglu_limit")), float32(b.Positive(1.702, "swiglu_alpha"))
	b.activation = device.Activation{
		Kind: device.ClampedSwiGLU, Sharpness: sharpness, GateBound: limit, ValueBound: limit,
	}
	b.activationNames = []any{"swigluoai", "silu"} // transformers writes the second for the first
	attention, sparse := b.partlyRotatedAttention(0.5), b.Object("sparse_attention_config")
	sparse.Only("use_sparse_attention", true)
	sparse.Only("sparse_score_type", "max")
	sparse.Only("sparse_init_block", 0.0)
	sparse.Ignore("sparse_disable_index_value") // were they not disabled, their tensors would be left over
	const listKey = "sparse_attention_freq"
	indexed := func(index int) bool { return sparse.Has(listKey) && sparse.FlagAt(index, listKey) }
	sparse.Ignore(listKey)
	types := b.layerTypes(indexed, indexedAttention, fullAttention)

	indexer := blocks.Indexer{
		ByHead: true, Rope: attention.rope,
		Heads:  sparse.SizeOr(b.SizeOr(4, "index_n_heads", "indexer_n_heads"), "sparse_num_index_heads"),
		Pool:   sparse.SizeOr(b.SizeOr(128, "index_block_size", "attention.indexer.block_size"), "sparse_block_size"),
		Budget: sparse.SizeOr(b.SizeOr(16, "index_topk_blocks", "indexer_budget"), "sparse_topk_blocks"),
		Local: sparse.SizeOr(b.SizeOr(1, "index_local_blocks", "attention.indexer.local_blocks"),
			"sparse_local_block"),
	}
	size := sparse.SizeOr(b.SizeOr(128, "index_head_dim", "indexer_head_dim"), "sparse_index_dim")
	width, denseWidth := b.Size("intermediate_size", "moe_intermediate_size"), b.Size("dense_intermediate_size")
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		mixer := attention.normed(l, attention.KeySize, attention.KeySize)
		if types[l.index] == indexedAttention {
			mixer.Indexer = miniMaxIndexer(attention, l, indexer, size)
		}
		if !b.sparse(l) {
			return mixer, b.gated(l, denseNetwork, denseWidth, false)
		}
		return mixer, b.biasedMixture(l, width, b.hidden, 1)
	})
}

func miniMaxIndexer(a *attention, l layer, indexer blocks.Indexer, size int) *blocks.Indexer {
	if indexer.Heads != a.KeyValueHeads {
		a.Failf("the indexer has %d heads, but must have one for each of %d key-value heads", indexer.Heads,
			a.KeyValueHeads)
	}
	a.checkIndexer(&indexer, size)
	indexer.QueryNorm, indexer.KeyNorm = a.norm(l.Scope, indexerQueryNorm, size), a.norm(l.Scope, indexerKeyNorm, size)
	indexer.Query, indexer.Key = l.IndexerProjections(indexer.Heads, size, a.hidden, a.hidden)
	return &indexer
}

// miniMaxM3FromGGUF gives an indexer to the layers that have experts, as llama.cpp does.
func miniMaxM3FromGGUF(c *checkpoint.Checkpoint) {
	c.Rename("intermediate_size", "dense_intermediate_size")
	first := c.Integer(0, "first_k_dense_replace")
	setKinds(c, "layer_types", func(layer int) bool { return layer >= first }, indexedAttention, fullAttention)
}
