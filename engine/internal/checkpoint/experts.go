package checkpoint

import (
	"fmt"

	"github.com/moeval/moeval/internal/engine/compute"
)

// Experts returns a layer's routed experts, however they are stored: each has gate and up matrices of
// [width, hidden] and a down matrix of [hidden, width].
func (s *Scope) Experts(count, width, hidden int) []compute.Gated {
	if s.c.Failed() {
		return nil
	}
	gate, up, down := s.expertSources(count, width, hidden)
	var experts []compute.Gated
	for expert := 0; expert < count && !s.c.Failed(); expert++ {
		experts = append(experts, compute.Gated{
			Gate: compute.Linear{Weights: s.matrix(compute.Expert, width, hidden, gate(expert))},
			Up:   compute.Linear{Weights: s.matrix(compute.Expert, width, hidden, up(expert))},
			Down: compute.Linear{Weights: s.matrix(compute.Expert, hidden, width, down(expert))},
		})
	}
	return experts
}

type expertSource func(expert int) *stored

func (s *Scope) expertSources(count, width, hidden int) (gate, up, down expertSource) {
	if !s.Has(stackedGateUp) && !s.Has(stackedGate) && !s.Has(stackedUp) && !s.Has(stackedDown) && (!s.c.gguf || s.Has(singleDown.ofExpert(0))) {
		single := func(name Name, rows, columns int) expertSource {
			return func(expert int) *stored { return s.take(name.ofExpert(expert), rows, columns) }
		}
		return single(singleGate, width, hidden), single(singleUp, width, hidden), single(singleDown, hidden, width)
	}
	if stack := s.find(stackedDown); stack != nil && len(stack.Shape) == 3 && stack.Shape[0] != count {
		s.c.Failf("tensor %s holds %d experts, but the layer's router has %d rows", stack.Name, stack.Shape[0], count)
	}
	transposed := s.transposedExperts(width, hidden)
	// stack takes a tensor of [count, rows, columns], and returns the matrices that start at a row of each.
	stack := func(name Name, rows, columns int) func(firstRow int) expertSource {
		shape := []int{count, rows, columns}
		if transposed {
			shape = []int{count, columns, rows}
		}
		whole := s.take(name, shape...)
		return func(firstRow int) expertSource {
			return func(expert int) *stored {
				if whole == nil {
					return nil
				}
				part := *whole
				part.slab, part.slabRows, part.firstRow, part.columns, part.transposed = expert, rows, firstRow, columns, transposed
				part.suffix = fmt.Sprintf(" (expert %d)", expert)
				return &part
			}
		}
	}
	if s.Has(stackedGate) || s.Has(stackedUp) || s.c.gguf && !s.Has(stackedGateUp) {
		gate, up = stack(stackedGate, width, hidden)(0), stack(stackedUp, width, hidden)(0)
	} else {
		joined := stack(stackedGateUp, 2*width, hidden)
		gate, up = joined(0), joined(width)
	}
	return gate, up, stack(stackedDown, hidden, width)(0)
}

// transposedExperts recognises stacks of [experts, in, out]. Either tensor alone can have the same
// shape both ways, but never both.
func (s *Scope) transposedExperts(width, hidden int) bool {
	joined, down := s.find(stackedGateUp), s.find(stackedDown)
	return joined != nil && down != nil && len(joined.Shape) == 3 && len(down.Shape) == 3 &&
		joined.Format != nil && joined.Format.Group == 0 && down.Format != nil && down.Format.Group == 0 &&
		joined.Shape[1] == hidden && joined.Shape[2] == 2*width && down.Shape[1] == width && down.Shape[2] == hidden
}
