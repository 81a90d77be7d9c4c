package architecture

import (
	"math"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
)

var (
	queryDown     = checkpoint.Named("self_attn.q_a_proj", "attn_q_a")
	queryDownNorm = checkpoint.Named("self_attn.q_a_layernorm", "attn_q_a_norm")
	queryUp       = checkpoint.Named("self_attn.q_b_proj", "attn_q_b")
	keyValueDown  = checkpoint.Named("self_attn.kv_a_proj_with_mqa", "attn_kv_a_mqa")
	bothDown      = checkpoint.Named("self_attn.qkv_a_proj", "")
	keyValueNorm  = checkpoint.Named("self_attn.kv_a_layernorm", "attn_kv_a_norm")
)

// latent is the settings of a family's latent attention.
type latent struct {
	*builder
	device.Causal
	rank, queryRank, sharedSize int
	rope                        *device.Rope
	pairsRotated                bool // neighbours turn together in the shared part
	normEpsilon                 float64
}

func (b *builder) latent() *latent {
	heads, own, shared := b.Size("num_attention_heads"), b.Size("qk_nope_head_dim"), b.Integer(0, "qk_rope_head_dim")
	b.Require("qk_rope_head_dim")
	b.Only("num_key_value_heads", float64(heads))
	b.Only("qk_head_dim", float64(own+shared))
	b.Only("attention_bias", false)
	b.Ignore("head_dim") // which transformers sets to the rotated size
	return &latent{
		builder: b, rank: b.Size("kv_lora_rank"), queryRank: b.Integer(0, "q_lora_rank"), sharedSize: shared,
		normEpsilon: 1e-6, // in most families the two inner norms keep this, whatever the model's
		Causal: device.Causal{
			Heads: heads, KeyValueHeads: heads, KeySize: own + shared, ValueSize: b.Size("v_head_dim"),
			Scale: float32(1 / math.Sqrt(float64(own+shared))),
		},
	}
}

// rotatedLatent is latent attention whose shared part turns, as DeepSeek V3's does.
func (b *builder) rotatedLatent() *latent {
	a := b.latent()
	a.rope, a.pairsRotated = b.rotary().whole(a.sharedSize), b.Flag(true, "rope_interleave")
	b.network.Layout = map[string]any{"rope_interleave": a.pairsRotated}
	// Here YaRN sharpens attention for the whole head, not only for its rotated part.
	if parameters := b.ropeParameters(); parameters.Text("", "rope_type", "type") == "yarn" {
		magnitude := yarnMagnitude(parameters.Positive(1, "factor"), parameters.Number(0, "mscale_all_dim"))
		a.Scale *= float32(magnitude * magnitude)
	}
	return a
}

func (a *latent) block(l layer) *blocks.LatentAttention {
	norm := func(name checkpoint.Name, size int) device.Norm {
		return device.Norm{Weights: l.Vector(name, size), Epsilon: a.normEpsilon}
	}
	queryOrder, keyOrder := checkpoint.From(0), checkpoint.From(a.rank)
	if a.pairsRotated && a.sharedSize > 1 {
		unpaired := checkpoint.Unpaired(a.sharedSize, a.sharedSize)
		queryOrder = checkpoint.Unpaired(a.KeySize, a.sharedSize)
		keyOrder = func(row int) int { return a.rank + unpaired(row) }
	}
	ranks, queries := []int{a.queryRank, a.rank + a.sharedSize}, a.Heads*a.KeySize
	down := l.Among(bothDown, keyValueDown, ranks, 1, a.hidden)
	block := &blocks.LatentAttention{
		Causal: a.Causal, Rope: a.rope,
		Latent: down.Part(a.rank, nil), LatentNorm: norm(keyValueNorm, a.rank),
	}
	if a.sharedSize > 0 {
		block.SharedKey = down.Part(a.sharedSize, keyOrder)
	}
	block.Output = l.Linear(checkpoint.Output, a.hidden, a.Heads*a.ValueSize, false)
	block.Key, block.Value = l.LatentExpansion(a.Heads, a.KeySize-a.sharedSize, a.ValueSize, a.rank)
	if a.queryRank == 0 {
		block.Query = l.Projection(checkpoint.Query, queries, a.hidden, false).Part(queries, queryOrder)
		return block
	}
	block.QueryDown = l.Among(bothDown, queryDown, ranks, 0, a.hidden).All()
	block.QueryNorm = norm(queryDownNorm, a.queryRank)
	block.Query = l.Projection(queryUp, queries, a.queryRank, false).Part(queries, queryOrder)
	return block
}

// latentFromGGUF restates the heads' sizes. Newer files describe the cache in the usual keys, and the
// heads in keys of their own.
func latentFromGGUF(c *checkpoint.Checkpoint) {
	c.Require("rotary_dim")
	shared := c.Integer(0, "rotary_dim")
	c.Set("qk_rope_head_dim", float64(shared))
	c.Set("qk_nope_head_dim", float64(c.SizeOr(c.Size("head_dim"), "attention.key_length_mla")-shared))
	c.Set("v_head_dim", float64(c.SizeOr(c.Size("v_head_dim"), "attention.value_length_mla")))
	c.Set("num_key_value_heads", nil)
	parameters := c.Object("rope_scaling")
	parameters.Only("magnitude_multiplier", 1.0) // which llama.cpp would also apply to the unrotated values
	if parameters.Has("yarn_log_multiplier") {
		strength := 10 * parameters.Number(0, "yarn_log_multiplier")
		parameters.Set("mscale", strength)
		parameters.Set("mscale_all_dim", strength)
	}
}
