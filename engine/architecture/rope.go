package architecture

import (
	"fmt"
	"math"
	"strconv"

	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
)

const originalKey = "original_max_position_embeddings"

// largestHead is far above any real head size, and bounds what a faulty setting can allocate.
const largestHead = 1 << 14

func (b *builder) ropeParameters() *checkpoint.Config {
	return b.Object("rope_parameters", "rope_scaling")
}

// rotary is where the settings of one rotary embedding are.
type rotary struct {
	*builder
	parameters *checkpoint.Config
	theta      float64 // unless the parameters give it
	divided    bool    // by GGUF's tensor of divisors, if there is one
}

// rotary is for a model with one rotary embedding.
func (b *builder) rotary() rotary {
	return rotary{b, b.ropeParameters(), b.Positive(10000, "rope_theta"), true}
}

// rotaryOf is for a model whose sliding layers have their own. Older settings, and GGUF, scale only the other layers'.
func (b *builder) rotaryOf(kind string, theta float64) rotary {
	r := rotary{b, b.ropeParameters(), theta, kind == fullAttention}
	if r.parameters.Has(fullAttention) || r.parameters.Has(slidingAttention) {
		r.parameters.Require(kind)
		r.parameters = r.parameters.Object(kind)
	} else if kind == slidingAttention {
		r.parameters = b.Blank()
	}
	return r
}

// whole returns the embedding of all of a head's values.
func (r rotary) whole(size int) *device.Rope { return r.partial(size, 0) }

// partial returns the embedding of a share of them, which is usualShare unless the settings give another.
func (r rotary) partial(size int, usualShare float64) *device.Rope {
	return r.rope(r.rotated(size, usualShare))
}

// rotated returns how many of a head's values are rotated. A usual share of 0 allows only all of them.
func (r rotary) rotated(size int, usualShare float64) int {
	const key = "partial_rotary_factor"
	b, parameters := r.builder, r.parameters
	if usualShare == 0 {
		b.Only(key, 1.0)
		parameters.Only(key, 1.0)
		b.Only("rotary_dim", float64(size))
		return size
	}
	count := int(float64(size) * min(parameters.Positive(b.Positive(usualShare, key), key), 2))
	if b.Has(key) || parameters.Has(key) {
		b.Only("rotary_dim", float64(count))
	}
	count = b.Integer(count, "rotary_dim")
	if count > size {
		b.Failf("heads of %d values cannot have %d of them rotated", size, count)
	}
	return count
}

// rope reads the rotary embedding of size values, from the old keys or the new.
func (r rotary) rope(size int) *device.Rope {
	b, parameters := r.builder, r.parameters
	if size%2 != 0 || size == 0 || size > largestHead {
		b.Failf("heads of %d values cannot take a rotary embedding", size)
		return new(device.Rope)
	}

	theta := parameters.Positive(r.theta, "rope_theta")
	rope := &device.Rope{Frequencies: make([]float64, size/2), Magnitude: 1}
	note(rope, "rotary_dim", size)
	note(rope, "rope_theta", theta)
	for pair := range rope.Frequencies {
		rope.Frequencies[pair] = math.Pow(theta, -2*float64(pair)/float64(size))
	}
	if r.divided && b.top.Has(checkpoint.RopeDivisors) {
		// Step's converter pads them to the pairs of a whole head.
		rope.Divisors = b.top.Vector(checkpoint.RopeDivisors, max(size/2, b.paddedDivisors))
	}

	limit := b.Number(0, "max_position_embeddings")
	original := b.Positive(parameters.Positive(limit, originalKey), originalKey)
	kind := parameters.Text("default", "rope_type", "type")
	if kind == "linear" || kind == "llama3" || kind == "yarn" && limit == 0 {
		parameters.Require("factor")
	}
	if (kind == "llama3" || kind == "yarn") && original == 0 {
		parameters.Require(originalKey)
	}
	note(rope, "rope_type", kind)
	switch kind {
	case "default":
		parameters.Only("factor", 1.0)
	case "linear":
		slowDown(rope, parameters.Positive(1, "factor"), func(int) float64 { return 1 })
	case "llama3":
		low, high := parameters.Positive(1, "low_freq_factor"), parameters.Positive(4, "high_freq_factor")
		note(rope, "low_freq_factor", low)
		note(rope, "high_freq_factor", high)
		note(rope, originalKey, original)
		slowDown(rope, parameters.Positive(1, "factor"), func(pair int) float64 {
			return ramp(original*rope.Frequencies[pair]/(2*math.Pi), high, low)
		})
	case "yarn":
		note(rope, originalKey, original)
		yarn(rope, parameters, theta, original, parameters.Positive(limit/original, "factor"))
	case "proportional":
		// The pairs are those of the whole head, but only the first share of them turn.
		share := parameters.Positive(1, "partial_rotary_factor")
		note(rope, "partial_rotary_factor", share)
		slowDown(rope, parameters.Positive(1, "factor"), func(int) float64 { return 1 })
		clear(rope.Frequencies[int(min(share, 1)*float64(size/2)):])
	default:
		b.Failf("rotary scaling of type %q is not implemented, and ignoring it would give wrong numbers", kind)
	}
	if b.GGUF() {
		rope.Magnitude *= parameters.Positive(1, "magnitude_multiplier")
	}
	return rope
}

// temperature reads how Mistral's models scale their queries by position.
func (b *builder) temperature() device.Temperature {
	parameters := b.ropeParameters()
	parameters.Ignore("max_position_embeddings") // which repeats the model's
	strength := parameters.Number(b.Number(0, "attention.temperature_scale"), "llama_4_scaling_beta")
	if strength == 0 {
		return device.Temperature{}
	}
	if b.Has("attention.temperature_length") {
		return device.Temperature{Strength: strength, Period: b.Size("attention.temperature_length")}
	}
	return device.Temperature{Strength: strength, Period: parameters.Size(originalKey)}
}

// note adds to a rope's Settings.
func note(rope *device.Rope, key string, value any) {
	if number, is := value.(float64); is {
		value = strconv.FormatFloat(number, 'f', -1, 32) // GGUF keeps no more digits
	}
	rope.Settings = append(rope.Settings, fmt.Sprint(key, " ", value))
}

// slowDown divides the share of each frequency that share gives by a factor.
func slowDown(rope *device.Rope, factor float64, share func(pair int) float64) {
	note(rope, "factor", factor)
	for pair := range rope.Frequencies {
		slowed := share(pair)
		rope.Frequencies[pair] *= 1 - slowed + slowed/factor
	}
}

// ramp goes from 0 at start to 1 at end, and is level beyond them.
func ramp(value, start, end float64) float64 {
	if start == end { // a step, down as llama3's ramp is
		return max(math.Copysign(1, start-value), 0)
	}
	return min(max((value-start)/(end-start), 0), 1)
}

// yarn slows the pairs that turn few times within the original context, and sharpens attention to match.
func yarn(rope *device.Rope, parameters *checkpoint.Config, theta, original, factor float64) {
	size := 2 * float64(len(rope.Frequencies))
	pairTurning := func(turns float64) float64 {
		return size * math.Log(original/(turns*2*math.Pi)) / (2 * math.Log(theta))
	}
	fast, slow := parameters.Positive(32, "beta_fast"), parameters.Positive(1, "beta_slow")
	truncate := parameters.Flag(true, "truncate")
	note(rope, "yarn_beta_fast", fast)
	note(rope, "yarn_beta_slow", slow)
	note(rope, "truncate", truncate)
	first, last := pairTurning(fast), pairTurning(slow)
	if truncate {
		first, last = math.Floor(first), math.Ceil(last)
	}
	first, last = max(first, 0), min(last, size-1)
	if first == last {
		last += 0.001
	}
	slowDown(rope, factor, func(pair int) float64 { return ramp(float64(pair), first, last) })

	rope.Magnitude = yarnMagnitude(factor, 1)
	if own, all := parameters.Number(0, "mscale"), parameters.Number(0, "mscale_all_dim"); own != 0 && all != 0 {
		rope.Magnitude = yarnMagnitude(factor, own) / yarnMagnitude(factor, all)
	}
	rope.Magnitude = parameters.Positive(rope.Magnitude, "attention_factor")
	// These come from YaRN's own code. Neither transformers nor llama.cpp takes any notice of them.
	parameters.Ignore("attn_factor", "extrapolation_factor")
}

func yarnMagnitude(factor, strength float64) float64 {
	return 1 + 0.1*strength*math.Log(max(factor, 1))
}
