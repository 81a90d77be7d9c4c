package architecture

import (
	"math"
	"slices"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
)

// attention is the settings of a family's attention layers.
type attention struct {
	*builder
	device.Causal
	rope                  *device.Rope
	inputBias, outputBias bool
	gated                 bool  // each head's query is followed by its output gate
	windows               []int // for each layer, or nil
}

// attention reads the settings of heads that are rotated whole.
func (b *builder) attention() *attention { return b.partlyRotatedAttention(0) }

// partlyRotatedAttention is attention for a family that may rotate only a share of each head, by default
// the one given.
func (b *builder) partlyRotatedAttention(share float64) *attention {
	heads := b.Size("num_attention_heads")
	size := b.SizeOr(b.hidden/heads, "head_dim")
	a := &attention{builder: b, Causal: device.Causal{
		Heads: heads, KeyValueHeads: b.SizeOr(heads, "num_key_value_heads"),
		KeySize: size, ValueSize: size, Scale: float32(1 / math.Sqrt(float64(size))),
	}}
	if heads%a.KeyValueHeads != 0 {
		b.Failf("%d attention heads cannot share %d key-value heads evenly", heads, a.KeyValueHeads)
	}
	b.Only("v_head_dim", float64(size))
	a.inputBias = b.Flag(false, "attention_bias")
	a.outputBias, a.rope = a.inputBias, b.rope(b.rotated(size, share))
	return a
}

// slide gives a window to the layers that layer_types marks, or without that list, to those from first on.
func (a *attention) slide(window, first int) {
	kinds := []string{"full_attention", "sliding_attention"}
	if window == 0 {
		kinds = kinds[:1]
	}
	types := a.perLayer("layer_types", kinds...)
	a.windows = make([]int, a.depth)
	for index := range a.windows {
		if types == nil && index >= first || types != nil && types[index] == "sliding_attention" {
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
	maps := l.AttentionProjections(checkpoint.AttentionShape{
		Heads: a.Heads, KeyValueHeads: a.KeyValueHeads, KeySize: a.KeySize, ValueSize: a.ValueSize, Hidden: a.hidden,
		Biased: a.inputBias, Gated: a.gated,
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
