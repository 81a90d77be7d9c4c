package architecture

import (
	"slices"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
)

var (
	deltaTaps   = checkpoint.Named("linear_attn.conv1d", "ssm_conv1d")
	deltaRates  = checkpoint.Named("linear_attn.A_log self_attn.A_log", "ssm_a")
	deltaBias   = checkpoint.Named("linear_attn.dt_bias self_attn.dt_bias", "ssm_dt.bias ssm_dt")
	deltaNorm   = checkpoint.Named("linear_attn.norm self_attn.o_norm", "ssm_norm")
	deltaOutput = checkpoint.Named("linear_attn.out_proj", "ssm_out")

	sharedExpertGate = checkpoint.Named("mlp.shared_expert_gate", "ffn_gate_inp_shexp")
)

// qwenHybrid is the settings of the families that mix Gated DeltaNet with gated attention.
type qwenHybrid struct {
	*attention
	delta      checkpoint.DeltaShape
	taps       int
	outputGate device.Activation
	types      []string
	interval   int // without types, every layer of this many has attention
}

func (b *builder) qwenHybrid(attentionKinds ...string) *qwenHybrid {
	b.centredNorms = true
	// Text has the same position on all three axes of a multimodal rotary embedding.
	b.ropeParameters().Ignore("mrope_section", "mrope_interleaved")
	b.Ignore("mamba_ssm_dtype", "mtp_use_dedicated_embeddings")
	b.Only("attn_output_gate", true)
	q := &qwenHybrid{
		attention: b.partlyRotatedAttention(0.25), taps: b.Size("linear_conv_kernel_dim"),
		outputGate: device.Activation{Kind: device.SwiGLU},
		types:      b.perLayer("layer_types", append(attentionKinds, fullAttention, linearAttention)...),
		interval:   b.SizeOr(4, "full_attention_interval"),
		delta: checkpoint.DeltaShape{
			KeyHeads: b.Size("linear_num_key_heads"), ValueHeads: b.Size("linear_num_value_heads"),
			KeySize: b.Size("linear_key_head_dim"), ValueSize: b.Size("linear_value_head_dim"), Hidden: b.hidden,
		},
	}
	q.gated = true
	b.Only("output_gate_type", "silu", "swish", "sigmoid")
	if b.Text("", "output_gate_type") == "sigmoid" {
		q.outputGate = device.Activation{Kind: device.SigmoidGate}
	}
	if q.delta.ValueHeads%q.delta.KeyHeads != 0 {
		b.Failf("%d value heads of linear attention cannot share %d key heads evenly", q.delta.ValueHeads,
			q.delta.KeyHeads)
	}
	return q
}

func (q *qwenHybrid) recurrent(l layer) bool {
	if q.types != nil {
		return q.types[l.index] == linearAttention
	}
	return (l.index+1)%q.interval != 0
}

func (q *qwenHybrid) mixer(l layer) blocks.Mixer {
	if !q.recurrent(l) {
		return q.normed(l, q.KeySize, q.KeySize)
	}
	d, p := q.delta, l.DeltaProjections(q.delta)
	keys, values := d.KeyHeads*d.KeySize, d.ValueHeads*d.ValueSize
	taps := l.Stored(device.Vector, deltaTaps, 2*keys+values, q.taps)
	convolved := func(linear device.Linear, first int) blocks.Convolved {
		part := taps.Part(linear.Weights.Rows, checkpoint.From(first))
		return blocks.Convolved{Linear: linear, Convolution: device.Convolution{Taps: part.Weights, Dilation: 1}}
	}
	return &blocks.DeltaNet{
		KeySize: d.KeySize, ValueSize: d.ValueSize, KeyHeadOf: p.KeyHeadOf,
		Query: convolved(p.Query, 0), Key: convolved(p.Key, keys), Value: convolved(p.Value, 2*keys), Beta: p.Beta,
		Decay: blocks.Chain{p.Decay}, DecayBias: l.Vector(deltaBias, d.ValueHeads),
		DecayRate: l.Rates(deltaRates, d.ValueHeads),
		Gate:      blocks.Chain{p.Gate}, Activation: q.outputGate,
		Norm:   device.Norm{Weights: l.Vector(deltaNorm, d.ValueSize), Epsilon: q.epsilon},
		Output: l.Linear(deltaOutput, q.hidden, values, false),
	}
}

// experts is a softmax mixture, and a shared expert with a gate of its own.
func (q *qwenHybrid) experts(l layer) *blocks.Mixture {
	q.Ignore("intermediate_size")
	mixture := q.mixture(l, q.Size("moe_intermediate_size"), q.Flag(true, "norm_topk_prob"))
	mixture.Shared = q.shared(l, q.Size("shared_expert_intermediate_size"))
	mixture.SharedGate.Weights = l.Matrix(device.RouterWeights, sharedExpertGate, 1, q.hidden)
	return mixture
}

func qwen3Next(b *builder) {
	q := b.qwenHybrid()
	dense, step := b.Integers("mlp_only_layers"), b.SizeOr(1, "decoder_sparse_step")
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		if slices.Contains(dense, l.index) || (l.index+1)%step != 0 {
			return q.mixer(l), b.dense(l, false)
		}
		return q.mixer(l), q.experts(l)
	})
}

// qwen35 is also the dense Qwen3.6 and Qwen3.8.
func qwen35(b *builder) {
	q := b.qwenHybrid()
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) { return q.mixer(l), b.dense(l, false) })
}

func qwen35MoE(b *builder) {
	q := b.qwenHybrid()
	b.Only("norm_topk_prob", true)
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) { return q.mixer(l), q.experts(l) })
}

func qwenHybridFromGGUF(c *checkpoint.Checkpoint) {
	c.Set("linear_value_head_dim", float64(c.Size("ssm.inner_size"))/float64(c.Size("linear_num_value_heads")))
	c.TilesValueHeads = c.Flag(c.TilesValueHeads, "ssm.v_head_reordered")
	recurrent := c.Flags("attention.recurrent_layers")
	if c.IsList("num_key_value_heads") {
		recurrent = recurrentByHeads(c)
	}
	if recurrent != nil {
		var types []any
		for _, linear := range recurrent[:min(len(recurrent), c.Depth())] {
			kind := fullAttention
			if linear {
				kind = linearAttention
			}
			types = append(types, kind)
		}
		c.Set("layer_types", types)
	}
}
