package architecture

import (
	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
)

// deepSeekV3 is also DeepSeek R1, Kimi K2 and GLM-4.7-Flash.
func deepSeekV3(b *builder) {
	attention := b.rotatedLatent()
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) { return attention.block(l), b.denseOrBiased(l) })
}

// deepSeekV32 adds an indexer to each layer.
func deepSeekV32(b *builder) { indexedDeepSeek(b, false) }

// glm5 is DeepSeek V3.2 with neighbours turning together in the indexer, whose choice later layers may reuse.
func glm5(b *builder) { indexedDeepSeek(b, true) }

func indexedDeepSeek(b *builder, neighbours bool) {
	attention, indexers := b.rotatedLatent(), b.indexers()
	b.perLayer("layer_types", indexedAttention)
	b.Ignore("moe_router_dtype")
	rope := *attention.rope
	rope.Neighbours = b.Flag(neighbours, "indexer_rope_interleave")
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		mixer := attention.block(l)
		mixer.Indexer = indexers.block(l, &rope)
		return mixer, b.denseOrBiased(l)
	})
}

// glm5FromGGUF takes a file that does not say which layers choose as llama.cpp does: GLM-5.2, which is the first to
// share choices, is also the first with a context of a million tokens.
func glm5FromGGUF(c *checkpoint.Checkpoint) {
	latentFromGGUF(c)
	if !c.Has(ggufIndexerTypes) && c.Integer(0, "max_position_embeddings") >= 1<<20 {
		c.SetDefaults(settings{"index_topk_freq": 4.0, "index_skip_topk_offset": 3.0})
	}
}

// deepSeekFromGGUF tells apart the files that name no gating function: GLM-4.7-Flash has a selection bias
// and sigmoid scores, and DeepSeek V2 has neither.
func deepSeekFromGGUF(c *checkpoint.Checkpoint) {
	latentFromGGUF(c)
	if !c.InAnyLayer(checkpoint.SelectionBias) {
		c.SetDefaults(settings{"scoring_func": "softmax"})
	}
}
