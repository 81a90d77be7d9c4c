package blocks

import "github.com/moeval/moeval/engine/device"

// Indexer makes attention sparse. It lets a token see only some groups of earlier ones, as device.Selection describes.
type Indexer struct {
	Heads, Pool, Budget int
	Query, Key          device.Linear
	HeadWeights         device.Linear // optional; without it, all are 1
	QueryNorm, KeyNorm  device.Norm   // a group's key is the norm of its tokens' mean
	Rope                *device.Rope  // optional; a group has its first token's position
}

// hides reports whether a sequence of a length has more than a token may see. A nil Indexer hides nothing.
func (x *Indexer) hides(length int) bool { return x != nil && length/x.Pool > x.Budget }

// choose returns what each token may see, in scratch, or the zero Tensor for all. Keys come from input, and queries
// from source.
func (x *Indexer) choose(dev device.Device, batch *Batch, input, source device.Tensor) (visible device.Tensor) {
	if x == nil {
		return visible
	}
	keys := batch.keep(dev, x, x.Key.Apply(dev, input))
	if !x.hides(batch.Longest()) {
		return visible
	}
	visible = dev.Tensor(input.Rows, device.Pieces(batch.Longest(), 32))

	defer dev.Release(dev.Mark())
	selection := device.Selection{
		Heads: x.Heads, Pool: x.Pool, Budget: x.Budget,
		Queries: x.Query.Apply(dev, source), Keys: keys, KeyNorm: x.KeyNorm, Rope: x.Rope,
	}
	if x.HeadWeights.Weights != nil {
		selection.Weights = x.HeadWeights.Apply(dev, input)
	}
	dev.PrepareHeads(&batch.Batch, x.Rope, device.Heads{Values: selection.Queries, Norm: x.QueryNorm, Size: keys.Width})
	dev.Select(visible, &batch.Batch, selection)
	return visible
}
