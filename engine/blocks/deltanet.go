package blocks

import "github.com/moeval/moeval/engine/device"

// DeltaNet is linear attention by the gated delta rule. Each value head has a state S of
// [KeySize, ValueSize], which every token decays, corrects and reads:
//
//	S = diag(decay) S;  S += key ⊗ beta (value - keyᵀS);  output = queryᵀS
//
// Gated DeltaNet (GDN) has one decay for each head, and Kimi Delta Attention (KDA) one for each key channel.
type DeltaNet struct {
	KeySize, ValueSize int
	KeyHeadOf          []int // for each value head

	Query, Key, Value Convolved
	Beta              device.Linear // [value heads, hidden]

	// Decay gives z; the log of the decay is -Rate × softplus(z + Bias), or with a LowerBound,
	// LowerBound × sigmoid(Rate × (z + Bias)). Rate has a value for each head.
	Decay                Chain
	DecayBias, DecayRate *device.Matrix
	LowerBound           float32

	// Each head's output is normalised, and multiplied by the activation of its Gate.
	Gate       Chain
	Activation device.Activation
	Norm       device.Norm
	Output     device.Linear
}

// Convolved is a projection followed by a convolution and SiLU.
type Convolved struct {
	device.Linear
	device.Convolution
}

// Chain is linear maps that are applied in turn.
type Chain []device.Linear

// finish applies the maps after the first to its output.
func (c Chain) finish(dev device.Device, values device.Tensor) device.Tensor {
	for _, linear := range c[1:] {
		values = linear.Apply(dev, values)
	}
	return values
}

// Kind implements Mixer.
func (d *DeltaNet) Kind() string {
	if d.Decay[len(d.Decay)-1].Weights.Rows > len(d.KeyHeadOf) {
		return "KDA"
	}
	return "GDN"
}

// Forward implements Block.
func (d *DeltaNet) Forward(dev device.Device, batch *Batch, input device.Tensor) device.Tensor {
	defer dev.Release(dev.Mark())
	projected := device.ApplyAll(dev, input,
		d.Query.Linear, d.Key.Linear, d.Value.Linear, d.Beta, d.Decay[0], d.Gate[0])
	rule := device.DeltaRule{
		KeySize: d.KeySize, ValueSize: d.ValueSize, KeyHeadOf: d.KeyHeadOf,
		DecayBias: d.DecayBias, DecayRate: d.DecayRate, LowerBound: d.LowerBound,
		Activation: d.Activation, Norm: d.Norm,

		Queries: batch.convolved(dev, &d.Query.Convolution, projected[0]),
		Keys:    batch.convolved(dev, &d.Key.Convolution, projected[1]),
		Values:  batch.convolved(dev, &d.Value.Convolution, projected[2]),
		Betas:   projected[3],
		Decays:  d.Decay.finish(dev, projected[4]),
		Gates:   d.Gate.finish(dev, projected[5]),
	}
	rule.Before, rule.After = batch.recurrentStates(dev, d, len(d.KeyHeadOf), rule.StateSize())
	dev.Recur(&batch.Batch, rule)
	dev.Project(rule.Gates, d.Output.Into(input))
	return input
}
