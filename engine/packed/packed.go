// Package packed reads the quantised matrices of safetensors checkpoints. Each is spread over several
// tensors (codes, scales, zero points) whose names share a stem.
package packed

import (
	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/tiles"
)

// Weights is a quantised matrix, or a stack with one for each expert. It is safe for concurrent use.
// Rows are counted through all the experts of a stack, and no range of them may span two.
type Weights interface {
	// Format is the name that users know: "FP8", "MXFP4", "GPTQ4", "SC-tier1".
	Format() string
	// Kind is the exact integer form, or the zero Kind if there is none.
	Kind() tiles.Kind
	// Tensors lists every tensor that belongs to the weights, shared codebooks included.
	Tensors() []*container.Tensor
	// Bytes is the stored size, without shared codebooks.
	Bytes() int64
	// Load decodes count rows into stage.Band, from bandRow on. For integers, the band must have been
	// reset for Kind.
	Load(stage *device.Stage, bandRow, row, count int, integer bool) error
	// Prefetch starts reading rows into the system's cache.
	Prefetch(row, count int)
}
