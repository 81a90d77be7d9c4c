package blocks

import "github.com/moeval/moeval/engine/device"

// Indexer makes attention sparse. It lets a token see only some groups of earlier ones, as device.Selection describes.
type Indexer struct {
	Heads, Pool, Budget int
	Query, Key          device.Linear
	HeadWeights         device.Linear // optional; without it, all are 1
	QueryNorm, KeyNorm  device.Norm   // a group's key is the norm of its tokens' mean
	Rope                *device.Rope  // optional; a group has its first token's position

	// Compressor, if set, makes the groups' keys, in place of their means. It takes each token's KeyNorm, and its
	// Rope turns the ends of the queries too.
	Compressor *Compressor
	ByHead     bool
	Local      int
	// Carried says that the choice travels in the state. An indexer with no weights then reuses it.
	Carried bool
}

// hides reports whether a sequence of a length has more than a token may see. A nil Indexer hides nothing.
func (x *Indexer) hides(length int) bool {
	if x != nil && x.ByHead {
		return device.Pieces(length, x.Pool) > x.Budget
	}
	return x != nil && length/x.Pool > x.Budget
}

// choose returns what each token may see, in scratch or in the state, or the zero Tensor for all. Keys come from
// input, and queries from source.
func (x *Indexer) choose(dev device.Device, batch *Batch, input, source device.Tensor) (visible device.Tensor) {
	if x == nil {
		return visible
	}
	selection := device.Selection{Heads: x.Heads, Pool: x.Pool, Budget: x.Budget, ByHead: x.ByHead, Local: x.Local}
	reuses := x.Query.Weights == nil
	if !reuses {
		x.addKeys(dev, batch, input, &selection)
	}
	words := batch.choiceWords()
	switch {
	case !x.hides(batch.Longest()):
		return visible
	case x.Carried:
		visible = batch.state.Columns(batch.state.Width-words, words)
	case x.ByHead:
		visible = dev.Tensor(input.Rows, x.Heads*words)
	default:
		visible = dev.Tensor(input.Rows, words)
	}
	if reuses {
		return visible
	}

	defer dev.Release(dev.Mark())
	selection.Queries = x.Query.Apply(dev, source)
	if x.HeadWeights.Weights != nil {
		selection.Weights = x.HeadWeights.Apply(dev, input)
	}
	queries, rope := device.Heads{Values: selection.Queries, Norm: x.QueryNorm, Size: selection.Keys.Width}, x.Rope
	if x.Compressor != nil && x.Compressor.Rope != nil {
		rope = x.Compressor.Rope
		queries.TurnFrom = queries.Size - 2*len(rope.Frequencies)
	}
	dev.PrepareHeads(&batch.Batch, rope, queries)
	dev.Select(visible, &batch.Batch, selection)
	return visible
}

// addKeys gives a selection its keys, and saves them for later tokens.
func (x *Indexer) addKeys(dev device.Device, batch *Batch, input device.Tensor, selection *device.Selection) {
	keys := x.Key.Apply(dev, input)
	if x.Compressor != nil {
		dev.Normalise(keys, keys, x.KeyNorm)
		keys, selection.Pooled = x.Compressor.pool(dev, batch, input, keys), true
	} else {
		selection.KeyNorm, selection.Rope = x.KeyNorm, x.Rope
	}
	selection.Keys = batch.keep(dev, x, keys)
}
