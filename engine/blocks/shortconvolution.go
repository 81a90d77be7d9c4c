package blocks

import "github.com/moeval/moeval/engine/device"

// ShortConvolution mixes a few neighbouring tokens: Output(After x × convolution(Before x × Value x)).
type ShortConvolution struct {
	Before, After, Value, Output device.Linear
	device.Convolution
}

// Kind implements Mixer.
func (s *ShortConvolution) Kind() string { return "Conv" }

// Forward implements Block.
func (s *ShortConvolution) Forward(dev device.Device, batch *Batch, input device.Tensor) device.Tensor {
	defer dev.Release(dev.Mark())
	projected := device.ApplyAll(dev, input, s.Before, s.After, s.Value)
	before, after, values := projected[0], projected[1], projected[2]
	dev.Multiply(values, before)
	mixed := batch.convolve(dev, &s.Convolution, values)
	dev.Multiply(mixed, after)
	dev.Project(mixed, s.Output.Into(input))
	return input
}
