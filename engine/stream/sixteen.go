package stream

import (
	"context"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
)

// This file chooses which coders are compared with the ref in 16 bits.
//
// Rounding to 16 bits flips a few of a router's close choices. Beside a coder that flips many more of its own, that is
// noise with next to no bias. But two models that are all but the same would show a KLD of about 1e-4, made of those
// flips alone, so they stay in float32. The choice depends on the ref and on that coder alone.

// LeastTokensForSixteenBits must be scored, for the noise to average out.
const LeastTokensForSixteenBits = 2000

const (
	// leastPruned is the share of a layer's experts whose loss is error enough.
	leastPruned   = 0.1
	sampledLayers = 4
	// leastWidth is that of the narrowest model whose products take long enough to be worth any rounding.
	leastWidth = 256
)

// GainsBySixteenBits reports whether they would take a network through the device faster.
func (o Options) GainsBySixteenBits(network *blocks.Network) bool {
	return o.traits().HasSixteenBits && network.Hidden >= leastWidth
}

// SuitsSixteenBits reports whether a coder's weights are far enough from the ref's, and the device would gain.
func (o Options) SuitsSixteenBits(ctx context.Context, ref, coder *blocks.Network) (bool, error) {
	if !o.GainsBySixteenBits(ref) {
		return false, nil
	}
	if len(ref.Layers) != len(coder.Layers) || ref.Hidden != coder.Hidden {
		return true, nil
	}
	dev, err := Options{Threads: 1, Exact: true}.OpenDevice(ctx, 0)
	if err != nil {
		return false, err
	}
	defer dev.Close()
	var samples []blocks.Counterpart
	layers := min(sampledLayers, len(coder.Layers))
	for sample := range layers {
		index := spread(sample, layers, len(coder.Layers))
		own, theirs := &coder.Layers[index], &ref.Layers[index]
		if prunedShare(theirs.Router(), own.Router()) >= leastPruned {
			return true, nil
		}
		pairs := blocks.Counterparts(theirs, own, pairExperts(dev, theirs.Router(), own.Router()))
		for _, group := range groupAlike(pairs, isMultiplied) {
			samples = append(samples, group[spread(sample, layers, len(group))])
		}
	}
	var sum float64
	for _, pair := range samples {
		// A larger error than the formats explain may be no error at all: see mostExcess.
		relative := rowError(dev, pair, min(pair.Coder.Rows, pair.Ref.Rows)/2)
		if relative <= max(mostError(pair.Coder), mostError(pair.Ref)) {
			sum += relative
		}
		if sum >= o.traits().LeastError*float64(len(samples)) {
			return true, dev.Err()
		}
	}
	return false, dev.Err()
}

func isMultiplied(matrix *device.Matrix) bool {
	return matrix.Role == device.Projection || matrix.Role == device.Expert
}

func prunedShare(ref, coder *device.Router) float64 {
	if ref == nil || coder == nil {
		return 0
	}
	return 1 - float64(coder.Weights.Rows)/float64(ref.Weights.Rows)
}
