package architecture

import (
	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
)

var (
	indexerQueryNorm = checkpoint.Named("self_attn.indexer.q_layernorm self_attn.indexer.q_norm self_attn.index_q_norm",
		"indexer.q_norm")
	indexerKeyNorm = checkpoint.Named("self_attn.indexer.k_layernorm self_attn.indexer.k_norm self_attn.index_k_norm",
		"indexer.k_norm")
	indexerKeyBias = checkpoint.Named("self_attn.indexer.k_norm.bias", "indexer.k_norm.bias")
	indexerWeights = checkpoint.Named("self_attn.indexer.weights_proj", "indexer.proj")
)

const ggufIndexerTypes = "attention.indexer.types"

// indexers is the settings of DeepSeek's sparse attention, in which an indexer's queries come from the low-rank ones.
type indexers struct {
	*builder
	heads, size, pool, budget int
	chosen                    bool // some layer so far has made a choice
}

func (b *builder) indexers() *indexers {
	b.Ignore("index_share_for_mtp_iteration", "attention.indexer.index_share_mtp") // which only a draft head heeds
	x := &indexers{
		builder: b, heads: b.Size("index_n_heads", "indexer_n_heads"), pool: 1,
		size: b.Size("index_head_dim", "indexer_head_dim"), budget: b.Size("index_topk", "indexer_budget"),
	}
	for index := 0; index < b.depth && !b.Failed(); index++ {
		b.network.CarriesChoice = x.reuses(index) || b.network.CarriesChoice
	}
	return x
}

// reuses reports whether a layer takes the latest choice in place of making its own.
func (x *indexers) reuses(index int) bool {
	const patternKey = "index_topk_pattern"
	period, offset := x.SizeOr(1, "index_topk_freq"), x.Integer(2, "index_skip_topk_offset")
	x.Ignore(patternKey)
	switch {
	case x.Has("indexer_types"):
		types := x.perLayer("indexer_types", "full", "shared")
		return types != nil && types[index] == "shared"
	case x.Has(ggufIndexerTypes):
		return !x.FlagAt(index, ggufIndexerTypes)
	case x.IsList(patternKey):
		types := x.perLayer(patternKey, "full", "shared")
		return types != nil && types[index] == "shared"
	case x.Has(patternKey):
		pattern := x.Text("", patternKey)
		if index >= len(pattern) || pattern[index] != 'F' && pattern[index] != 'S' {
			x.Failf("setting %s must have an F or an S for layer %d", patternKey, index)
			return false
		}
		return pattern[index] == 'S'
	}
	return max(index-offset+1, 0)%period != 0
}

// block returns a layer's indexer. rope may be nil.
func (x *indexers) block(l layer, rope *device.Rope) *blocks.Indexer {
	indexer := &blocks.Indexer{
		Heads: x.heads, Pool: x.pool, Budget: x.budget / x.pool, Carried: x.network.CarriesChoice,
	}
	if x.reuses(l.index) {
		if !x.chosen {
			x.Failf("layer %d is to reuse an indexer's choice, but no earlier layer makes one", l.index)
		}
		l.SpareIndexer()
		return indexer
	}
	x.chosen, indexer.Rope = true, rope
	x.checkIndexer(indexer, x.size)
	x.weighIndexer(l, indexer, x.size, 1e-6)
	return indexer
}

// weighIndexer gives an indexer its maps, and a LayerNorm for its keys.
func (b *builder) weighIndexer(l layer, indexer *blocks.Indexer, size int, epsilon float64) {
	indexer.HeadWeights = l.Linear(indexerWeights, indexer.Heads, b.hidden, false)
	indexer.KeyNorm = device.Norm{
		Weights: l.Vector(indexerKeyNorm, size), Bias: l.Vector(indexerKeyBias, size), Epsilon: epsilon,
	}
	indexer.Query, indexer.Key = l.IndexerProjections(indexer.Heads, size, b.Size("q_lora_rank"), b.hidden)
}

func (b *builder) checkIndexer(indexer *blocks.Indexer, size int) {
	if indexer.Budget < max(indexer.Local, 1) || indexer.Rope != nil && size < 2*len(indexer.Rope.Frequencies) {
		b.Failf("the indexer's budget is less than the blocks that it must keep, " +
			"or its heads are smaller than their rotated part")
	}
}
