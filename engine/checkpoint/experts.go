package checkpoint

import (
	"cmp"
	"fmt"

	"github.com/moeval/moeval/engine/device"
)

// ExpertShape describes a layer's routed experts: each has gate and up matrices of [Width, Hidden] and
// a down matrix of [Hidden, Width].
type ExpertShape struct {
	Count, Width, Hidden int
	Biased               bool
	// Alternating says that where gate and up are joined, their rows alternate.
	Alternating bool
	Ungated     bool // there is no gate matrix
}

// Experts returns a layer's routed experts, however they are stored.
func (s *Scope) Experts(shape ExpertShape) (experts []device.Gated) {
	gate, up, down := s.expertSources(shape)
	for expert := 0; expert < shape.Count && !s.c.Failed(); expert++ {
		var network device.Gated
		if !shape.Ungated {
			network.Gate = gate(expert)
		}
		network.Up, network.Down = up(expert), down(expert)
		s.numberExpert(network, expert)
		experts = append(experts, network)
	}
	return experts
}

// numberExpert says where an expert's matrices lie in GGUF. Conversion stacks a folder's, with gate and up apart.
func (s *Scope) numberExpert(network device.Gated, expert int) {
	stacks := []Name{stackedGate, stackedUp, stackedDown}
	for index, linear := range []device.Linear{network.Gate, network.Up, network.Down} {
		if linear.Weights == nil {
			continue
		}
		linear.Weights.Expert = expert
		if !s.c.gguf {
			linear.Weights.Tensor = s.inGGUF(stacks[index])
		}
	}
}

type expertSource func(expert int) device.Linear

func (s *Scope) expertSources(shape ExpertShape) (gate, up, down expertSource) {
	width, hidden := shape.Width, shape.Hidden
	stacked := s.Has(stackedGateUp) || s.Has(stackedGate) || s.Has(stackedUp) || s.Has(stackedDown)
	if !stacked && (!s.c.gguf || s.Has(singleDown.numbered(0))) {
		single := func(name Name, rows, columns int) expertSource {
			return func(expert int) device.Linear {
				return s.Stored(device.Expert, name.numbered(expert), rows, columns).Biased(shape.Biased).All()
			}
		}
		return single(singleGate, width, hidden), single(singleUp, width, hidden), single(singleDown, hidden, width)
	}
	if _, stack := s.find(stackedDown); stack != nil && len(stack.Shape) == 3 && stack.Shape[0] != shape.Count {
		s.c.Failf("tensor %s holds %d experts, but the layer's router has %d rows",
			stack.Name, stack.Shape[0], shape.Count)
	}
	// stack takes a tensor of [experts, rows, columns], and returns a way to take a part of each slab.
	stack := func(name Name, rows, columns int) func(int, Order) expertSource {
		var whole Stored
		if s.transposedExperts(width, hidden) {
			whole = s.transposed(device.Expert, name, shape.Count, rows, columns)
		} else {
			whole = s.Stored(device.Expert, name, shape.Count, rows, columns)
		}
		whole = whole.Biased(shape.Biased)
		return func(partRows int, order Order) expertSource {
			return func(expert int) device.Linear {
				linear := whole.slab(expert*rows, rows, partRows, order)
				linear.Weights.Name += fmt.Sprintf(" (expert %d)", expert)
				return linear
			}
		}
	}
	switch {
	case shape.Ungated:
		up = stack(stackedUp, width, hidden)(width, nil)
	case s.Has(stackedGate) || s.Has(stackedUp) || s.c.gguf && !s.Has(stackedGateUp):
		gate, up = stack(stackedGate, width, hidden)(width, nil), stack(stackedUp, width, hidden)(width, nil)
	case shape.Alternating && (!s.c.gguf || s.c.KeepsAlternation):
		joined := stack(stackedGateUp, 2*width, hidden)
		gate, up = joined(width, Interleaved(0, 1, 2)), joined(width, Interleaved(1, 1, 2))
	default:
		joined := stack(stackedGateUp, 2*width, hidden)
		gate, up = joined(width, nil), joined(width, From(width))
	}
	return gate, up, stack(stackedDown, hidden, width)(hidden, nil)
}

// StackedExpertWidth returns the width of the first stack of experts, or 0 if there is none.
func (c *Checkpoint) StackedExpertWidth() int {
	for layer := range min(c.Integer(0, "num_hidden_layers"), len(c.tensors)) {
		if _, down := c.Layer(layer).find(stackedDown); down != nil && len(down.Shape) == 3 {
			return down.Shape[2]
		}
	}
	return 0
}

// transposedExperts recognises stacks of [experts, in, out]. Either tensor alone can have the same
// shape both ways, but never both.
func (s *Scope) transposedExperts(width, hidden int) bool {
	shaped := func(name Name, rows, columns int) bool {
		stem, tensor := s.find(name)
		tensor = cmp.Or(tensor, s.c.tensors[stem]) // the codes of an FP8 stack
		return tensor != nil && len(tensor.Shape) == 3 && tensor.Shape[1] == rows && tensor.Shape[2] == columns
	}
	return shaped(stackedGateUp, hidden, 2*width) && shaped(stackedDown, width, hidden)
}

// Tiers returns the checkpoint's own tier of each expert, from 1, or nil.
func (s *Scope) Tiers(experts int) []uint8 {
	for _, block := range []string{"block_sparse_moe.", "mlp."} {
		if s.c.packed == nil || s.c.Failed() {
			break
		}
		tiers, name, err := s.c.packed.Tiers(s.prefix+block, experts)
		if err != nil {
			s.c.Failf("%v", err)
		} else if tiers != nil {
			s.c.used[s.c.tensors[name]] = true
			return tiers
		}
	}
	return nil
}

// ExpertScales returns a factor for each expert's output. In GGUF it is the down matrices' scale, which NVFP4 weights
// include already: the result is then nil.
func (s *Scope) ExpertScales(name Name, experts int) *device.Matrix {
	if _, down := s.find(stackedDown); s.c.gguf && down != nil && down.Type == "NVFP4" {
		return nil
	}
	return s.Vector(name, experts)
}

// ExpertTable reads at once the experts that each token id is sent to: [id × topK + slot].
func (s *Scope) ExpertTable(name Name, ids, topK, experts int) (table []int32) {
	_, tensor := s.find(name)
	if tensor == nil {
		s.missing(s.likeliestStem(name))
	} else if s.c.used[tensor] = true; !sameShape(tensor.Shape, []int{ids, topK}) {
		s.c.Failf("tensor %s has shape %v, but the model's settings call for %v", tensor.Name, tensor.Shape,
			[]int{ids, topK})
	}
	if s.c.Failed() {
		return nil
	}
	numbers, err := tensor.Integers()
	if err != nil {
		s.c.Failf("%v", err)
	}
	for _, expert := range numbers {
		if expert < 0 || expert >= int64(experts) {
			s.c.Failf("tensor %s sends a token to expert %d, but the layer has %d", tensor.Name, expert, experts)
			return nil
		}
		table = append(table, int32(expert))
	}
	return table
}
