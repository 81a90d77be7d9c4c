package architecture

import (
	"math"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
)

var (
	v4QueryDown    = checkpoint.Named("attn.wq_a", "attn_q_a")
	v4QueryNorm    = checkpoint.Named("attn.q_norm", "attn_q_a_norm")
	v4Query        = checkpoint.Named("attn.wq_b", "attn_q_b")
	v4KeyValue     = checkpoint.Named("attn.wkv", "attn_kv")
	v4KeyValueNorm = checkpoint.Named("attn.kv_norm attn.norm", "attn_kv_a_norm")
	v4OutputGroups = checkpoint.Named("attn.wo_a", "attn_output_a")
	v4Output       = checkpoint.Named("attn.wo_b", "attn_output_b")
	v4IndexerQuery = checkpoint.Named("attn.indexer.wq_b", "indexer.attn_q_b")
	expertTable    = checkpoint.Named("ffn.gate.tid2eid", "ffn_gate_tid2eid")
)

var deepSeekV4Spellings = map[string]string{
	"embed_tokens": "embed", "/lm_head": "/head", "input_layernorm": "attn_norm",
	"post_attention_layernorm": "ffn_norm", "self_attn.": "attn.", "mlp.": "ffn.", "block_sparse_moe.": "ffn.",
	"mlp.gate.e_score_correction_bias": "ffn.gate.bias", "mlp.shared_experts.gate_proj": "ffn.shared_experts.w1",
	"mlp.shared_experts.up_proj": "ffn.shared_experts.w3", "mlp.shared_experts.down_proj": "ffn.shared_experts.w2",
}

// Its kinds of layer, beside those with a window alone.
const (
	compressedSparse  = "compressed_sparse_attention"
	heavilyCompressed = "heavily_compressed_attention"
)

// deepSeekV4 has compressed attention, mixed residual streams, and early layers that route by token id.
func deepSeekV4(b *builder) {
	v := &deepSeekV4Parts{builder: b, size: b.Size("head_dim")}
	b.Only(keyValueHeads, 1.0)
	b.Only("v_head_dim", float64(v.size))
	b.Only("norm_topk_prob", true)
	b.Ignore("embedding_length_out", "expert_dtype")
	b.Ignore("dspark_block_size", "dspark_markov_rank", "dspark_target_layer_ids") // a draft head's
	v.readRopes()
	b.mixStreams(true)
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) { return v.attention(l), v.mixture(l) })
}

type deepSeekV4Parts struct {
	*builder
	size                 int // of a head
	rope, compressedRope *device.Rope
}

// readRopes reads two sets of settings, or the publisher's one, whose scaling is for the layers that compress.
func (v *deepSeekV4Parts) readRopes() {
	const shareKey = "partial_rotary_factor"
	rotated := v.SizeOr(int(float64(v.size)*v.Positive(0.125, shareKey)), "qk_rope_head_dim", "rotary_dim")
	if rotated > v.size {
		v.Failf("heads of %d values cannot have %d of them rotated", v.size, rotated)
	}
	v.Only(shareKey, float64(rotated)/float64(v.size))
	// Some quantisers have saved these too, which repeat the others.
	v.Only("qk_nope_head_dim", float64(v.size-rotated))
	v.Only("rope_interleave", true)
	v.Ignore("compress_rope_parameters")
	plain, compressed := v.rotary(), v.rotary()
	compressed.theta = v.Positive(160000, "compress_rope_theta", "attention.compress_rope_freq_base")
	if all := v.ropeParameters(); all.Has("main") {
		all.Require("compress")
		plain.parameters, compressed.parameters = all.Object("main"), all.Object("compress")
	} else {
		plain.parameters = v.Blank()
		all.Set("rope_theta", nil)
		all.SetDefaults(settings{"attention_factor": 1.0})
	}
	read := func(r rotary) *device.Rope {
		r.parameters.Only(shareKey, float64(rotated)/float64(v.size))
		rope := r.rope(rotated)
		rope.Neighbours = true
		return rope
	}
	v.rope, v.compressedRope = read(plain), read(compressed)
}

// compression returns the tokens in each of a layer's groups, or 0, and whether an indexer chooses among them.
func (v *deepSeekV4Parts) compression(l layer) (tokens int, indexed bool) {
	const sparseRate, heavyRate = 4, 128
	rates := v.Object("compress_rates")
	byKind := map[string]int{
		compressedSparse:  v.SizeOr(rates.SizeOr(sparseRate, compressedSparse), "compress_rate_csa"),
		heavilyCompressed: v.SizeOr(rates.SizeOr(heavyRate, heavilyCompressed), "compress_rate_hca"),
	}
	v.Ignore("compress_ratios") // layer_types comes first
	if types := v.perLayer("layer_types", slidingAttention, compressedSparse, heavilyCompressed); types != nil {
		return byKind[types[l.index]], types[l.index] == compressedSparse
	}
	v.Require("compress_ratios")
	tokens = v.IntegerAt(l.index, 0, "compress_ratios")
	return tokens, tokens == sparseRate
}

func (v *deepSeekV4Parts) attention(l layer) *blocks.CompressedAttention {
	heads, rank := v.Size("num_attention_heads"), v.Size("q_lora_rank")
	a := &blocks.CompressedAttention{
		Causal: device.Causal{
			Heads: heads, KeyValueHeads: 1, KeySize: v.size, ValueSize: v.size, Window: v.Size("sliding_window"),
			Scale: float32(1 / math.Sqrt(float64(v.size))),
		},
		QueryDown: l.Linear(v4QueryDown, rank, v.hidden, false), QueryNorm: v.norm(l.Scope, v4QueryNorm, rank),
		Query: l.Linear(v4Query, heads*v.size, rank, false), HeadNorm: v.weightless(v.size),
		KeyValue: l.Linear(v4KeyValue, v.size, v.hidden, false), KeyValueNorm: v.norm(l.Scope, v4KeyValueNorm, v.size),
		Rope: v.rope, Sinks: l.Vector(sinks, heads),
	}
	groups := v.Size("o_groups", "attention.output_group_count")
	groupRank := v.Size("o_lora_rank", "attention.output_lora_rank")
	if heads%groups != 0 {
		v.Failf("%d attention heads cannot form %d equal groups", heads, groups)
	}
	stacked := l.Grouped(v4OutputGroups, groups, groupRank, heads*v.size/groups)
	for group := 0; group < groups && !v.Failed(); group++ {
		a.OutputGroups = append(a.OutputGroups, stacked.Part(groupRank, checkpoint.From(group*groupRank)))
	}
	a.Output = l.Linear(v4Output, v.hidden, groups*groupRank, false)

	indexer := &blocks.Indexer{
		Heads: v.Size("index_n_heads", "indexer_n_heads"), Budget: v.Size("index_topk", "indexer_budget"),
	}
	indexerSize := v.Size("index_head_dim", "indexer_head_dim")
	tokens, indexed := v.compression(l)
	if tokens > 0 {
		a.Rope = v.compressedRope
		a.PooledValue, a.Compressor = v.compressor(l, "attn.compressor.", "attn_compressor_", v.size, tokens, indexed)
	}
	if indexed {
		a.Indexer, indexer.Pool = indexer, tokens
		indexer.Query = l.Linear(v4IndexerQuery, indexer.Heads*indexerSize, rank, false)
		indexer.HeadWeights = l.Linear(indexerWeights, indexer.Heads, v.hidden, false)
		indexer.Key, indexer.Compressor = v.compressor(l, "attn.indexer.compressor.", "indexer_compressor_",
			indexerSize, tokens, true)
	}
	return a
}

// compressor returns the map to the values that are pooled, and what pools them. It takes the start of their names.
func (v *deepSeekV4Parts) compressor(
	l layer, folder, gguf string, size, tokens int, overlaps bool,
) (device.Linear, *blocks.Compressor) {
	width := size
	if overlaps {
		width *= 2
	}
	if size < 2*len(v.compressedRope.Frequencies) {
		v.Failf("the pooled vectors of layer %d are smaller than their rotated part", l.index)
	}
	return l.Linear(checkpoint.Named(folder+"wkv", gguf+"kv"), width, v.hidden, false), &blocks.Compressor{
		Gate: l.Linear(checkpoint.Named(folder+"wgate", gguf+"gate"), width, v.hidden, false),
		Pooler: device.Pooler{
			Tokens: tokens, Overlaps: overlaps, Rope: v.compressedRope,
			Bias: l.Matrix(device.Vector, checkpoint.Named(folder+"ape", gguf+"ape"), tokens, width),
			Norm: v.norm(l.Scope, checkpoint.Named(folder+"norm", gguf+"norm"), size),
		},
	}
}

func (v *deepSeekV4Parts) mixture(l layer) blocks.Block {
	width := v.Size("moe_intermediate_size")
	mixture := v.scored(l, checkpoint.ExpertShape{Width: width, Hidden: v.hidden}, device.BySqrtSoftplus)
	byToken := l.index < v.Integer(3, "num_hash_layers", "hash_layer_count")
	if types := v.perLayer("mlp_layer_types", "hash_moe", "moe"); types != nil {
		byToken = types[l.index] == "hash_moe"
	}
	if router := &mixture.Router; byToken {
		router.Table = l.ExpertTable(expertTable, v.network.Embedding.Rows, router.TopK, router.Weights.Rows)
	} else {
		v.steer(l, mixture)
	}
	v.share(l, mixture, width, 1)
	return v.boundBySwiGLULimit(l, mixture)
}
