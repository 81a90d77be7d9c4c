package blocks

import "github.com/moeval/moeval/engine/device"

// Attention is multi-head or grouped-query attention.
type Attention struct {
	Query, Key, Value, Output device.Linear
	// The norms act on each head, or on all heads together if they are that wide.
	QueryNorm, KeyNorm device.Norm
	Clip               float32      // bounds queries, keys and values after the norms; 0 for none
	Rope               *device.Rope // nil for no positions
	device.Causal

	// All of these are optional.
	Sinks   *device.Matrix // [Heads]
	Indexer *Indexer
	Gate    device.Linear // its sigmoid multiplies the heads' outputs
}

// Kind implements Mixer.
func (a *Attention) Kind() string {
	switch {
	case a.Window > 0:
		return "SWA"
	case a.KeyValueHeads < a.Heads:
		return "GQA"
	}
	return "MHA"
}

// Forward implements Block.
func (a *Attention) Forward(dev device.Device, batch *Batch, input device.Tensor) device.Tensor {
	defer dev.Release(dev.Mark())
	queries := dev.Tensor(input.Rows, a.Heads*a.KeySize)
	scratch := dev.Mark()
	keys := dev.Tensor(input.Rows, a.KeyValueHeads*a.KeySize)
	values := dev.Tensor(input.Rows, a.KeyValueHeads*a.ValueSize)
	dev.Project(input, a.Query.Into(queries), a.Key.Into(keys), a.Value.Into(values))
	dev.PrepareHeads(&batch.Batch, a.Rope,
		device.Heads{Values: queries, Norm: a.QueryNorm, Clip: a.Clip, Size: a.KeySize},
		device.Heads{Values: keys, Norm: a.KeyNorm, Clip: a.Clip, Size: a.KeySize},
		device.Heads{Values: values, Clip: a.Clip})

	attention := device.Attention{Causal: &a.Causal, Queries: queries, Sinks: a.Sinks}
	attention.Visible = a.Indexer.choose(dev, batch, input, input)
	if batch.cached() {
		attention.Keys.Tensor, attention.Values.Tensor = keys, values
		batch.attendCached(dev, attention)
	} else {
		attention.Keys = batch.keep(dev, &a.Key, keys)
		attention.Values = batch.keep(dev, &a.Value, values)
		dev.Attend(queries, &batch.Batch, attention)
	}
	dev.Release(scratch)
	gateHeads(dev, a.Gate, input, queries)
	dev.Project(queries, a.Output.Into(input))
	return input
}

// gateHeads multiplies the heads' outputs by the sigmoid of a projection of the input, if there is one.
func gateHeads(dev device.Device, gate device.Linear, input, heads device.Tensor) {
	if gate.Weights != nil {
		defer dev.Release(dev.Mark())
		dev.Gate(heads, gate.Apply(dev, input))
	}
}
