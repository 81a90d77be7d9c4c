package architecture

import (
	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
)

// glm4MoE is GLM-4.5 to 4.7: half-rotated attention, and DeepSeek V3's experts.
func glm4MoE(b *builder) {
	attention := b.partlyRotatedAttention(0.5)
	attention.outputBias = false
	normed := b.Flag(b.InAnyLayer(checkpoint.QueryNorm), "use_qk_norm")
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		if normed {
			return attention.normed(l, attention.KeySize, attention.KeySize), b.denseOrBiased(l)
		}
		return attention.block(l), b.denseOrBiased(l)
	})
}

var (
	poolGate = checkpoint.Named("self_attn.indexer.index_kpool_compress_gate", "indexer_compressor_gate")
	poolBias = checkpoint.Named("self_attn.indexer.index_kpool_compress_ape", "indexer_compressor_ape")
)

// glm5Next is GLM-5.3-Flash: Kimi Delta Attention, latent attention without positions whose indexer pools its keys,
// and mixed residual streams.
func glm5Next(b *builder) {
	attention, indexers, nested := b.latent(), b.indexers(), b.Object("linear_attn_config")
	attention.normEpsilon = b.epsilon
	b.Only("qk_rope_head_dim", 0.0)
	for _, key := range []string{
		"mla_use_nope", "mhc", "index_kpool_compress", "index_kpool_always_select_tail",
		"attention.indexer.kpool_select_tail",
	} {
		b.Only(key, true)
	}
	b.Ignore("indexer_rope_interleave", "rope_theta", "moe_router_dtype") // nothing is rotated
	nested.Ignore("kda_layers", "full_attn_layers")                       // which repeat layer_types
	nested.Only("safe_gate", true)
	indexers.pool = b.Size("index_kpool", "attention.indexer.kpool")
	delta := b.kda(attention.Heads, nested)
	types := b.layerTypes(lastOfEvery(4), indexedAttention, linearAttention, fullAttention)
	b.mixStreams(false)
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		feedForward := b.boundBySwiGLULimit(l, b.denseOrBiased(l))
		if types[l.index] == linearAttention {
			return delta.block(l, delta.lowRank(l, "f"), delta.lowRank(l, "g")), feedForward
		}
		mixer := attention.block(l)
		mixer.Indexer = indexers.block(l, nil)
		if !indexers.reuses(l.index) {
			bias := l.Matrix(device.Vector, poolBias, indexers.pool, indexers.size)
			mixer.Indexer.Compressor = &blocks.Compressor{Pooler: device.Pooler{Tokens: indexers.pool, Bias: bias}}
			// Quantisers pass over it, since it is a bare parameter.
			mixer.Indexer.Compressor.Gate.Weights = l.Matrix(device.RouterWeights, poolGate, indexers.size, b.hidden)
		}
		return mixer, feedForward
	})
}

func glm5NextFromGGUF(c *checkpoint.Checkpoint) {
	typesFromHeads(c, indexedAttention, linearAttention)
	latentFromGGUF(c)
}
