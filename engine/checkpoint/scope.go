package checkpoint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/device"
)

// Scope hands out the tensors of one layer, or those outside the layers.
type Scope struct {
	c      *Checkpoint
	prefix string
	// ggufPrefix is what the prefix would be in GGUF.
	ggufPrefix string
	// Weights lists what has been handed out.
	Weights []*device.Matrix
}

// Top is the scope of the embedding, the final norm and the head.
func (c *Checkpoint) Top() *Scope { return &Scope{c: c, prefix: c.prefix} }

// Layer is the scope of one layer.
func (c *Checkpoint) Layer(layer int) *Scope {
	return &Scope{c: c, prefix: c.layerPrefix(layer), ggufPrefix: fmt.Sprintf(ggufLayer, layer)}
}

// inGGUF returns the name that a matrix's tensor usually has in GGUF, or "".
func (s *Scope) inGGUF(name Name) string {
	if len(name.gguf) == 0 {
		return ""
	}
	stem, absolute := strings.CutPrefix(name.gguf[0], "/")
	if !absolute {
		stem = s.ggufPrefix + stem
	}
	return strings.TrimSuffix(stem, ".weight") + ".weight"
}

// stems lists a name's full spellings, without their endings.
func (s *Scope) stems(name Name) (stems []string) {
	spellings := name.gguf
	if !s.c.gguf {
		spellings = s.c.respell(name.folder)
	}
	if s.c.Converter == MLX {
		spellings = withMLXSpellings(spellings)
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

// respell puts the family's own spellings before the usual ones.
func (c *Checkpoint) respell(usual []string) (spellings []string) {
	for _, spelling := range usual {
		longest := ""
		for beginning := range c.Respellings {
			if len(beginning) > len(longest) && strings.HasPrefix(spelling, beginning) {
				longest = beginning
			}
		}
		if longest != "" {
			spellings = append(spellings, c.Respellings[longest]+spelling[len(longest):])
		}
	}
	return append(spellings, usual...)
}

// Spare lets tensors be left over. It is for those of a layer that takes their results from an earlier one.
func (s *Scope) Spare(names ...Name) {
	for _, name := range names {
		s.c.spare = append(s.c.spare, s.stems(name)...)
	}
}

// find returns the stem under which a name is there, and its tensor unless it is packed into several.
func (s *Scope) find(name Name) (stem string, tensor *container.Tensor) {
	for _, stem := range s.stems(name) {
		if s.c.packed != nil && s.c.packed.Has(stem) {
			return stem, nil
		}
		if tensor := cmp.Or(s.c.tensors[stem+".weight"], s.c.tensors[stem]); tensor != nil {
			return stem, tensor
		}
	}
	return "", nil
}

// Has reports whether a tensor is there.
func (s *Scope) Has(name Name) bool {
	stem, _ := s.find(name)
	return stem != ""
}

// InAnyLayer reports whether some layer has a tensor. Where no setting says whether a model has a part,
// this and not Has must decide, or a layer that has lost it would run without.
func (c *Checkpoint) InAnyLayer(name Name) bool {
	for layer := range min(c.Integer(0, "num_hidden_layers"), len(c.tensors)) {
		if c.Layer(layer).Has(name) {
			return true
		}
	}
	return false
}

// Rows returns a tensor's first dimension, where that and no setting decides a size. It returns the
// fallback, or 1, for a tensor that is missing, or is not packed row by row.
func (s *Scope) Rows(name Name, fallback int) int {
	stem, tensor := s.find(name)
	tensor = cmp.Or(tensor, s.c.tensors[stem+".weight"], s.c.tensors[stem+".weight_packed"])
	if tensor != nil && len(tensor.Shape) > 0 && (s.c.gguf || !s.c.packed.IsFlat(stem)) {
		fallback = tensor.Shape[0]
	}
	return max(fallback, 1)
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

// use marks a tensor of weights as used. It returns false if it is no such tensor, or after an error.
func (c *Checkpoint) use(tensor *container.Tensor, fits bool, shape []int) bool {
	c.used[tensor] = true
	if tensor.Format == nil {
		c.Failf("tensor %s has type %s, which is not supported for weights", tensor.Name, tensor.Type)
	} else if !fits {
		c.Failf("tensor %s has shape %v, but the model's settings call for %v", tensor.Name, tensor.Shape, shape)
	}
	return !c.Failed()
}

func sameShape(a, b []int) bool {
	squeezed := func(shape []int) []int {
		return slices.DeleteFunc(slices.Clone(shape), func(size int) bool { return size == 1 })
	}
	return slices.Equal(a, b) || slices.Equal(squeezed(a), squeezed(b))
}

func elements(shape []int) int {
	count := 1
	for _, size := range shape {
		count *= size
	}
	return count
}
