// Package mixing gives each tensor of a ref a type of its own. It collects the ref's imatrix, finds what rounding each
// tensor costs, and runs or writes the model that a choice of types makes. The choice is the caller's.
package mixing

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/imatrix"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/recipe"
	"github.com/moeval/moeval/kernels/formats"
)

// Ref is a model as the tensors of its GGUF file.
type Ref struct {
	// Tensors are those whose type llama-quantize would choose, in the order of the layers.
	Tensors []*Tensor
	Donors  []*Donor

	model      llm.Model
	retyping   llm.Retyping
	imatrix    *imatrix.Imatrix // nil until UseImatrix
	importance imatrix.Fitted
	sizes
}

// Tensor is one whose type can be chosen.
type Tensor struct {
	*container.Tensor
	// Role is its name without the layer and the ending, such as "ffn_down_exps".
	Role  string
	Layer int // NoLayer outside the layers

	// matrices are the ref's that it holds. It has none if the engine does not run it, as for a draft head's.
	matrices []*device.Matrix
}

// NoLayer is that of the embedding and the head.
const NoLayer = -1

// IsExperts reports whether it holds routed experts.
func (t *Tensor) IsExperts() bool { return strings.HasSuffix(t.Role, "_exps") }

// IsRun reports whether the engine uses it.
func (t *Tensor) IsRun() bool { return t.matrices != nil }

func (t *Tensor) columns() int { return t.Shape[len(t.Shape)-1] }

func (t *Tensor) rows() int { return int(t.Weights() / int64(t.columns())) }

// New takes the ref of a group, which must not be a server.
func New(group *llm.Group) (*Ref, error) {
	r := &Ref{model: group.Models[0], retyping: group.Retyping()}
	byName := map[string]*Tensor{}
	for name, stored := range r.retyping.Tensors {
		if recipe.IsQuantised(stored) {
			byName[name] = newTensor(stored)
			r.Tensors = append(r.Tensors, byName[name])
		}
	}
	slices.SortFunc(r.Tensors, func(a, b *Tensor) int {
		return cmp.Or(a.Layer-b.Layer, strings.Compare(a.Name, b.Name))
	})
	for _, matrix := range r.model.Network.Matrices() {
		tensor := byName[matrix.Tensor]
		if tensor == nil {
			continue
		}
		if matrix.Role == device.Expert && !tensor.IsExperts() {
			return nil, fmt.Errorf("%s has a tensor for each expert, such as %s, which llama.cpp no longer loads: "+
				"convert the model again", r.model.Name, tensor.Name)
		}
		tensor.matrices = append(tensor.matrices, matrix)
	}
	return r, r.measure()
}

func newTensor(stored *container.Tensor) *Tensor {
	t := &Tensor{Tensor: stored, Role: strings.TrimSuffix(stored.Name, ".weight"), Layer: NoLayer}
	rest, inLayer := strings.CutPrefix(t.Role, "blk.")
	number, role, _ := strings.Cut(rest, ".")
	if layer, err := strconv.Atoi(number); inLayer && err == nil {
		t.Role, t.Layer = role, layer
	}
	return t
}

// IsGGUF reports whether the ref is such a file. If not, its tensors are those that conversion is expected to give.
func (r *Ref) IsGGUF() bool { return r.retyping.Set != nil }

// otherLayouts has, by role, patterns for the tensors that some converters make of the same weights.
var otherLayouts = map[string]string{"ffn_gate_exps": "ffn_gate(_up)?_exps", "ssm_in": "(ssm_in|attn_qkv|attn_gate)"}

// Pattern is a regular expression that matches only a tensor's name, or for a safetensors ref, any that it may get.
func (r *Ref) Pattern(tensor *Tensor) string {
	pattern := "^" + regexp.QuoteMeta(tensor.Name) + "$"
	if other := otherLayouts[tensor.Role]; other != "" && !r.IsGGUF() {
		return strings.Replace(pattern, tensor.Role, other, 1)
	}
	return pattern
}

// UseImatrix has everything rounded by an imatrix from now on, the group's views too. It returns what the user
// should know.
func (r *Ref) UseImatrix(m *imatrix.Imatrix) (warnings []string, err error) {
	r.imatrix = m
	r.importance, warnings, err = r.retyping.UseImatrix(m)
	return warnings, err
}

// Choice is a type for a tensor, and where its bytes come from.
type Choice struct {
	Format *formats.Format
	From   *Donor // nil if it is rounded from the ref, or is the ref's own
}

// Mix has a choice for some tensors. The others stay as they are.
type Mix map[*Tensor]Choice

// Rounded returns the choice that llama-quantize makes when it is asked for a type, and whether moeval can write that.
func (t *Tensor) Rounded(asked *formats.Format) (Choice, bool) {
	format, err := recipe.FormatFor(t.Tensor, asked)
	return Choice{Format: format}, err == nil
}

// BytesAs is the size that a choice gives it, without padding.
func (t *Tensor) BytesAs(choice Choice) int64 {
	switch {
	case choice.From != nil:
		return choice.From.tensors[t].Bytes
	case choice.Format == t.Format:
		return t.Bytes
	}
	return int64(t.rows()) * int64(choice.Format.Bytes(t.columns()))
}

// changes divides a mix into the tensors that are rounded and those that are taken from donors.
func (m Mix) changes() (types map[string]*formats.Format, taken map[string]*container.Tensor) {
	types, taken = map[string]*formats.Format{}, map[string]*container.Tensor{}
	for tensor, choice := range m {
		if choice.From != nil {
			taken[tensor.Name] = choice.From.tensors[tensor]
		} else if choice.Format != tensor.Format {
			types[tensor.Name] = choice.Format
		}
	}
	return types, taken
}

// Network returns the model that a mix makes. Its weights are rounded whenever they are read.
func (r *Ref) Network(mix Mix) (*blocks.Network, error) { return r.retyping.Assemble(mix.changes()) }
