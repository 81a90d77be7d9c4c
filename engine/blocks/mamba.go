package blocks

import "github.com/moeval/moeval/engine/device"

// Mamba2 is a selective state-space model. Each head has a state S of [KeySize, ValueSize], and the heads of a group
// share their keys and queries (B and C in the paper):
//
//	step = softplus(Step x + StepBias);  S = exp(-Rate × step) S + key ⊗ step × value
//	output = Norm(SiLU(Gate x) × (queryᵀS + Skip × value))
type Mamba2 struct {
	Heads, Groups, KeySize, ValueSize int

	Input                  Convolved // to all values, then all keys, then all queries
	Step, Gate             device.Linear
	StepBias, Rates, Skips *device.Matrix // [Heads]
	LeastStep, MostStep    float32
	Norm                   device.Norm
	Output                 device.Linear
}

// Kind implements Mixer.
func (m *Mamba2) Kind() string { return "SSM" }

// Forward implements Block.
func (m *Mamba2) Forward(dev device.Device, batch *Batch, input device.Tensor) device.Tensor {
	defer dev.Release(dev.Mark())
	projected := device.ApplyAll(dev, input, m.Input.Linear, m.Step, m.Gate)
	space := device.StateSpace{
		Heads: m.Heads, Groups: m.Groups, KeySize: m.KeySize, ValueSize: m.ValueSize,
		StepBias: m.StepBias, Rates: m.Rates, Skips: m.Skips, LeastStep: m.LeastStep, MostStep: m.MostStep,
		Inputs: batch.convolve(dev, &m.Input.Convolution, projected[0]), Steps: projected[1], Gates: projected[2],
	}
	space.Before, space.After = batch.recurrentStates(dev, m, m.Heads, space.StateSize())
	dev.Scan(&batch.Batch, space)
	dev.Normalise(space.Gates, space.Gates, m.Norm)
	dev.Project(space.Gates, m.Output.Into(input))
	return input
}

// convolve returns a convolution's outputs in scratch.
func (b *Batch) convolve(dev device.Device, c *device.Convolution, values device.Tensor) device.Tensor {
	outputs := zeros(dev, values.Rows, values.Width)
	dev.AddConvolved(outputs, &b.Batch, b.convolved(dev, c, values))
	return outputs
}
