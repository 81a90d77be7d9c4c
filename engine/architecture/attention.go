package architecture

import (
	"math"
	"slices"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
)

var (
	sinks         = checkpoint.Named("self_attn.sinks self_attn.attention_sink_bias self_attn.attn_sink", "attn_sinks")
	attentionGate = checkpoint.Named("self_attn.g_proj self_attn.gate_proj", "attn_gate")
)

// attention is the settings of a family's attention layers.
type attention struct {
	*builder
	device.Causal
	rope                  *device.Rope
	inputBias, outputBias bool
	gated                 bool  // each head's query is followed by its output gate
	noKeys, noValues      bool  // the layer has no such map
	windows               []int // for each layer, or nil
}

// attention reads the settings of heads that are rotated whole.
func (b *builder) attention() *attention { return b.partlyRotatedAttention(0) }

// partlyRotatedAttention is attention for a family that may rotate only a share of each head, by default
// the one given.
func (b *builder) partlyRotatedAttention(share float64) *attention {
	a := b.unrotatedAttention()
	b.Only("v_head_dim", float64(a.KeySize))
	a.rope = b.rotary().partial(a.KeySize, share)
	return a
}

// unrotatedAttention leaves the rotary settings, and the size of the values if it is not the keys', to the family.
func (b *builder) unrotatedAttention() *attention {
	heads := b.Size("num_attention_heads")
	size := b.SizeOr(b.hidden/heads, "head_dim")
	a := &attention{builder: b, Causal: device.Causal{
		Heads: heads, KeyValueHeads: b.SizeOr(heads, "num_key_value_heads"),
		KeySize: size, ValueSize: size, Scale: float32(1 / math.Sqrt(float64(size))),
	}}
	a.inputBias = b.Flag(false, "attention_bias")
	a.outputBias = a.inputBias
	return a
}

// copy returns settings that one kind of layer can change.
func (a *attention) copy() *attention { return new(*a) }

// slide gives a window to the layers that layer_types marks, or without that list, to those from first on.
func (a *attention) slide(window, first int) {
	kinds := []string{fullAttention, slidingAttention}
	if window == 0 {
		kinds = kinds[:1]
	}
	types := a.perLayer("layer_types", kinds...)
	a.windows = make([]int, a.depth)
	for index := range a.windows {
		if types == nil && index >= first || types != nil && types[index] == slidingAttention {
			a.windows[index] = window
		}
	}
}

// slideAll gives one window to every layer, for the families that take no notice of layer_types.
func (a *attention) slideAll(window int) {
	a.slide(window, 0)
	if slices.ContainsFunc(a.windows, func(own int) bool { return own != window }) {
		a.Refuse("layer_types")
	}
}

// optionalWindow is the sliding window that use_sliding_window switches on.
func (a *attention) optionalWindow() int {
	window := a.Integer(4096, "sliding_window")
	if a.Flag(false, "use_sliding_window") && !a.Null("sliding_window") {
		return window
	}
	return 0
}

func (a *attention) block(l layer) *blocks.Attention {
	if a.Heads%a.KeyValueHeads != 0 {
		a.Failf("%d attention heads cannot share %d key-value heads evenly", a.Heads, a.KeyValueHeads)
	}
	maps := l.AttentionProjections(checkpoint.AttentionShape{
		Heads: a.Heads, KeyValueHeads: a.KeyValueHeads, KeySize: a.KeySize, ValueSize: a.ValueSize, Hidden: a.hidden,
		Biased: a.inputBias, Gated: a.gated, NoKeys: a.noKeys, NoValues: a.noValues,
	})
	block := &blocks.Attention{
		Causal: a.Causal, Rope: a.rope, Query: maps.Query, Gate: maps.Gate, Key: maps.Key, Value: maps.Value,
		Output: l.Linear(checkpoint.Output, a.hidden, a.Heads*a.ValueSize, a.outputBias),
	}
	if a.windows != nil {
		block.Window = a.windows[l.index]
	}
	return block
}

// normed is block with a norm on the queries and one on the keys, of those sizes.
func (a *attention) normed(l layer, querySize, keySize int) *blocks.Attention {
	a.Only("use_qk_norm", true)
	block := a.block(l)
	block.QueryNorm = a.norm(l.Scope, checkpoint.QueryNorm, querySize)
	block.KeyNorm = a.norm(l.Scope, checkpoint.KeyNorm, keySize)
	return block
}
