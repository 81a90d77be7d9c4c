package blocks

import "github.com/moeval/moeval/engine/device"

// Sum is the usual residual connection: state += Scale × OutputNorm(block(Norm(state))).
type Sum struct {
	Norm, OutputNorm device.Norm
	Scale            float32
}

// Read implements Residual.
func (s Sum) Read(dev device.Device, _ *Batch, state, input device.Tensor) {
	dev.Normalise(input, state, s.Norm)
}

// Write implements Residual.
func (s Sum) Write(dev device.Device, _ *Batch, state, output device.Tensor) {
	defer dev.Release(dev.Mark())
	dev.AddScaled(state.Columns(0, output.Width), normalised(dev, output, s.OutputNorm), s.Scale)
}

// normalised returns the norm of values in scratch, or the values themselves if the norm does nothing.
func normalised(dev device.Device, values device.Tensor, norm device.Norm) device.Tensor {
	if !norm.Present() {
		return values
	}
	normed := dev.Tensor(values.Rows, values.Width)
	dev.Normalise(normed, values, norm)
	return normed
}

// BlockSums is attention over depth. A token's state is the running sum of the present group of layers,
// followed by the sums of the finished groups. A block reads a softmax mixture of them all, and adds to
// the running sum.
type BlockSums struct {
	Sum
	Score    *device.Matrix // [hidden]; a sum's logit is its product with the sum normalised
	Finished int            // groups before this site
	Closes   bool           // once read, the running sum becomes the next finished one, and restarts
}

// Read implements Residual.
func (b BlockSums) Read(dev device.Device, _ *Batch, state, input device.Tensor) {
	sums := state.Columns(0, (b.Finished+1)*input.Width)
	dev.MixDepth(input, sums, b.Score, b.Norm)
	if b.Closes {
		running := state.Columns(0, input.Width)
		dev.Copy(device.Transfer{Target: state.Columns(sums.Width, input.Width), Source: running})
		dev.Zero(running)
	}
}

// Streams is a hyper-connection. A token's state is Count residual streams, followed by the weights with
// which the block in hand will be added to each. The block reads the mean of the normalised streams,
// each value gated by a low-rank network.
type Streams struct {
	Count    int
	Norm     device.Norm
	Down, Up device.Linear
	Inject   device.Linear // absent where the state is only read
}

// Read implements Residual.
func (s Streams) Read(dev device.Device, _ *Batch, state, input device.Tensor) {
	defer dev.Release(dev.Mark())
	normed, share := dev.Tensor(state.Rows, s.Count*input.Width), 1/float32(s.Count)
	dev.Normalise(normed, state, s.Norm)
	linears := []device.Linear{s.Down}
	if s.Inject.Weights != nil {
		linears = append(linears, s.Inject)
	}
	projected := device.ApplyAll(dev, normed, linears...)
	dev.Map(projected[0], device.SiLU, share)
	if len(projected) > 1 {
		dev.Map(projected[1], device.Sigmoid, share)
		dev.Copy(device.Transfer{Target: state.Columns(normed.Width, s.Count), Source: projected[1]})
	}
	dev.MixStreams(input, normed, s.Up.Apply(dev, projected[0]))
}

// Write implements Residual.
func (s Streams) Write(dev device.Device, _ *Batch, state, output device.Tensor) {
	dev.AddToStreams(state, output, s.Count)
}

// MixedStreams is a manifold-constrained hyper-connection. A token's state is Count residual streams, followed by the
// weights with which the block in hand will be added to each, and by the matrix that will remix them.
type MixedStreams struct {
	device.Mixing
	// Logits takes the StreamsNorm of all streams together. Without it, the block reads the streams' mean.
	Logits      device.Linear
	StreamsNorm device.Norm
	Norm        device.Norm
}

// Read implements Residual.
func (m *MixedStreams) Read(dev device.Device, _ *Batch, state, input device.Tensor) {
	defer dev.Release(dev.Mark())
	if m.Logits.Weights == nil {
		dev.Zero(input)
		for stream := range m.Count {
			dev.AddScaled(input, state.Columns(stream*input.Width, input.Width), 1/float32(m.Count))
		}
	} else {
		normed := normalised(dev, state.Columns(0, m.Count*input.Width), m.StreamsNorm)
		dev.ReadStreams(input, state, m.Logits.Apply(dev, normed), &m.Mixing)
	}
	dev.Normalise(input, input, m.Norm)
}

// Write implements Residual.
func (m *MixedStreams) Write(dev device.Device, _ *Batch, state, output device.Tensor) {
	dev.RemixStreams(state, output, m.Count)
}
