package stream

import (
	"context"
	"math"
	"slices"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
)

// This file chooses where the precision auto rounds a coder's activations to 8 bits: only where the error of that
// cannot show beside the error of the weights. The ref's are never rounded so.
//
// The choice depends on the ref and on that coder alone, so other coders, threads and shards change no figure.
// It is made on the CPU whatever the device.

// LeastTokensToRound must be scored for any rounding to be allowed. Beside its bias, rounding reshuffles a router's
// close choices, which moves a token's KLD by up to 0.7 of the mean, at random. Over so many that averages to 0.3 %.
const LeastTokensToRound = 1 << 16

const (
	// leastError is the share of a row's square that its error must have. Rounding activations adds 3e-5 of
	// theirs, and up to 1.7e-4 where one value dwarfs its 31 neighbours. Formats of 4.5 bits, at 5e-3, are too
	// fine: an imatrix steers their error away from those values, and rounding then adds 1.6 % to the KLD.
	leastError = 1.2e-2
	// A format of b bits a weight has an error of at least 2^(-2b), and real ones have 2 to 6 times that. An error
	// of more than mostExcess times that is no rounding: scales were moved between matrices, as by AWQ, or the
	// weights were rotated, and the coder may be far closer to the ref than its weights are.
	mostExcess = 12
	// sampledRows are compared for each matrix, or for the matrices that are alike in all of a layer's experts.
	sampledRows = 6
)

// GainsByEightBits reports whether the device has products in 8 bits. A GPU would hand them all to the CPU.
func (o Options) GainsByEightBits() bool { return !o.hasOwnMemory() }

// AllowRounding sets RoundsInput on each of a coder's matrices where that is harmless.
func AllowRounding(ctx context.Context, ref, coder *blocks.Network, threads int) error {
	if len(ref.Layers) != len(coder.Layers) || ref.Hidden != coder.Hidden {
		return nil
	}
	dev, err := Options{Threads: threads, Exact: true}.OpenDevice(ctx, 0)
	if err != nil {
		return err
	}
	defer dev.Close()
	decide(dev, []blocks.Counterpart{{Coder: coder.Head, Ref: ref.Head}})
	for index := range coder.Layers {
		own, theirs := &coder.Layers[index], &ref.Layers[index]
		if slices.ContainsFunc(own.Weights, coarse) {
			decide(dev, blocks.Counterparts(theirs, own, pairExperts(dev, theirs.Router(), own.Router())))
		}
	}
	return dev.Err()
}

// pairExperts returns the ref's number for each of the coder's experts. If as many were merely renumbered, their
// rows are unlike, and none is rounded.
func pairExperts(dev device.Device, ref, coder *device.Router) (experts []int32) {
	if ref == nil || coder == nil {
		return nil
	}
	if ref.Weights.Rows != coder.Weights.Rows {
		return blocks.MatchExperts(dev, ref, coder)
	}
	for expert := range int32(coder.Weights.Rows) {
		experts = append(experts, expert)
	}
	return experts
}

// mostError is the largest that a matrix's format explains.
func mostError(matrix *device.Matrix) float64 {
	bits := 8 * float64(matrix.Bytes) / float64(matrix.Rows) / float64(matrix.Columns)
	return mostExcess * math.Exp2(-2*bits)
}

// coarse reports whether a matrix is worth a look.
func coarse(matrix *device.Matrix) bool {
	return matrix.Kind.Integer() && matrix.Role != device.RouterWeights && mostError(matrix) >= leastError
}

// groupAlike gathers the wanted matrices that have one place in a layer's experts, and the same formats.
func groupAlike(pairs []blocks.Counterpart, wanted func(*device.Matrix) bool) (groups [][]blocks.Counterpart) {
	type kind struct{ place, format, refFormat string }
	numbers := map[kind]int{}
	for _, pair := range pairs {
		if !wanted(pair.Coder) || pair.Ref == nil || pair.Rows != nil || pair.Columns != nil {
			continue
		}
		own := kind{pair.Place, pair.Coder.Format, pair.Ref.Format}
		if _, known := numbers[own]; !known {
			numbers[own], groups = len(groups), append(groups, nil)
		}
		groups[numbers[own]] = append(groups[numbers[own]], pair)
	}
	return groups
}

// decide decides together on the matrices that are alike.
func decide(dev device.Device, pairs []blocks.Counterpart) {
	for _, group := range groupAlike(pairs, coarse) {
		allowed := dwarfsRounding(dev, group)
		for _, pair := range group {
			pair.Coder.RoundsInput = allowed
		}
	}
}

// spread returns the middle of one of so many equal shares of count.
func spread(share, shares, count int) int { return (2*share + 1) * count / (2 * shares) }

// dwarfsRounding reports whether every sampled row of some matrices has an error that is large enough.
func dwarfsRounding(dev device.Device, group []blocks.Counterpart) bool {
	for sample := range sampledRows {
		pair := group[spread(sample, sampledRows, len(group))]
		relative := rowError(dev, pair, spread(sample, sampledRows, min(pair.Coder.Rows, pair.Ref.Rows)))
		if !(relative >= leastError && relative <= mostError(pair.Coder)) {
			return false
		}
	}
	return true
}

// rowError is the share of a row's square that its error has. Zeros, and an idle device, give a NaN.
func rowError(dev device.Device, pair blocks.Counterpart, row int) float64 {
	defer dev.Release(dev.Mark())
	own, ref := dev.Tensor(1, pair.Coder.Columns), dev.Tensor(1, pair.Coder.Columns)
	dev.Decode(own, pair.Coder, row)
	dev.Decode(ref, pair.Ref, row)
	sums := dev.CompareRows(ref, own, false)
	if sums == nil {
		return math.NaN()
	}
	// 1 - cos² leaves out an error of the whole row's scale, which a norm may undo.
	return 1 - sums[0].Product*sums[0].Product/(sums[0].CoderSquare*sums[0].RefSquare)
}
