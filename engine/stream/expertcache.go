package stream

import "github.com/moeval/moeval/engine/device"

// Caching gives each of a model's mixtures a cache of experts, as device.CachePrior describes. With a Lambda
// of 0 it changes no choice, and only counts.
type Caching struct {
	Capacity int
	Warm     [][]int32 // for each layer
	Lambda   float64
	Protect  int
	// Misses needs an entry for each of the job's sequences. The run adds to it the choices, in all layers,
	// that were not in the cache.
	Misses []int64
}

// prior returns one layer's cache for a wave that starts at a sequence. Nil gives nil.
func (c *Caching) prior(layer, firstSequence int) *device.CachePrior {
	if c == nil {
		return nil
	}
	prior := &device.CachePrior{
		Capacity: c.Capacity, Lambda: c.Lambda, Protect: c.Protect, Misses: c.Misses[firstSequence:],
	}
	if c.Warm != nil { // a rehearsal comes before the calibration
		prior.Warm = c.Warm[layer]
	}
	return prior
}
