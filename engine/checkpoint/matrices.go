package checkpoint

import (
	"cmp"
	"strings"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/formats"
)

// Stored is one stored matrix, or a stack of them, from which an architecture takes parts.
type Stored struct {
	scope         *Scope
	role          device.Role
	name, stem    string
	inGGUF        string // see device.Matrix.Tensor
	table         table  // nil after an error
	rows, columns int    // of the whole stack
	bias          *container.Tensor
	input         device.InputFormat
}

// Stored finds weights of [rows, columns] or [slabs, rows, columns].
func (s *Scope) Stored(role device.Role, name Name, shape ...int) Stored {
	stem, tensor := s.find(name)
	rows, columns := elements(shape[:len(shape)-1]), shape[len(shape)-1]
	stored := Stored{scope: s, role: role, name: stem, stem: stem, rows: rows, columns: columns}
	switch {
	case s.c.Failed():
	case stem == "":
		s.missing(s.likeliestStem(name) + ".weight")
	case tensor == nil:
		weights, err := s.c.packed.Open(stem, shape)
		if err != nil {
			s.c.Failf("%v", err)
			break
		}
		for _, part := range weights.Tensors() {
			s.c.used[part] = true
		}
		stored.table, stored.input = weights, s.c.input(role, stem)
	case s.c.use(tensor, s.c.fits(tensor, shape) || joinsHeads(role, tensor, shape), shape):
		stored.name, stored.table = tensor.Name, s.c.plain(tensor, shape)
	}
	if s.c.gguf {
		stored.inGGUF = stored.name
	}
	return stored.ConvertedTo(name)
}

// ConvertedTo names the tensor into which llama.cpp's converter puts the parts that are then taken of a folder's.
func (s Stored) ConvertedTo(name Name) Stored {
	if !s.scope.c.gguf {
		s.inGGUF = s.scope.inGGUF(name)
	}
	return s
}

// SplitInto is ConvertedTo, unless the matrix has a name of its own in GGUF.
func (s Stored) SplitInto(name Name) Stored {
	if s.inGGUF != "" {
		return s
	}
	return s.ConvertedTo(name)
}

// joinsHeads reports whether a stack of [heads, rows, columns] is stored as one matrix, as ik_llama.cpp's converter
// stores those of latent attention.
func joinsHeads(role device.Role, tensor *container.Tensor, shape []int) bool {
	if role != device.Projection || len(shape) != 3 || tensor.Format == nil || shape[1]%tensor.Format.BundleRows != 0 {
		return false
	}
	return sameShape(tensor.Shape, []int{shape[0] * shape[1], shape[2]})
}

// plain also finds the scale that GGUF keeps beside an NVFP4 tensor.
func (c *Checkpoint) plain(tensor *container.Tensor, shape []int) *plain {
	p := &plain{tensor: tensor, columns: shape[len(shape)-1], slabRows: elements(shape[:len(shape)-1])}
	if tensor.Type != "NVFP4" {
		return p
	}
	p.factors = cmp.Or(c.tensors[strings.TrimSuffix(tensor.Name, ".weight")+".scale"], c.tensors[tensor.Name+".scale"])
	if p.factors == nil {
		return p
	}
	c.used[p.factors] = true
	count := elements(p.factors.Shape)
	if p.factors.Format != formats.F32 || count != 1 && (len(shape) != 3 || count != shape[0]) {
		c.Failf("tensor %s must be one F32 value, or one for each expert", p.factors.Name)
		return p
	}
	p.slabRows /= count
	return p
}

// transposed is Stored for a stack that is kept as [slabs, columns, rows].
func (s *Scope) transposed(role device.Role, name Name, slabs, rows, columns int) Stored {
	stored := s.Stored(role, name, slabs, columns, rows)
	if inner, ok := stored.table.(*plain); ok && inner.factors == nil {
		stored.table = transposed{inner, columns}
	} else if !ok && stored.table != nil {
		stored.table = &turned{stored.table, rows, columns}
	} else if stored.table != nil {
		s.c.Failf("tensor %s is transposed and has separate scales, which is not supported", stored.name)
	}
	stored.rows, stored.columns = slabs*rows, columns
	return stored
}

// Biased adds a bias for each row, if the settings require one. GGUF has no such settings, so there a
// bias is required if any layer has it.
func (s Stored) Biased(required bool) Stored {
	c := s.scope.c
	if s.table == nil || !required && !c.gguf {
		return s
	}
	s.bias = cmp.Or(c.tensors[s.stem+".bias"], c.tensors[s.stem+"_bias"])
	if s.bias != nil {
		c.useValues(s.bias, c.storedRows(s.bias, s.rows))
	} else if _, own := c.layerOf(s.stem); required || c.InAnyLayer(Named("", own+".bias")) {
		s.scope.missing(s.stem + ".bias")
	}
	return s
}

// All returns the whole as one map.
func (s Stored) All() device.Linear { return s.Part(s.rows, nil) }

// Part returns some of the rows as a map. A nil Order takes the first.
func (s Stored) Part(rows int, order Order) device.Linear { return s.slab(0, s.rows, rows, order) }

// slab is Part within the rows first to first+length.
func (s Stored) slab(first, length, rows int, order Order) device.Linear {
	matrix := &device.Matrix{
		Name: s.name, Tensor: s.inGGUF, Role: s.role, Rows: rows, Columns: s.columns, Input: s.input,
	}
	s.scope.Weights = append(s.scope.Weights, matrix)
	if s.scope.c.Failed() {
		return device.Linear{Weights: matrix}
	}
	matrix.Format = s.table.Format()
	matrix.Kind = s.table.Kind()
	matrix.Source = &rowSource{s.table, first, rows, order}
	matrix.Bytes = int64(float64(s.table.Bytes())/float64(s.rows)*float64(rows) + 0.5)
	if holder, ok := s.table.(interface{ HeldBytes() int }); ok {
		matrix.HeldBytes = holder.HeldBytes()
	}
	if s.bias == nil {
		return device.Linear{Weights: matrix}
	}
	bias := &vectorSource{tensors: []*container.Tensor{s.bias}, first: first, length: length, order: order}
	return device.Linear{Weights: matrix, Bias: s.scope.vector(rows, bias)}
}

// Matrix returns [rows, columns] weights.
func (s *Scope) Matrix(role device.Role, name Name, rows, columns int) *device.Matrix {
	return s.Stored(role, name, rows, columns).All().Weights
}

// Projection is Stored for a matrix that every token is multiplied by.
func (s *Scope) Projection(name Name, rows, columns int, biased bool) Stored {
	return s.Stored(device.Projection, name, rows, columns).Biased(biased)
}

// Linear returns a projection.
func (s *Scope) Linear(name Name, rows, columns int, biased bool) device.Linear {
	return s.Projection(name, rows, columns, biased).All()
}

// Adjoining finds two projections of one input, which may be stored as one matrix. It returns what begins
// with the first one's rows, and the second.
func (s *Scope) Adjoining(both, first, second Name, firstRows, secondRows, columns int) (Stored, device.Linear) {
	if !s.Has(both) {
		return s.Projection(first, firstRows, columns, false), s.Linear(second, secondRows, columns, false)
	}
	all := s.Projection(both, firstRows+secondRows, columns, false)
	return all, all.Part(secondRows, From(firstRows))
}

// Sharded returns a table of rows of a size that is stored whole, or in parts that are numbered from 0.
func (s *Scope) Sharded(whole, part Name, size int) *device.Matrix {
	if !s.Has(part.numbered(0)) {
		return s.Matrix(device.Table, whole, s.Rows(whole, 1), size)
	}
	parts := &joined{}
	all := Stored{scope: s, role: device.Table, table: parts, columns: size}
	for number := 0; s.Has(part.numbered(number)) && !s.c.Failed(); number++ {
		stored := s.Stored(device.Table, part.numbered(number), s.Rows(part.numbered(number), 1), size)
		all.name, all.rows = stored.name, all.rows+stored.rows
		parts.parts, parts.ends = append(parts.parts, stored.table), append(parts.ends, all.rows)
	}
	return all.All().Weights
}
