package mix

import (
	"errors"
	"fmt"
	"math/big"
	"slices"

	"github.com/moeval/moeval/engine/mixing"
)

// This file turns sizes into the room that the search has, and fills that.

// spareHeaderBytes are left for the keys that llama-quantize adds to a header, which name the imatrix and its text.
const spareHeaderBytes = 1024

// part is the tensors that one budget covers.
type part struct {
	flag    string // that gives its budget
	units   []*unit
	weights int64
	// fixedBytes are those of its tensors that are never quantised. headerBytes count unless a budget is in bits.
	fixedBytes, headerBytes int64
}

// parts returns the whole model, or all but the routed experts and then those.
func (o Options) parts(ref *mixing.Ref, units []*unit) ([]*part, error) {
	rest := &part{flag: "--size", units: units, weights: ref.Weights, fixedBytes: ref.FixedBytes}
	if ref.IsGGUF() {
		rest.headerBytes = ref.HeaderBytes + spareHeaderBytes
	}
	if o.ExpertsSize == nil {
		return []*part{rest}, nil
	}
	experts := &part{flag: "--experts-size", fixedBytes: ref.FixedExpertsBytes}
	rest.units = nil
	for _, own := range units {
		if !own.tensors[0].IsExperts() {
			rest.units = append(rest.units, own)
			continue
		}
		experts.units = append(experts.units, own)
		for _, tensor := range own.tensors {
			experts.weights += tensor.Weights()
		}
	}
	if experts.units == nil {
		return nil, errors.New("--experts-size is for routed experts, and the ref has none: leave it out")
	}
	rest.weights -= experts.weights
	rest.fixedBytes -= experts.fixedBytes
	return []*part{rest, experts}, nil
}

// budgetOf returns the size that bounds a part, in the mix of another.
func (o Options) budgetOf(index int, size Size) Size {
	if index > 0 {
		return *o.ExpertsSize
	}
	return size
}

// room is the bytes that a budget leaves for the part's units.
func (p *part) room(size Size) int64 {
	if size.Bits == nil {
		return size.Bytes - p.headerBytes - p.fixedBytes
	}
	return floor(new(big.Rat).Mul(size.Bits, big.NewRat(p.weights, 8))) - p.fixedBytes
}

// costOf gives the KLD that a choice for a tensor is expected to cause.
type costOf func(*mixing.Tensor, mixing.Choice) float64

func noCost(*mixing.Tensor, mixing.Choice) float64 { return 0 }

// items has each unit's choices.
func (p *part) items(ref *mixing.Ref, cost costOf) [][]item {
	groups := make([][]item, len(p.units))
	for index, own := range p.units {
		for _, choice := range own.choices {
			var sum item
			for _, tensor := range own.tensors {
				sum.bytes += ref.Padded(tensor, choice)
				sum.cost += cost(tensor, choice)
			}
			groups[index] = append(groups[index], sum)
		}
	}
	return groups
}

// check refuses a budget that no choice of types can keep.
func (p *part) check(ref *mixing.Ref, size Size) error {
	least := leastBytes(p.items(ref, noCost))
	if least <= p.room(size) {
		return nil
	}
	// In hundredths, rounded up.
	bits := (800*(least+p.fixedBytes) + p.weights - 1) / p.weights
	return fmt.Errorf("%s %s is too small: with these types and pins, the least is %d bytes, or %d.%02dbpw\n"+
		"for less, give a file with smaller types, such as IQ2_XXS, as --from",
		p.flag, size.Text, least+p.fixedBytes+p.headerBytes, bits/100, bits%100)
}

// largestBytes is what its units take in their largest choices.
func (p *part) largestBytes(ref *mixing.Ref) (bytes int64) {
	for _, items := range p.items(ref, noCost) {
		bytes += slices.MaxFunc(items, bySize).bytes
	}
	return bytes
}

// mostBytes bounds what the part takes of a file under a budget.
func (p *part) mostBytes(ref *mixing.Ref, size Size) int64 {
	return min(p.largestBytes(ref), p.room(size)) + p.fixedBytes + p.headerBytes
}

// surplus tells of a budget of which a tenth or more cannot be used, since a mix's file is named after it.
func (p *part) surplus(ref *mixing.Ref, size Size) string {
	if 10*p.largestBytes(ref) > 9*p.room(size) {
		return ""
	}
	return fmt.Sprintf("%s %s is more than these types and pins can fill: the most is %d bytes",
		p.flag, size.Text, p.mostBytes(ref, size))
}

// fill adds to a mix the part's choices that cost least within a budget, which has passed check.
func (p *part) fill(mix mixing.Mix, ref *mixing.Ref, size Size, cost costOf) {
	for index, choice := range knapsack(p.items(ref, cost), p.room(size)) {
		for _, tensor := range p.units[index].tensors {
			mix[tensor] = p.units[index].choices[choice]
		}
	}
}
