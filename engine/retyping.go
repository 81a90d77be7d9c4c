package engine

import (
	"context"
	"fmt"
	"maps"
	"os"
	"regexp"

	"github.com/moeval/moeval/engine/architecture"
	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/imatrix"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/view"
	"github.com/moeval/moeval/kernels/formats"
)

// This file shows the ref as the tensors of a GGUF file, whatever its container, and gives those other types.

// retyping implements llm.Group.Retyping.
func (o *opener) retyping() llm.Retyping {
	r := llm.Retyping{Tensors: o.refTensors(), UseImatrix: o.useImatrix, Open: o.openGGUF, HubCache: o.client.Cache()}
	if !o.evidence.FromFolder {
		r.Set = o.checkpoints[0].set
	}
	r.Rearranged = func(tensor string) bool { return o.evidence.FromFolder && isRearranged(tensor) }
	r.Assemble = func(types map[string]*formats.Format, taken map[string]*container.Tensor) (*blocks.Network, error) {
		built, _, err := o.assembleAs(types, taken)
		return built.Network, err
	}
	r.Check = func(folder, name string, want *blocks.Network) error {
		return o.checkWritten(place{files: os.DirFS(folder), label: folder, gguf: name}, want)
	}
	return r
}

// isRearranged matches the tensors whose columns llama.cpp's converter reorders, or divides among heads. An imatrix's
// entry for one of those does not fit the safetensors.
var isRearranged = regexp.MustCompile(`\.(ssm_out|attn_k_b|attn_v_b)\.weight$`).MatchString

// refTensors is llm.Retyping.Tensors.
func (o *opener) refTensors() map[string]*container.Tensor {
	if !o.evidence.FromFolder {
		return o.checkpoints[0].set.Tensors
	}
	if o.asGGUF == nil {
		o.asGGUF = asConverted(o.Models[0].Network)
	}
	return o.asGGUF
}

// asConverted stacks a network's matrices into GGUF tensors. Those that ggml has no type for become BF16.
func asConverted(network *blocks.Network) map[string]*container.Tensor {
	tensors := map[string]*container.Tensor{}
	for _, matrix := range network.Matrices() {
		if matrix.Tensor == "" || matrix.Role == device.Vector {
			continue
		}
		tensor := tensors[matrix.Tensor]
		if tensor == nil {
			format, known := formats.ByName(matrix.Format)
			if !known || !format.CanEncode() {
				format = formats.BF16
			}
			tensor = &container.Tensor{Name: matrix.Tensor, Type: format.Name, Format: format}
			tensor.Shape = []int{0, matrix.Columns}
			if matrix.Role == device.Expert {
				tensor.Shape = []int{0, matrix.Rows, matrix.Columns}
			}
			tensors[matrix.Tensor] = tensor
		}
		if matrix.Role == device.Expert {
			tensor.Shape[0]++
		} else {
			tensor.Shape[0] += matrix.Rows
		}
		tensor.Bytes += int64(matrix.Rows) * int64(tensor.Format.Bytes(matrix.Columns))
	}
	return tensors
}

// assembleAs is llm.Retyping.Assemble.
func (o *opener) assembleAs(
	types map[string]*formats.Format, taken map[string]*container.Tensor,
) (architecture.Model, *checkpoint.Checkpoint, error) {
	source := o.checkpoints[0]
	if o.evidence.FromFolder {
		built, own, err := source.assemble()
		if err == nil {
			view.RoundTensors(built.Network, types, o.evidence)
		}
		return built, own, err
	}
	// The tensors are converted as they would be for a file, so that the two agree in every bit.
	ref := source.set
	source.set = &container.Set{Tensors: maps.Clone(ref.Tensors), Metadata: ref.Metadata, Files: ref.Files}
	for name, format := range types {
		source.set.Tensors[name] = ref.Tensors[name].Converted(format, o.evidence.Importance[name].Row)
	}
	maps.Copy(source.set.Tensors, taken)
	return source.assemble()
}

// useImatrix is llm.Retyping.UseImatrix.
func (o *opener) useImatrix(m *imatrix.Imatrix) (imatrix.Fitted, []string, error) {
	o.imatrix, o.ImatrixFingerprint, o.evidence.Importance = m, m.Fingerprint(), nil
	if err := o.fitImatrix(); err != nil {
		return nil, nil, err
	}
	err := o.rebuildViews(func(model int) bool { return view.AnyRounds(o.views[model]) })
	return o.evidence.Importance, o.imatrixNotes, err
}

// openGGUF is llm.Retyping.Open.
func (o *opener) openGGUF(ctx context.Context, name string) (*container.Set, error) {
	at, err := o.locate(ctx, name)
	if err != nil {
		return nil, err
	}
	if at.gguf == "" {
		return nil, fmt.Errorf("%s is no GGUF file", name)
	}
	files, err := open(at)
	if err != nil {
		return nil, err
	}
	o.checkpoints = append(o.checkpoints, files)
	return files.set, nil
}
