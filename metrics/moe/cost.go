package moe

import "math"

// This file models the speed of a mixture of experts whose experts do not all fit in memory. Its figures are modelled,
// never measured: reads and compute are added, with no overlap, and a cold prefill reads every expert that is not
// resident once, whatever the prompt's length.

// GB is the unit of sizes, in bytes.
const GB = 1e9

// Device holds the model's constants. Nil is unknown.
type Device struct {
	Name       string  `json:"name"`
	ResidentGB float64 `json:"resident_gb"` // the memory for experts
	// These two hold when every weight is in memory.
	PrefillTokensPerSecond *float64 `json:"prefill_tok_s"`
	ComputeMilliseconds    *float64 `json:"compute_ms_per_token"`
	// The disk's GB a second, with one reader and with four.
	OneReader   *float64 `json:"read_gb_s_1th"`
	FourReaders *float64 `json:"read_gb_s_4th"`
}

// Experts are a model's routed experts, in all its layers.
type Experts struct {
	Layers int     `json:"Layers"` // that have experts
	Count  int     `json:"Count"`
	Bytes  float64 `json:"Bytes"`
}

// EachBytes is the mean size of one.
func (e Experts) EachBytes() float64 { return e.Bytes / float64(e.Count) }

// NonresidentGB is what does not fit in the device's memory.
func (d Device) NonresidentGB(e Experts) float64 { return max(0, e.Bytes/GB-d.ResidentGB) }

// Capacity is the number of whole experts that each layer's share of the memory holds.
func (d Device) Capacity(e Experts) int {
	const rounding = 1e-9 // a decimal size that holds exactly n experts must not give n-1
	return int(min(d.ResidentGB*GB/float64(e.Layers)/e.EachBytes()+rounding, math.MaxInt32))
}

// Misses is the reads for each token, which makes so many choices of an expert in all layers.
func Misses(choices int, hitRate float64) float64 { return float64(choices) * (1 - hitRate) }

// Speeds are modelled. One is nil if it needs a constant that is unknown.
type Speeds struct {
	PrefillTokensPerSecond *float64 // of a cold prompt of LongPrompt tokens, with four readers
	PrefillFloorSeconds    *float64 // the same for ShortText tokens
	// Tokens a second.
	DecodeOneReader, DecodeFourReaders *float64
	DecodeSeconds                      *float64 // for ShortText tokens, with four readers
}

// The lengths in tokens that Speeds are given for.
const (
	LongPrompt = 4096
	ShortText  = 256
)

// Speeds models a model that misses so many experts for each token that it decodes.
func (d Device) Speeds(e Experts, misses float64) Speeds {
	prefill := func(tokens float64) *float64 {
		return withReads(over(tokens, d.PrefillTokensPerSecond), d.NonresidentGB(e), d.FourReaders)
	}
	decode := func(bandwidth *float64) *float64 {
		if d.ComputeMilliseconds == nil {
			return nil
		}
		return over(1, withReads(new(*d.ComputeMilliseconds/1000), misses*e.EachBytes()/GB, bandwidth))
	}
	return Speeds{
		PrefillTokensPerSecond: over(LongPrompt, prefill(LongPrompt)), PrefillFloorSeconds: prefill(ShortText),
		DecodeOneReader: decode(d.OneReader), DecodeFourReaders: decode(d.FourReaders),
		DecodeSeconds: over(ShortText, decode(d.FourReaders)),
	}
}

func over(amount float64, divisor *float64) *float64 {
	if divisor == nil {
		return nil
	}
	return new(amount / *divisor)
}

// withReads needs no bandwidth if there is nothing to read.
func withReads(seconds *float64, gigabytes float64, bandwidth *float64) *float64 {
	if seconds == nil || gigabytes == 0 {
		return seconds
	} else if bandwidth == nil {
		return nil
	}
	return new(*seconds + gigabytes / *bandwidth)
}
