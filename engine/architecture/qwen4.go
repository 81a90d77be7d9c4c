package architecture

import (
	"slices"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
)

var (
	nGramTable = checkpoint.Named("ple.ple_embedding.ngram_embedding", "/per_layer_token_embd")
	nGramShard = checkpoint.Named("ple.ple_embedding.ngram_embedding.shard_#", "")
)

const compressRatios = "attention.compress_ratios"

// qwen4Exp is Qwen3.8-Flash-Next. GGUF has no other name for these layers, so a file without experts is dense.
func qwen4Exp(b *builder) { qwen4Layers(b, !b.GGUF() || b.InAnyLayer(checkpoint.Router)) }

// qwen4MoE is Qwen3.5's MoE with several residual streams, sparse attention, and a table of n-gram embeddings.
func qwen4MoE(b *builder) { qwen4Layers(b, true) }

// qwen4Dense has no experts.
func qwen4Dense(b *builder) { qwen4Layers(b, false) }

func qwen4Layers(b *builder, sparse bool) {
	q := qwen4{b.qwenHybrid(indexedAttention), b.Size("hc_count")}
	b.network.ComparedWidth, b.network.StateWidth = q.streams*b.hidden, q.streams*(b.hidden+1)
	// The checkpoint holds the hashing constants that these would give.
	b.Ignore("ngram_vocab_size_base", "make_ngram_vocab_size_divisible_by", "split_ngram_parts",
		"number_of_conv_states")
	b.Ignore("mtp", "num_mtp_layers", "mtp_layer_types") // the draft head's own settings
	b.Ignore("ngram_size", "heads_per_ngram", "ple_embed_dim", "ple_conv_kernel_size")
	withNGrams := b.Integers("ple_layer_ids") // counted from 1
	b.residuals = residuals{
		layer: func(l layer) (mixer, feedForward blocks.Residual) {
			mixer = q.connection(l.Scope, "attn_hyper_connection", "hc_attn", true)
			if slices.Contains(withNGrams, l.index+1) {
				mixer = q.nGrams(l, mixer)
			}
			return mixer, q.connection(l.Scope, "mlp_hyper_connection", "hc_ffn", true)
		},
		final: func() blocks.Residual { return q.connection(b.top, "hyper_connection_mixer", "output_hc", false) },
	}
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		mixer := q.mixer(l)
		if attention, ok := mixer.(*blocks.Attention); ok {
			attention.Indexer = q.indexer(l)
		}
		if !sparse {
			return mixer, b.dense(l, false)
		}
		return mixer, q.experts(l)
	})
}

type qwen4 struct {
	*qwenHybrid
	streams int
}

// streamNorm normalises each stream on its own.
func (q qwen4) streamNorm(scope *checkpoint.Scope, name checkpoint.Name) device.Norm {
	norm := q.norm(scope, name, q.streams*q.hidden)
	norm.Size = q.hidden
	return norm
}

func (q qwen4) connection(scope *checkpoint.Scope, folder, gguf string, written bool) blocks.Residual {
	named := func(own, other string) checkpoint.Name { return checkpoint.Named(folder+"."+own, gguf+"_"+other) }
	rank, width := q.Size("hc_lowrank"), q.streams*q.hidden
	streams := blocks.Streams{
		Count: q.streams, Norm: q.streamNorm(scope, named("hc_norm", "norm")),
		Up: scope.Linear(named("input_mix_weight_up", "up"), width, rank, false),
	}
	down := named("input_mix_weight_down", "down")
	if !written {
		streams.Down = scope.Linear(down, rank, width, false)
		return streams
	}
	first, inject := scope.Adjoining(checkpoint.Named("", gguf+"_down_inject"), down,
		named("block_inject_weight", "inject"), rank, q.streams, width)
	streams.Down, streams.Inject = first.Part(rank, nil), inject
	return streams
}

func (q qwen4) indexer(l layer) *blocks.Indexer {
	q.Only("indexer_kv_heads", 1.0)
	heads, size, pool := q.Size("indexer_n_heads"), q.Size("indexer_head_dim"), q.Size("indexer_compress_ratio")
	// GGUF gives each layer a ratio, and means full attention by 0.
	ratios := q.Integers(compressRatios)
	if q.Has(compressRatios) && (l.index >= len(ratios) || ratios[l.index] != pool) {
		q.Refuse(compressRatios)
	}
	indexer := &blocks.Indexer{
		Heads: heads, Pool: pool, Budget: q.Size("indexer_budget") / pool, Rope: q.rope,
		QueryNorm: q.norm(l.Scope, indexerQueryNorm, size), KeyNorm: q.norm(l.Scope, indexerKeyNorm, size),
	}
	indexer.Query, indexer.Key = l.IndexerProjections(heads, size, q.hidden, q.hidden)
	q.checkIndexer(indexer, size)
	return indexer
}

func (q qwen4) nGrams(l layer, residual blocks.Residual) blocks.Residual {
	named := func(name string) checkpoint.Name { return checkpoint.Named("ple."+name, "ple_"+name) }
	constants := func(folder, gguf string, count int) []int64 {
		return l.Constants(checkpoint.Named("ple.ple_embedding."+folder, "ple."+gguf), count)
	}
	length, size, width := q.SizeOr(3, "ngram_size"), q.SizeOr(q.hidden, "ple_embed_dim"), q.streams*q.hidden
	heads := (length - 1) * q.SizeOr(8, "heads_per_ngram")
	if heads == 0 || size%heads != 0 {
		q.Failf("n-gram embeddings of %d values cannot be divided among %d heads", size, heads)
		return residual
	}
	table := device.NGramTable{
		Table:       l.Sharded(nGramTable, nGramShard, size/heads),
		Separator:   int32(q.FirstInteger("eos_token_id")),
		Multipliers: constants("layer_multipliers", "layer_multipliers", length),
		Sizes:       constants("ngram_heads_vocab_sizes", "head_vocab_sizes", heads),
		Offsets:     constants("ngram_heads_offsets", "head_offsets", heads),
	}
	n := &blocks.NGrams{
		Residual: residual, NGramTable: table,
		Key:     l.Linear(checkpoint.Named("ple.key_proj", "ple_key"), width, size, false),
		Value:   l.Linear(checkpoint.Named("ple.value_proj", "ple_value"), q.hidden, size, false),
		KeyNorm: q.streamNorm(l.Scope, named("norm_key")), QueryNorm: q.streamNorm(l.Scope, named("norm_query")),

		ConvolutionNorm: q.streamNorm(l.Scope, named("norm_conv")),
		Convolution: device.Convolution{
			Taps:     l.Matrix(device.Vector, named("conv1d"), width, q.SizeOr(4, "ple_conv_kernel_size")),
			Dilation: length,
		},
	}
	for head := 0; head < heads && !q.Failed(); head++ {
		if first, count := n.Offsets[head], n.Sizes[head]; first < 0 || count < 1 || count > int64(n.Table.Rows)-first {
			q.Failf("tensor %s has %d rows, but n-gram head %d needs %d from row %d: a shard may be missing",
				n.Table.Name, n.Table.Rows, head, count, first)
		}
	}
	return n
}

func qwen4ExpFromGGUF(c *checkpoint.Checkpoint) {
	qwenHybridFromGGUF(c)
	c.Set("output_gate_type", "sigmoid")
	c.Require(compressRatios)
	if !c.IsList(compressRatios) && c.Integer(0, compressRatios) == 0 { // no layer's attention is sparse
		c.Refuse(compressRatios)
	}
	c.Set("indexer_compress_ratio", float64(slices.Max(append(c.Integers(compressRatios), 1))))
	var layers []any
	for _, index := range c.Integers("ple.layers") {
		layers = append(layers, float64(index+1))
		heads := (c.Size("ngram_size") - 1) * c.Size("heads_per_ngram")
		c.Set("ple_embed_dim", float64(heads*c.Size("embedding_length_per_layer_input")))
	}
	c.Set("ple_layer_ids", layers)
}
