package blocks

import "github.com/moeval/moeval/engine/device"

// Attention is multi-head or grouped-query attention.
type Attention struct {
	Query, Key, Value, Output device.Linear
	// The norms act on each head, or on all heads together if they are that wide.
	QueryNorm, KeyNorm, ValueNorm device.Norm
	Clip                          float32      // bounds queries, keys and values after the norms; 0 for none
	Rope                          *device.Rope // nil for no positions
	device.Causal

	// All of these are optional.
	Sinks       *device.Matrix // [Heads]
	Indexer     *Indexer
	Gate        device.Linear // its sigmoid multiplies the heads' outputs; it has a row for each value or for each head
	Temperature device.Temperature
	ValueScale  float32
	// SharedAt, unless 0, is where the state holds keys and then values that several layers use. A layer with a Key
	// puts its own there, and one without takes them from there.
	SharedAt int
}

// Kind implements Mixer.
func (a *Attention) Kind() string {
	switch {
	case a.Window > 0 || a.Chunk > 0:
		return "SWA"
	case a.KeyValueHeads < a.Heads:
		return "GQA"
	}
	return "MHA"
}

// Forward implements Block.
func (a *Attention) Forward(dev device.Device, batch *Batch, input device.Tensor) device.Tensor {
	defer dev.Release(dev.Mark())
	heads := dev.Tensor(input.Rows, a.Heads*a.ValueSize)
	scratch, queries := dev.Mark(), heads
	if a.KeySize != a.ValueSize {
		queries = dev.Tensor(input.Rows, a.Heads*a.KeySize)
	}
	keys := dev.Tensor(input.Rows, a.KeyValueHeads*a.KeySize)
	values := dev.Tensor(input.Rows, a.KeyValueHeads*a.ValueSize)
	a.prepare(dev, batch, input, queries, keys, values)

	attention := device.Attention{Causal: &a.Causal, Queries: queries, Sinks: a.Sinks}
	attention.Visible = a.Indexer.choose(dev, batch, input, input)
	attention.VisibleByHead = a.Indexer != nil && a.Indexer.ByHead
	if batch.cached() {
		attention.Keys.Tensor, attention.Values.Tensor = keys, values
		batch.attendCached(dev, heads, attention)
	} else {
		attention.Keys = batch.keep(dev, &a.Key, keys)
		attention.Values = batch.keep(dev, &a.Value, values)
		dev.Attend(heads, &batch.Batch, attention)
	}
	dev.Release(scratch)
	gateHeads(dev, a.Gate, input, heads)
	dev.Project(heads, a.Output.Into(input))
	return input
}

// prepare fills the queries, keys and values. Without a Value, the values are the keys before their norm.
func (a *Attention) prepare(dev device.Device, batch *Batch, input, queries, keys, values device.Tensor) {
	sharedKeys := batch.state.Columns(a.SharedAt, keys.Width)
	sharedValues := batch.state.Columns(a.SharedAt+keys.Width, values.Width)
	queryHeads := device.Heads{
		Values: queries, Norm: a.QueryNorm, Clip: a.Clip, Size: a.KeySize, Temperature: a.Temperature,
	}
	switch {
	case a.Key.Weights == nil:
		dev.Project(input, a.Query.Into(queries))
		dev.PrepareHeads(&batch.Batch, a.Rope, queryHeads)
		copyRows(dev, keys, sharedKeys)
		copyRows(dev, values, sharedValues)
		return
	case a.Value.Weights == nil:
		dev.Project(input, a.Query.Into(queries), a.Key.Into(keys))
		copyRows(dev, values, keys)
	default:
		dev.Project(input, a.Query.Into(queries), a.Key.Into(keys), a.Value.Into(values))
	}
	dev.PrepareHeads(&batch.Batch, a.Rope, queryHeads,
		device.Heads{Values: keys, Norm: a.KeyNorm, Clip: a.Clip, Size: a.KeySize},
		device.Heads{Values: values, Norm: a.ValueNorm, Clip: a.Clip})
	if a.ValueScale != 0 {
		dev.Map(values, device.Identity, a.ValueScale)
	}
	if a.SharedAt > 0 {
		copyRows(dev, sharedKeys, keys)
		copyRows(dev, sharedValues, values)
	}
}

func copyRows(dev device.Device, target, source device.Tensor) {
	dev.Copy(device.Transfer{Target: target, Source: source})
}

// gateHeads multiplies the heads' outputs by the sigmoid of a projection of the input, if there is one.
func gateHeads(dev device.Device, gate device.Linear, input, heads device.Tensor) {
	if gate.Weights != nil {
		defer dev.Release(dev.Mark())
		gates := gate.Apply(dev, input)
		dev.Map(gates, device.Sigmoid, 1)
		dev.Multiply(heads, gates)
	}
}
