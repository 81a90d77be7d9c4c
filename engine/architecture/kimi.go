package architecture

import (
	"slices"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
)

var (
	expertsDown = checkpoint.Named("block_sparse_moe.routed_expert_down_proj", "ffn_routed_down")
	expertsNorm = checkpoint.Named("block_sparse_moe.routed_expert_norm", "ffn_routed_norm")
	expertsUp   = checkpoint.Named("block_sparse_moe.routed_expert_up_proj", "ffn_routed_up")
)

// kimi is Kimi Linear: Kimi Delta Attention, and latent attention with no positions. Its settings switch
// on K3's attention over depth, gates, SiTU and latent experts, and K3.1's indexer.
func kimi(b *builder) {
	k := kimiParts{latent: b.latent(), linear: b.Object("linear_attn_config"), sparse: b.Object("dsa_config")}
	b.Require("mla_use_nope")
	b.Only("mla_use_nope", true)
	// Nothing is rotated, but settings carry the defaults.
	b.Ignore("rope_theta")
	b.ropeParameters().Ignore("rope_theta")
	b.ropeParameters().Only("rope_type", "default")
	b.Only("moe_router_activation_func", "sigmoid")
	b.Only("use_grouped_topk", true)
	if b.Text("", "hidden_act") == "situ" {
		b.activationNames = []any{"situ"}
		b.activation = device.Activation{
			Kind:       device.SiTU,
			GateBound:  float32(b.Positive(1, "activation_situ_beta")),
			ValueBound: float32(b.Positive(0, "activation_situ_linear_beta")),
		}
	}
	if b.Has("attn_res_block_size") {
		layers := b.Size("attn_res_block_size")
		b.attendOverDepth(layers)
		b.network.Layout = map[string]any{"attn_res_block_size": float64(layers)}
	}
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		if k.recurrent(l) {
			return k.deltaAttention(l), k.feedForward(l)
		}
		return k.attention(l), k.feedForward(l)
	})
}

type kimiParts struct {
	*latent
	linear, sparse *checkpoint.Config
}

// recurrent reads Moonshot's two lists of layers, which count from 1, or transformers' one.
func (k kimiParts) recurrent(l layer) bool {
	types, lists := k.perLayer("layer_types", linearAttention, fullAttention), k.linear.Has("kda_layers")
	recurrent := slices.Contains(k.linear.Integers("kda_layers"), l.index+1)
	if types != nil && !lists {
		recurrent = types[l.index] == linearAttention
	}
	full := k.linear.Integers("full_attn_layers")
	if types == nil && !lists ||
		full != nil && slices.Contains(full, l.index+1) == recurrent ||
		types != nil && (types[l.index] == linearAttention) != recurrent {
		k.Failf("layer_types and linear_attn_config do not agree on the kind of layer %d", l.index)
	}
	return recurrent
}

func (k kimiParts) deltaAttention(l layer) *blocks.DeltaNet {
	d := k.kda(k.Heads, k.linear)
	if k.linear.Flag(l.Has(kdaGate), "use_full_rank_gate") {
		return d.block(l, d.lowRank(l, "f"), d.fullRank(l, kdaGate))
	}
	return d.block(l, d.lowRank(l, "f"), d.lowRank(l, "g"))
}

func (k kimiParts) attention(l layer) *blocks.LatentAttention {
	block := k.block(l)
	if k.Flag(l.Has(attentionGate), "mla_use_output_gate") {
		block.Gate = l.Linear(attentionGate, k.Heads*k.ValueSize, k.hidden, false)
	}
	if !k.Has("dsa_config") {
		return block
	}
	k.sparse.Only("index_topk_freq", 1.0)
	k.sparse.Only("index_rope_dim", 0.0)
	k.sparse.Only("index_k_norm_type", "layernorm")
	k.sparse.Ignore("index_skip_topk_offset") // which matters only where layers share a choice
	if listed := k.sparse.Integers("dsa_layers"); listed != nil && !slices.Contains(listed, l.index+1) {
		k.sparse.Refuse("dsa_layers")
	}
	block.Indexer = &blocks.Indexer{
		Heads: k.sparse.Size("index_num_heads"), Pool: 1, Budget: k.sparse.Size("index_topk"),
	}
	k.weighIndexer(l, block.Indexer, k.sparse.Size("index_head_dim"), 1e-5)
	return block
}

func (k kimiParts) feedForward(l layer) blocks.Block {
	if !k.builder.sparse(l) {
		return k.dense(l, false)
	}
	size := k.SizeOr(k.hidden, "routed_expert_hidden_size")
	mixture := k.biasedMixture(l, k.Size("moe_intermediate_size"), size, 1)
	mixture.Router.Renormalise = mixture.Router.Renormalise && mixture.Router.TopK > 1
	if k.Has("routed_expert_hidden_size") {
		mixture.Down = l.Linear(expertsDown, size, k.hidden, false)
		mixture.Up = l.Linear(expertsUp, k.hidden, size, false)
		if k.Flag(l.Has(expertsNorm), "latent_moe_use_norm") {
			mixture.LatentNorm = k.norm(l.Scope, expertsNorm, size)
		}
	}
	return mixture
}

// attendOverDepth connects the blocks through the sums of groups of layers.
func (b *builder) attendOverDepth(layers int) {
	b.network.StateWidth = (1 + device.Pieces(b.depth, layers)) * b.hidden
	site := func(scope *checkpoint.Scope, norm checkpoint.Name, folder, gguf string, layersBegun int) blocks.BlockSums {
		score := scope.Product(checkpoint.Named(folder+"_res_norm", gguf+"_res_score"),
			checkpoint.Named(folder+"_res_proj", ""), b.hidden)
		return blocks.BlockSums{Sum: b.sum(scope, norm), Score: score, Finished: device.Pieces(layersBegun, layers)}
	}
	b.residuals = residuals{
		layer: func(l layer) (_, _ blocks.Residual) {
			mixer := site(l.Scope, checkpoint.MixerNorm, "self_attention", "attn", l.index)
			mixer.Closes = l.index%layers == 0
			return mixer, site(l.Scope, checkpoint.FeedForwardNorm, "mlp", "ffn", l.index+1)
		},
		final: func() blocks.Residual { return site(b.top, checkpoint.FinalNorm, "output_attn", "output", b.depth) },
	}
}

func kimiFromGGUF(c *checkpoint.Checkpoint) {
	typesFromHeads(c, fullAttention, linearAttention)
	c.Set("mla_use_nope", true)
	c.SetDefaults(settings{
		"mla_use_output_gate": c.InAnyLayer(attentionGate), "latent_moe_use_norm": c.InAnyLayer(expertsNorm),
	})
	if c.Has("activation_situ_beta") {
		c.Set("hidden_act", "situ")
	}
	latentFromGGUF(c)
}

// kimi31FromGGUF also restates the indexer's settings.
func kimi31FromGGUF(c *checkpoint.Checkpoint) {
	kimiFromGGUF(c)
	c.Rename("kda.head_count", "linear_num_heads")
	c.Only("attention.indexer.topk_freq", 1.0)
	c.Set("dsa_config", settings{
		"index_num_heads": float64(c.Size("indexer_n_heads")), "index_head_dim": float64(c.Size("indexer_head_dim")),
		"index_topk": float64(c.Size("indexer_budget")),
	})
}
