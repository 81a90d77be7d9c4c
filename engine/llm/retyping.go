package llm

import (
	"context"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/imatrix"
	"github.com/moeval/moeval/kernels/formats"
)

// Retyping is what it takes to give each of the ref's tensors a type of its own. Package mixing builds on it.
type Retyping struct {
	// Tensors are the ref's, by their names in GGUF. For safetensors they are the matrices that conversion is expected
	// to give, and cannot be read.
	Tensors map[string]*container.Tensor
	// Set is nil unless the ref is GGUF.
	Set *container.Set
	// Rearranged reports whether a tensor's columns may lie in another order once the ref is converted.
	Rearranged func(tensor string) bool
	// UseImatrix has all views round by an imatrix from now on, and returns it with what the user should know.
	UseImatrix func(*imatrix.Imatrix) (imatrix.Fitted, []string, error)
	// Assemble returns the ref with some tensors rounded, and for a GGUF ref, with others in the place of some.
	Assemble func(types map[string]*formats.Format, taken map[string]*container.Tensor) (*blocks.Network, error)
	// Open opens another GGUF model, until the group is closed.
	Open func(ctx context.Context, name string) (*container.Set, error)
	// Check opens a GGUF file as a model, and says how it differs from a network in shapes or formats.
	Check func(folder, name string, want *blocks.Network) error
	// HubCache is a folder that is never written to.
	HubCache string
}
