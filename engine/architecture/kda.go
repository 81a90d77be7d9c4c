package architecture

import (
	"strings"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
)

var (
	kdaBeta   = checkpoint.Named("self_attn.b_proj", "ssm_beta")
	kdaNarrow = checkpoint.Named("self_attn.fbg_a_proj", "")
	kdaGate   = checkpoint.Named("self_attn.g_proj", "ssm_g")
)

// kda is the settings of Kimi Delta Attention.
type kda struct {
	*builder
	heads, size, taps int
	lowerBound        float32 // of the log of the decay; 0 for none
}

// kda reads Moonshot's nested settings, or else transformers' flat ones.
func (b *builder) kda(usualHeads int, nested *checkpoint.Config) kda {
	k := kda{
		builder: b, heads: nested.SizeOr(b.SizeOr(usualHeads, "linear_num_heads"), "num_heads"),
		size:       nested.SizeOr(b.SizeOr(128, "linear_head_dim"), "head_dim"),
		taps:       nested.SizeOr(b.SizeOr(4, "linear_conv_kernel_dim"), "short_conv_kernel_size"),
		lowerBound: float32(nested.Number(b.Number(0, "linear_lower_bound"), "gate_lower_bound")),
	}
	if k.lowerBound >= 0 && nested.Has("gate_lower_bound") {
		nested.Refuse("gate_lower_bound")
	} else if k.lowerBound >= 0 && b.Has("linear_lower_bound") {
		b.Refuse("linear_lower_bound")
	}
	return k
}

// narrow is a map of the input to a few values: the first for the decay (f) or the gate (g), or that for beta (b).
func (k kda) narrow(l layer, name checkpoint.Name, letter string) device.Linear {
	return l.Among(kdaNarrow, name, []int{k.size, k.heads, k.size}, strings.Index("fbg", letter), k.hidden).All()
}

// lowRank is the two maps that make the decay (f) or the output gate (g).
func (k kda) lowRank(l layer, letter string) blocks.Chain {
	named := func(half string) checkpoint.Name {
		return checkpoint.Named("self_attn."+letter+"_"+half+"_proj", "ssm_"+letter+"_"+half)
	}
	return blocks.Chain{
		k.narrow(l, named("a"), letter), l.Linear(named("b"), k.heads*k.size, k.size, false),
	}
}

// fullRank is one map in their place.
func (k kda) fullRank(l layer, name checkpoint.Name) blocks.Chain {
	return blocks.Chain{l.Linear(name, k.heads*k.size, k.hidden, false)}
}

func (k kda) block(l layer, decay, gate blocks.Chain) *blocks.DeltaNet {
	width := k.heads * k.size
	maps := l.AttentionProjections(checkpoint.AttentionShape{
		Heads: k.heads, KeyValueHeads: k.heads, KeySize: k.size, ValueSize: k.size, Hidden: k.hidden,
	})
	convolved := func(linear device.Linear, letter string) blocks.Convolved {
		name := checkpoint.Named("self_attn."+letter+"_conv1d", "ssm_conv1d_"+letter)
		taps := l.Taps(name, strings.Index("qkv", letter), width, k.taps)
		return blocks.Convolved{Linear: linear, Convolution: device.Convolution{Taps: taps, Dilation: 1}}
	}
	d := &blocks.DeltaNet{
		KeySize: k.size, ValueSize: k.size, Beta: k.narrow(l, kdaBeta, "b"),
		Query: convolved(maps.Query, "q"), Key: convolved(maps.Key, "k"), Value: convolved(maps.Value, "v"),
		Decay: decay, DecayBias: l.Vector(deltaBias, width), DecayRate: l.Rates(deltaRates, k.heads),
		LowerBound: k.lowerBound, Gate: gate,
		Activation: device.Activation{Kind: device.SigmoidGate}, Norm: k.norm(l.Scope, deltaNorm, k.size),
		Output: l.Linear(checkpoint.Output, k.hidden, width, false),
	}
	for head := 0; head < k.heads && !k.Failed(); head++ {
		d.KeyHeadOf = append(d.KeyHeadOf, head)
	}
	return d
}
