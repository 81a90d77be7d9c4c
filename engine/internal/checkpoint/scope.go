package checkpoint

import (
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/internal/container"
	"github.com/moeval/moeval/internal/engine/compute"
	"github.com/moeval/moeval/internal/kernels/tiles"
)

// Scope hands out the tensors of one layer, or those outside the layers.
type Scope struct {
	c      *Checkpoint
	prefix string
	// Weights lists what has been handed out.
	Weights []*compute.Matrix
}

// Top is the scope of the embedding, the final norm and the head.
func (c *Checkpoint) Top() *Scope { return &Scope{c: c, prefix: c.prefix} }

// Layer is the scope of one layer.
func (c *Checkpoint) Layer(layer int) *Scope { return &Scope{c: c, prefix: c.layerPrefix(layer)} }

// stems lists a name's full spellings, without their endings.
func (s *Scope) stems(name Name) (stems []string) {
	spellings := name.folder
	if s.c.gguf {
		spellings = name.gguf
	}
	for _, spelling := range spellings {
		stem, absolute := strings.CutPrefix(spelling, "/")
		if !absolute {
			stem = s.prefix + stem
		}
		stems = append(stems, stem)
	}
	return stems
}

func (s *Scope) find(name Name) *container.Tensor {
	for _, stem := range s.stems(name) {
		for _, ending := range []string{".weight", ""} {
			if tensor := s.c.tensors[stem+ending]; tensor != nil {
				return tensor
			}
		}
	}
	return nil
}

// Has reports whether a tensor is there.
func (s *Scope) Has(name Name) bool { return s.find(name) != nil }

// Rows returns a tensor's first dimension, where that and no setting decides a size. It is 1 for a
// tensor that is missing, which is reported when it is taken.
func (s *Scope) Rows(name Name) int {
	if tensor := s.find(name); tensor != nil && len(tensor.Shape) > 0 {
		return max(tensor.Shape[0], 1)
	}
	return 1
}

// take marks a tensor as used and checks its shape. It returns nil after an error.
func (s *Scope) take(name Name, shape ...int) *stored {
	tensor := s.find(name)
	if tensor == nil {
		s.missing(s.likeliestStem(name) + ".weight")
		return nil
	}
	return s.c.take(tensor, shape...)
}

func (s *Scope) missing(name string) {
	s.c.Failf("tensor %s is missing: the checkpoint is incomplete, or its settings belong to another model", name)
}

// likeliestStem picks, for a message, the spelling that most resembles a tensor that is there.
func (s *Scope) likeliestStem(name Name) (best string) {
	longest := -1
	for _, stem := range s.stems(name) {
		if s.c.Failed() {
			return stem
		}
		_, own := s.c.layerOf(stem)
		for existing := range s.c.tensors {
			_, other := s.c.layerOf(existing)
			common := 0
			for common < min(len(own), len(other)) && own[common] == other[common] {
				common++
			}
			if common > longest {
				best, longest = stem, common
			}
		}
	}
	return best
}

func (c *Checkpoint) take(tensor *container.Tensor, shape ...int) *stored {
	c.used[tensor.Name] = true
	squeezed := func(dimensions []int) []int {
		return slices.DeleteFunc(slices.Clone(dimensions), func(size int) bool { return size == 1 })
	}
	switch {
	case tensor.Format == nil:
		c.Failf("tensor %s has type %s, which is not supported for weights", tensor.Name, tensor.Type)
	case !slices.Equal(squeezed(tensor.Shape), squeezed(shape)):
		c.Failf("tensor %s has shape %v, but the model's settings call for %v", tensor.Name, tensor.Shape, shape)
	}
	if c.Failed() {
		return nil
	}
	return &stored{tensor: tensor, columns: shape[len(shape)-1], factors: c.factorsOf(tensor, shape)}
}

// matrix records a matrix whose weights come from source, which is nil after an error.
func (s *Scope) matrix(role compute.Role, rows, columns int, source *stored) *compute.Matrix {
	matrix := &compute.Matrix{Role: role, Rows: rows, Columns: columns}
	if source != nil {
		source.rows = rows
		source.describe(matrix)
	}
	s.Weights = append(s.Weights, matrix)
	return matrix
}

// Matrix returns [rows, columns] weights.
func (s *Scope) Matrix(role compute.Role, name Name, rows, columns int) *compute.Matrix {
	return s.matrix(role, rows, columns, s.take(name, rows, columns))
}

// Vector returns size weights.
func (s *Scope) Vector(name Name, size int) *compute.Matrix {
	return s.matrix(compute.Vector, 1, size, s.take(name, size))
}

// Linear returns a projection. GGUF has no settings for biases, so there a bias is used if present.
func (s *Scope) Linear(name Name, rows, columns int, biased bool) compute.Linear {
	return s.reordered(name, rows, columns, biased, nil)
}

// Rotated is Linear for the queries or keys of heads of a size, with each head's rotated pairs half a
// head apart.
func (s *Scope) Rotated(name Name, heads, size, columns int, biased bool) compute.Linear {
	if !s.c.Interleaved {
		return s.Linear(name, heads*size, columns, biased)
	}
	return s.reordered(name, heads*size, columns, biased, func(row int) int {
		within := row % size
		return row - within + within%(size/2)*2 + within/(size/2)
	})
}

// reordered returns a projection whose output i is stored at order(i).
func (s *Scope) reordered(name Name, rows, columns int, biased bool, order func(int) int) compute.Linear {
	weights := s.take(name, rows, columns)
	linear := compute.Linear{Weights: s.matrix(compute.Projection, rows, columns, weights)}
	if weights == nil {
		return linear
	}
	weights.rowOrder = order
	biasName := strings.TrimSuffix(weights.tensor.Name, ".weight") + ".bias"
	switch tensor := s.c.tensors[biasName]; {
	case tensor == nil && biased:
		s.missing(biasName)
	case tensor != nil && (biased || s.c.gguf):
		bias := s.c.take(tensor, rows)
		if linear.Bias = s.matrix(compute.Vector, 1, rows, bias); order != nil && bias != nil {
			linear.Bias.Kind, linear.Bias.Source = tiles.Kind{}, gathered{bias, order, rows}
		}
	}
	return linear
}
