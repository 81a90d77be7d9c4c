package blocks

import "github.com/moeval/moeval/engine/device"

// LatentAttention is multi-head latent attention (MLA): keys and values are expanded from one short
// vector for each token. A head's key is its own part followed by a part that all heads share.
type LatentAttention struct {
	device.Causal // KeySize counts both parts

	QueryDown device.Linear // before Query, if the queries have a low rank too
	QueryNorm device.Norm
	Query     device.Linear

	Latent     device.Linear
	LatentNorm device.Norm
	Key, Value device.Linear // from the latent
	SharedKey  device.Linear // absent if the heads share no part
	Rope       *device.Rope  // of the shared part; nil for no positions

	Temperature device.Temperature

	Indexer *Indexer      // may be nil; its queries come from the low-rank ones
	Gate    device.Linear // optional: its sigmoid multiplies the heads' outputs
	Output  device.Linear
}

// Kind implements Mixer.
func (a *LatentAttention) Kind() string { return "MLA" }

// Forward implements Block.
func (a *LatentAttention) Forward(dev device.Device, batch *Batch, input device.Tensor) device.Tensor {
	defer dev.Release(dev.Mark())
	heads := dev.Tensor(input.Rows, a.Heads*a.ValueSize)
	scratch := dev.Mark()
	source := input
	if a.QueryDown.Weights != nil {
		source = a.QueryDown.Apply(dev, input)
		dev.Normalise(source, source, a.QueryNorm)
	}
	queries := a.Query.Apply(dev, source)
	attention := device.Attention{Causal: &a.Causal, Queries: queries}
	latents := dev.Tensor(input.Rows, a.Latent.Weights.Rows)
	if a.SharedKey.Weights == nil {
		dev.Project(input, a.Latent.Into(latents))
	} else {
		shared := dev.Tensor(input.Rows, a.SharedKey.Weights.Rows)
		dev.Project(input, a.Latent.Into(latents), a.SharedKey.Into(shared))
		dev.PrepareHeads(&batch.Batch, a.Rope,
			device.Heads{Values: shared, Size: shared.Width},
			device.Heads{
				Values: queries, Size: a.KeySize, TurnFrom: a.KeySize - shared.Width, Temperature: a.Temperature,
			})
		attention.SharedKeys = batch.keep(dev, &a.SharedKey, shared)
	}
	dev.Normalise(latents, latents, a.LatentNorm)

	// Only the latents are remembered.
	attention.Keys = batch.keep(dev, &a.Latent, latents)
	attention.Visible = a.Indexer.choose(dev, batch, input, source)
	if batch.continues() || batch.Absorbs {
		a.attendToLatents(dev, batch, attention, heads)
	} else {
		expanded := device.ApplyAll(dev, latents, a.Key, a.Value)
		attention.Keys, attention.Values = device.History{Tensor: expanded[0]}, device.History{Tensor: expanded[1]}
		dev.Attend(heads, &batch.Batch, attention)
	}
	dev.Release(scratch)
	gateHeads(dev, a.Gate, input, heads)
	dev.Project(heads, a.Output.Into(input))
	return input
}

// attendToLatents gives the same result without expanding the past: Key moves onto the queries, and
// Value onto the outputs. That costs more for each pair of tokens, and so serves only continuations.
func (a *LatentAttention) attendToLatents(
	dev device.Device, batch *Batch, attention device.Attention, heads device.Tensor,
) {
	queries, rank, shared := attention.Queries, attention.Keys.Width, attention.SharedKeys.Width
	absorbed := dev.Tensor(queries.Rows, a.Heads*(rank+shared))
	mixed := dev.Tensor(queries.Rows, a.Heads*rank)
	dev.ProjectHeads(absorbed, queries, a.Key.Weights, a.Heads, true)
	dev.Copy(device.Transfer{
		Target: absorbed.Reshaped(queries.Rows*a.Heads, rank+shared).Columns(rank, shared),
		Source: queries.Reshaped(queries.Rows*a.Heads, a.KeySize).Columns(a.KeySize-shared, shared),
	})
	attention.Causal = &device.Causal{
		Heads: a.Heads, KeyValueHeads: 1, KeySize: rank + shared, ValueSize: rank, Scale: a.Scale,
	}
	attention.Queries, attention.Values = absorbed, attention.Keys
	dev.Attend(mixed, &batch.Batch, attention)
	dev.ProjectHeads(heads, mixed, a.Value.Weights, a.Heads, false)
}
