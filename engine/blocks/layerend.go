package blocks

import (
	"math"

	"github.com/moeval/moeval/engine/device"
)

// LayerEnd is how Gemma 4 ends a layer. After its Sum, it adds what the token's embedding for this layer gives, and
// then scales the state.
type LayerEnd struct {
	Sum
	Embedding *LayerEmbedding // may be nil
	Scalar    *device.Matrix  // one value; may be nil
}

// LayerEmbedding gives each token a short vector for one layer, and adds Norm(Output(GELU(Gate state) × vector)) to the
// state. The vector is half looked up and half projected from the token's embedding, which the state carries.
type LayerEmbedding struct {
	Table          *device.Matrix // [vocabulary, all layers' vectors]
	FirstColumn    int
	Projection     device.Linear
	ProjectionNorm device.Norm
	Gate, Output   device.Linear
	Norm           device.Norm
}

// Write implements Residual.
func (e LayerEnd) Write(dev device.Device, batch *Batch, state, output device.Tensor) {
	defer dev.Release(dev.Mark())
	e.Sum.Write(dev, batch, state, output)
	if e.Embedding != nil {
		e.Embedding.add(dev, batch, state, output.Width)
	}
	if e.Scalar != nil {
		dev.Multiply(state.Columns(0, output.Width), e.Scalar.Decode(dev).Repeated(0, state.Rows))
	}
}

func (e *LayerEmbedding) add(dev device.Device, batch *Batch, state device.Tensor, hidden int) {
	wide, size := dev.Tensor(state.Rows, hidden), e.Gate.Weights.Rows
	copyRows(dev, wide, state.Columns(hidden, hidden))
	projected := e.Projection.Apply(dev, wide)
	dev.Map(projected, device.Identity, float32(1/math.Sqrt(float64(hidden))))
	dev.Normalise(projected, projected, e.ProjectionNorm)
	vectors := dev.Tensor(state.Rows, size)
	dev.Embed(vectors, e.Table, batch.Tokens, float32(math.Sqrt(float64(size)/2)), e.FirstColumn)
	dev.AddScaled(vectors, projected, 1/math.Sqrt2)

	copyRows(dev, wide, state.Columns(0, hidden))
	gates := e.Gate.Apply(dev, wide)
	dev.Map(gates, device.GELU, 1)
	dev.Multiply(gates, vectors)
	dev.Project(gates, e.Output.Into(wide))
	dev.Normalise(wide, wide, e.Norm)
	dev.AddScaled(state.Columns(0, hidden), wide, 1)
}
