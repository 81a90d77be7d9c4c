package blocks

import "github.com/moeval/moeval/engine/device"

// NGrams adds looked-up embeddings of the latest few tokens to every residual stream, and then reads
// the state as its Residual does. Only the rows that are needed are read from the table.
type NGrams struct {
	Residual
	device.NGramTable

	Key, Value                          device.Linear // to all streams, and to one
	KeyNorm, QueryNorm, ConvolutionNorm device.Norm
	device.Convolution
}

// Read implements Residual.
func (n *NGrams) Read(dev device.Device, batch *Batch, state, input device.Tensor) {
	n.add(dev, batch, state)
	n.Residual.Read(dev, batch, state, input)
}

func (n *NGrams) add(dev device.Device, batch *Batch, state device.Tensor) {
	defer dev.Release(dev.Mark())
	projected := device.ApplyAll(dev, n.lookUp(dev, batch), n.Key, n.Value)
	gated := projected[0] // the keys make way for the gated values
	dev.AddMatched(state, device.Match{
		Keys: gated, Values: projected[1], KeyNorm: n.KeyNorm, QueryNorm: n.QueryNorm, OutputNorm: n.ConvolutionNorm,
	})
	dev.AddConvolved(state.Columns(0, gated.Width), &batch.Batch, batch.convolved(dev, &n.Convolution, gated))
}

// lookUp returns [tokens, heads × size].
func (n *NGrams) lookUp(dev device.Device, batch *Batch) device.Tensor {
	embeddings := dev.Tensor(len(batch.Tokens), len(n.Sizes)*n.Table.Columns)
	ids := device.Recent{Tensor: dev.Tensor(len(batch.Tokens), 1), Earlier: batch.earlier(n)}
	dev.EmbedNGrams(embeddings, n.NGramTable, &batch.Batch, ids)
	batch.keepRecent(dev, n, ids, len(n.Multipliers)-1)
	return embeddings
}
