package architecture

import (
	"math"
	"slices"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
)

var (
	shortDivisors = checkpoint.Named("", "rope_factors_short")
	longDivisors  = checkpoint.Named("", "rope_factors_long")
	// In GGUF, the matrix that is called up has the gate's rows too.
	phiNetwork = network{
		checkpoint.Gate, checkpoint.Up, checkpoint.Down, checkpoint.Named("mlp.gate_up_proj", "ffn_up"),
	}
)

// phi3 is also Phi-3.5 and Phi-4: Llama with joined matrices, and LongRoPE.
func phi3(b *builder) {
	// Phi-4-mini has these, which its own code does not read.
	b.Only("full_attn_mod", 1.0)
	b.Only("interpolate_factor", 1.0)
	parameters := b.ropeParameters()
	long := slices.Contains([]string{"longrope", "su", "yarn"}, parameters.Text("", "rope_type", "type"))
	if long {
		parameters.Set("rope_type", nil)
		parameters.Set("type", nil)
	}
	factor := parameters.Positive(0, "factor")
	if long {
		parameters.Set("factor", nil)
	}
	attention := b.partlyRotatedAttention(1)
	attention.slideAll(b.Integer(0, "sliding_window"))
	if long || b.top.Has(longDivisors) {
		longRope(b, attention.rope, factor)
	}
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) {
		return attention.block(l), b.gated(l, phiNetwork, b.Size("intermediate_size"), false)
	})
}

// longRope gives an unscaled rope one set of divisors for short sequences, and another for long ones. factor is how far
// the context was stretched, or 0 if the settings do not say.
func longRope(b *builder, rope *device.Rope, factor float64) {
	parameters, pairs := b.ropeParameters(), len(rope.Frequencies)
	original := b.SizeOr(parameters.SizeOr(4096, originalKey), originalKey)
	if !b.GGUF() { // whose magnitude is stated
		if factor == 0 {
			factor = float64(b.Size("max_position_embeddings")) / float64(original)
		}
		usual := math.Sqrt(1 + math.Log(max(factor, 1))/math.Log(float64(max(original, 2))))
		rope.Magnitude = parameters.Positive(usual, "attention_factor")
	}
	long := *rope
	divide := func(rope *device.Rope, key string, name checkpoint.Name) {
		if b.GGUF() {
			rope.Divisors = b.top.Vector(name, pairs)
			return
		}
		divisors := parameters.Positives(key)
		if len(divisors) != pairs {
			b.Failf("setting %s must have a number for each of %d rotated pairs", parameters.Name(key), pairs)
			return
		}
		rope.Frequencies, rope.Settings = slices.Clone(rope.Frequencies), slices.Clone(rope.Settings)
		for pair, divisor := range divisors {
			rope.Frequencies[pair] /= divisor
		}
		note(rope, key, divisors)
	}
	divide(&long, "long_factor", longDivisors)
	divide(rope, "short_factor", shortDivisors)
	rope.Long, rope.ShortContext, b.network.ShortContext = &long, original, original
}
