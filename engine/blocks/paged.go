package blocks

import (
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/paging"
)

// Pageable returns the layer's attention if its cache can be paged for sequences of up to a length: if it keeps a
// key and a value for every position and head, and reads them all.
func (l *Layer) Pageable(length int) *Attention {
	a, isAttention := l.Mixer.(*Attention)
	if !isAttention || a.FirstSeen(length-1) > 0 || a.Indexer.hides(length) {
		return nil
	}
	// Pages are read in place of the queries, and are one layer's own.
	if a.KeySize != a.ValueSize || a.SharedAt > 0 {
		return nil
	}
	return a
}

// Page moves some layers' keys and values into packed pages. prepare, which may be nil, is shown each head before it
// is filled.
func (c *Cache) Page(
	dev device.Device, network *Network, layers []int, settings *paging.Settings, prepare func(*paging.Head),
) {
	var heads [][]*paging.Head
	var dense []device.KVCache
	c.start()
	for _, layer := range layers {
		shape := &network.Layers[layer].Mixer.(*Attention).Causal
		for number := range shape.KeyValueHeads {
			place := paging.Place{
				Layer: layer, Layers: len(network.Layers), Head: number, Heads: shape.KeyValueHeads,
				KeySize: shape.KeySize, ValueSize: shape.ValueSize,
			}
			head := paging.NewHead(settings, place, c.Length())
			if prepare != nil {
				prepare(head)
			}
			c.paged[shape] = append(c.paged[shape], head)
		}
		heads = append(heads, c.paged[shape])
		dense = append(dense, c.keysAndValues(dev, shape))
		delete(c.dense, shape)
	}
	dev.Page(heads, dense, c.Length())
}

// Heads returns the paged heads of some layers; none if the cache is dense.
func (c *Cache) Heads(network *Network, layers []int) (heads []*paging.Head) {
	for _, layer := range layers {
		heads = append(heads, c.paged[&network.Layers[layer].Mixer.(*Attention).Causal]...)
	}
	return heads
}
