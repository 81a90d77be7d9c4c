package checkpoint

import (
	"math"
	"slices"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/device"
)

// useValues is use for a tensor of floats, whatever its shape.
func (c *Checkpoint) useValues(tensor *container.Tensor, count int) bool {
	if tensor.Format != nil && inBlocks(tensor.Format) {
		c.Failf("tensor %s has type %s, but a vector must be F32, F16 or BF16", tensor.Name, tensor.Type)
	}
	return c.use(tensor, elements(tensor.Shape) == count, []int{count})
}

// values returns a source for the product of tensors of count values each.
func (s *Scope) values(count int, names ...Name) *vectorSource {
	source := &vectorSource{length: count}
	for _, name := range names {
		if _, tensor := s.find(name); tensor == nil {
			s.missing(s.likeliestStem(name) + ".weight")
		} else if s.c.useValues(tensor, count) {
			source.tensors = append(source.tensors, tensor)
		}
	}
	return source
}

func (s *Scope) vector(size int, source *vectorSource) *device.Matrix {
	matrix := &device.Matrix{Role: device.Vector, Rows: 1, Columns: size}
	if !s.c.Failed() {
		tensor := source.tensors[0]
		matrix.Name = tensor.Name
		matrix.Format = tensor.Type
		matrix.Bytes = int64(tensor.Format.Bytes(size))
		matrix.Source = source
		for _, factor := range source.tensors[1:] {
			matrix.Name += " × " + factor.Name
		}
	}
	s.Weights = append(s.Weights, matrix)
	return matrix
}

// Vector returns size weights.
func (s *Scope) Vector(name Name, size int) *device.Matrix {
	return s.vector(size, s.values(size, name))
}

// CentredVector returns weights that transformers stores less 1, and GGUF and at times MLX as they are used.
func (s *Scope) CentredVector(name Name, size int) *device.Matrix {
	source := s.values(size, name)
	if !s.c.gguf && !s.c.raisedNorms {
		source.transform = func(value float32) float32 { return value + 1 }
	}
	return s.vector(size, source)
}

// ScaledVector returns weights times a factor.
func (s *Scope) ScaledVector(name Name, size int, factor float32) *device.Matrix {
	source := s.values(size, name)
	source.transform = func(value float32) float32 { return value * factor }
	return s.vector(size, source)
}

// Uniform reads at once a vector that must repeat one value, which is how GGUF states some settings.
func (s *Scope) Uniform(name Name, size int) float32 {
	source := s.values(size, name)
	if s.c.Failed() {
		return 1
	}
	tensor, values := source.tensors[0], make([]float32, size)
	data := make([]byte, tensor.Bytes)
	if err := tensor.ReadLines(data, 0, len(data)); err != nil {
		s.c.Failf("%v", err)
		return 1
	}
	tensor.Format.Decode(values, data)
	if slices.Min(values) != slices.Max(values) || !positive(float64(values[0])) {
		s.c.Failf("tensor %s must repeat one number above 0, since it stands for a setting", tensor.Name)
	}
	return values[0]
}

// Product returns the product of two vectors, which GGUF stores under the first name alone.
func (s *Scope) Product(first, second Name, size int) *device.Matrix {
	if s.c.gguf {
		return s.Vector(first, size)
	}
	return s.vector(size, s.values(size, first, second))
}

// Rates returns each head's rate of decay, which transformers stores as a logarithm, at times with
// padding, and GGUF negated.
func (s *Scope) Rates(name Name, heads int) *device.Matrix {
	stored := heads
	if _, tensor := s.find(name); tensor != nil {
		stored = max(elements(tensor.Shape), heads)
	}
	source := s.values(stored, name)
	source.transform = func(value float32) float32 { return float32(math.Exp(float64(value))) }
	if s.c.KeepsRatesPositive {
		source.transform = nil
	} else if s.c.gguf {
		source.transform = func(value float32) float32 { return -value }
	}
	return s.vector(heads, source)
}

// Constants reads count 64-bit integers at once. GGUF keeps them among its settings.
func (s *Scope) Constants(name Name, count int) (constants []int64) {
	if s.c.Failed() {
		return nil
	}
	if s.c.gguf {
		s.c.Ignore(name.gguf[0])
		constants, _ = s.c.metadata[s.c.Architecture+"."+name.gguf[0]].([]int64)
		if len(constants) != count {
			s.c.Failf("setting %s.%s must be a list of %d integers", s.c.Architecture, name.gguf[0], count)
		}
		return constants
	}
	_, tensor := s.find(name)
	if tensor == nil {
		s.missing(s.likeliestStem(name))
		return nil
	}
	s.c.used[tensor] = true
	if tensor.Type != "I64" || elements(tensor.Shape) != count {
		s.c.Failf("tensor %s must hold %d values of type I64", tensor.Name, count)
		return nil
	}
	constants, err := tensor.Integers()
	if err != nil {
		s.c.Failf("%v", err)
	}
	return constants
}
