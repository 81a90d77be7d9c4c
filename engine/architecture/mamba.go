package architecture

import (
	"math"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
)

var (
	mambaInput    = checkpoint.Named("mamba.in_proj", "ssm_in")
	mambaTaps     = checkpoint.Named("mamba.conv1d", "ssm_conv1d")
	mambaStepBias = checkpoint.Named("mamba.dt_bias", "ssm_dt.bias")
	mambaRates    = checkpoint.Named("mamba.A_log", "ssm_a")
	mambaSkips    = checkpoint.Named("mamba.D", "ssm_d")
	mambaNorm     = checkpoint.Named("mamba.norm", "ssm_norm")
	mambaOutput   = checkpoint.Named("mamba.out_proj", "ssm_out")
)

// mamba2 reads Granite's keys, and returns a function that gives a layer's block.
func (b *builder) mamba2() func(layer) *blocks.Mamba2 {
	// These say how it was first filled, and how GPUs compute it.
	b.Ignore("time_step_min", "time_step_max", "time_step_floor", "time_step_rank", "mamba_chunk_size", "chunk_size",
		"use_mamba_kernels", "mamba_ssm_cache_dtype")
	heads, groups, keySize := b.Size("mamba_n_heads"), b.Size("mamba_n_groups"), b.Size("mamba_d_state")
	size := b.SizeOr(2, "mamba_expand") * b.hidden / heads
	if b.IsText("mamba_d_head") {
		b.Only("mamba_d_head", "auto")
	} else {
		size = b.SizeOr(size, "mamba_d_head")
	}
	if heads%groups != 0 || size == 0 {
		b.Failf("Mamba's %d heads of %d values cannot form %d equal groups", heads, size, groups)
	}
	least, most := b.Interval("time_step_limit")
	if most > math.MaxFloat32 {
		most = math.Inf(1)
	}
	taps := b.Size("mamba_d_conv")
	biased, tapsBiased := b.Flag(false, "mamba_proj_bias"), b.Flag(true, "mamba_conv_bias")
	values := heads * size
	convolved := values + 2*groups*keySize
	return func(l layer) *blocks.Mamba2 {
		input := l.Projection(mambaInput, values+convolved+heads, b.hidden, biased)
		convolution := l.Stored(device.Vector, mambaTaps, convolved, taps).Biased(tapsBiased && !b.GGUF()).All()
		m := &blocks.Mamba2{
			Heads: heads, Groups: groups, KeySize: keySize, ValueSize: size,
			LeastStep: float32(least), MostStep: float32(most),
			Gate: input.Part(values, nil), Step: input.Part(heads, checkpoint.From(values+convolved)),
			Input: blocks.Convolved{
				Linear:      input.Part(convolved, checkpoint.From(values)),
				Convolution: device.Convolution{Taps: convolution.Weights, Bias: convolution.Bias, Dilation: 1},
			},
			StepBias: l.Vector(mambaStepBias, heads), Rates: l.Rates(mambaRates, heads),
			Skips: l.Vector(mambaSkips, heads), Norm: b.norm(l.Scope, mambaNorm, values),
			Output: l.Linear(mambaOutput, b.hidden, values, biased),
		}
		m.Norm.Size = values / groups
		return m
	}
}

// mambaFromGGUF restates the keys that GGUF shares with linear attention.
func mambaFromGGUF(c *checkpoint.Checkpoint) {
	c.Rename("linear_conv_kernel_dim", "mamba_d_conv")
	c.Rename("linear_key_head_dim", "mamba_d_state")
	c.Rename("linear_num_key_heads", "mamba_n_groups")
	c.Rename("linear_num_value_heads", "mamba_n_heads")
	c.Set("mamba_d_head", float64(c.Size("ssm.inner_size"))/float64(c.Size("mamba_n_heads")))
	dropZeros(c, keyValueHeads)
}
