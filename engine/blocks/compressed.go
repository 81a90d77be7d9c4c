package blocks

import "github.com/moeval/moeval/engine/device"

// Compressor pools groups of tokens by learned gates.
type Compressor struct {
	device.Pooler
	Gate device.Linear
}

// pool returns, in scratch, what device.Pool makes of the tokens' values.
func (c *Compressor) pool(dev device.Device, batch *Batch, input, values device.Tensor) device.Tensor {
	members, width := c.Tokens, values.Width
	if c.Overlaps {
		members, width = 2*members, width/2
	}
	pooled := dev.Tensor(values.Rows, width)
	defer dev.Release(dev.Mark())
	dev.Pool(pooled, &batch.Batch, device.Pooling{
		Pooler: &c.Pooler,
		Values: batch.recent(dev, &c.Pooler, values, members),
		Gates:  batch.recent(dev, &c.Gate, c.Gate.Apply(dev, input), members),
	})
	return pooled
}

// CompressedAttention is DeepSeek V4's. All heads share one vector for each token, which is both key and value. A query
// sees a window of them, and a pooled vector for each earlier group of tokens.
type CompressedAttention struct {
	device.Causal

	QueryDown           device.Linear
	QueryNorm, HeadNorm device.Norm // after QueryDown, and after Query
	Query               device.Linear
	KeyValue            device.Linear
	KeyValueNorm        device.Norm
	// Rope turns the end of each head. It turns the values with the keys, so the outputs are turned back.
	Rope  *device.Rope
	Sinks *device.Matrix

	// A layer with only its window has none of these.
	PooledValue device.Linear
	Compressor  *Compressor
	Indexer     *Indexer // chooses among the groups

	// Each of OutputGroups maps an equal share of the heads, and Output takes all their results.
	OutputGroups []device.Linear
	Output       device.Linear
}

// Kind implements Mixer.
func (a *CompressedAttention) Kind() string {
	switch {
	case a.Indexer != nil:
		return "CSA"
	case a.Compressor != nil:
		return "HCA"
	}
	return "SWA"
}

// Forward implements Block.
func (a *CompressedAttention) Forward(dev device.Device, batch *Batch, input device.Tensor) device.Tensor {
	defer dev.Release(dev.Mark())
	heads := dev.Tensor(input.Rows, a.Heads*a.KeySize)
	a.attend(dev, batch, input, heads)

	share, rank := heads.Width/len(a.OutputGroups), a.OutputGroups[0].Weights.Rows
	joined := dev.Tensor(input.Rows, len(a.OutputGroups)*rank)
	own, mapped := dev.Tensor(input.Rows, share), dev.Tensor(input.Rows, rank)
	for index, group := range a.OutputGroups {
		copyRows(dev, own, heads.Columns(index*share, share))
		dev.Project(own, group.Into(mapped))
		copyRows(dev, joined.Columns(index*rank, rank), mapped)
	}
	dev.Project(joined, a.Output.Into(input))
	return input
}

func (a *CompressedAttention) attend(dev device.Device, batch *Batch, input, heads device.Tensor) {
	defer dev.Release(dev.Mark())
	projected := device.ApplyAll(dev, input, a.QueryDown, a.KeyValue)
	source, keys := projected[0], projected[1]
	dev.Normalise(source, source, a.QueryNorm)
	dev.Project(source, a.Query.Into(heads))
	turnFrom := a.KeySize - 2*len(a.Rope.Frequencies)
	dev.PrepareHeads(&batch.Batch, a.Rope,
		device.Heads{Values: heads, Norm: a.HeadNorm, Size: a.KeySize, TurnFrom: turnFrom},
		device.Heads{Values: keys, Norm: a.KeyValueNorm, Size: a.KeySize, TurnFrom: turnFrom})

	attention := device.Attention{Causal: &a.Causal, Queries: heads, Sinks: a.Sinks}
	attention.Keys = batch.keep(dev, &a.KeyValue, keys)
	attention.Values = attention.Keys
	if a.Compressor != nil {
		pooled := a.Compressor.pool(dev, batch, input, a.PooledValue.Apply(dev, input))
		attention.Pooled, attention.PooledTokens = batch.keep(dev, &a.PooledValue, pooled), a.Compressor.Tokens
		attention.Visible = a.Indexer.choose(dev, batch, input, source)
	}
	dev.Attend(heads, &batch.Batch, attention)
	dev.PrepareHeads(&batch.Batch, a.Rope,
		device.Heads{Values: heads, Size: a.KeySize, TurnFrom: turnFrom, TurnBack: true})
}
