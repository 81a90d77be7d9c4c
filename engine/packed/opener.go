package packed

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/container"
)

// opener checks the tensors of one matrix, and remembers the first fault.
type opener struct {
	*Finder
	*base
	stack []int // the number of experts, or empty
	err   error
}

var (
	floatTypes   = []string{"F32", "BF16", "F16"}
	integerTypes = []string{"I64", "I32", "I16", "I8", "U64", "U32", "U16", "U8"}
)

func (o *opener) failf(tensor *container.Tensor, format string, arguments ...any) {
	if o.err == nil {
		o.err = tensor.Errorf(format, arguments...)
	}
}

// optional takes the tensor with an ending for the matrix, or returns nil. The shards of a table may share it.
func (o *opener) optional(ending string) *container.Tensor {
	table, _, _ := strings.Cut(o.stem, ".shard_")
	tensor := cmp.Or(o.tensors[o.stem+ending], o.tensors[table+ending])
	o.own = append(o.own, present(tensor)...)
	return tensor
}

// need returns the one tensor that has any of the endings, or nil after a fault.
func (o *opener) need(endings ...string) (found *container.Tensor) {
	for _, ending := range endings {
		if tensor := o.optional(ending); tensor != nil && found != nil {
			o.failf(tensor, "has the same job as %q; keep one of them", found.Name)
		} else if tensor != nil {
			found = tensor
		}
	}
	if found == nil {
		o.missing(o.stem + strings.Join(endings, " or "))
	}
	return found
}

func (o *opener) missing(name string) {
	o.failf(o.codes, "(%s) cannot be decoded without %s, which is missing; quantise the model again",
		o.codes.Type, name)
}

// expect checks a tensor's type and shape. A nil tensor passes.
func (o *opener) expect(tensor *container.Tensor, types []string, shape ...int) {
	o.expectType(tensor, types...)
	if tensor != nil && !slices.Equal(tensor.Shape, shape) {
		o.misshapen(tensor, fmt.Sprint(shape))
	}
}

func (o *opener) expectType(tensor *container.Tensor, types ...string) {
	if tensor != nil && !slices.Contains(types, tensor.Type) {
		o.failf(tensor, "is %s, but only %s is supported there", tensor.Type, strings.Join(types, " or "))
	}
}

func (o *opener) misshapen(tensor *container.Tensor, wanted string) {
	o.failf(tensor, "has shape %v, but weights of shape %v need %s; check that config.json belongs to them",
		tensor.Shape, o.stacked(o.rows, o.columns), wanted)
}

// stacked puts the number of experts, if any, before a shape.
func (o *opener) stacked(shape ...int) []int { return slices.Concat(o.stack, shape) }

func (o *opener) refuseStack() {
	if len(o.stack) > 0 {
		o.failf(o.codes, "holds all experts at once, which its format does not define; save one matrix for each expert")
	}
}

// block is how many rows and columns share a scale. 0 stands for all of them.
type block struct{ rows, columns int }

// within gives the block's true size in a matrix.
func (b block) within(rows, columns int) block {
	if b.rows == 0 || b.rows > rows {
		b.rows = rows
	}
	if b.columns == 0 || b.columns > columns {
		b.columns = columns
	}
	return b
}

// chooseBlock returns the candidate that gives scales their shape. A block size is never worked out
// from that shape, which does not tell it when the last block is partial.
func (o *opener) chooseBlock(scales *container.Tensor, candidates []block, fits func(down, across int) bool) block {
	var chosen block
	for _, candidate := range candidates {
		candidate = candidate.within(o.rows, o.columns)
		if !fits(pieces(o.rows, candidate.rows), pieces(o.columns, candidate.columns)) {
			continue
		}
		if chosen != (block{}) && chosen != candidate {
			o.failf(scales, "fits blocks of both %d × %d and %d × %d weights; name only one size in "+
				"quantization_config", chosen.rows, chosen.columns, candidate.rows, candidate.columns)
		}
		chosen = candidate
	}
	if chosen == (block{}) {
		o.failf(scales, "has shape %v, which fits no block or group size of quantization_config for weights of shape "+
			"%v; check that config.json belongs to them", scales.Shape, o.stacked(o.rows, o.columns))
		return block{o.rows, o.columns}
	}
	return chosen
}

// chooseBits returns the width of code, among the config's, that fills so many 32-bit words with a row.
func (o *opener) chooseBits(words int) (bits int) {
	for _, scheme := range o.schemes {
		if scheme.float || pieces(o.columns*scheme.bits, 32) != words {
			continue
		}
		if bits != 0 && bits != scheme.bits {
			o.failf(o.codes, "fits codes of both %d and %d bits; name only one width in quantization_config",
				bits, scheme.bits)
		}
		bits = scheme.bits
	}
	if bits == 0 {
		o.failf(o.codes, "has shape %v, which fits no number of bits in quantization_config for weights of shape %v; "+
			"check that config.json belongs to them", o.codes.Shape, o.stacked(o.rows, o.columns))
	}
	return bits
}

// blocks lists the block sizes that the config names for one kind of code.
func (o *opener) blocks(float bool, bits int) (blocks []block) {
	for _, scheme := range o.schemes {
		if scheme.float == float && scheme.bits == bits {
			blocks = append(blocks, scheme.block)
		}
	}
	return blocks
}

// demands reports whether there are integer schemes of that width and block, and all have a property.
func (o *opener) demands(bits int, chosen block, has func(scheme) bool) (all bool) {
	for _, scheme := range o.schemes {
		if !scheme.float && scheme.bits == bits && scheme.block.within(o.rows, o.columns) == chosen {
			all = has(scheme)
			if !all {
				break
			}
		}
	}
	return all
}
