package engine

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/internal/hub"
)

// Description is what a model's headers say.
type Description struct {
	Name         string `json:"model"`
	Container    string `json:"container"` // "GGUF" or "safetensors"
	Files        int    `json:"files"`
	Architecture string `json:"architecture"`
	Wrapper      string `json:"wrapper,omitempty"` // the multimodal model around it

	Hidden       int  `json:"hidden_size"`
	Context      int  `json:"context_length,omitempty"`
	Vocabulary   int  `json:"vocabulary_size"` // rows of the output head
	Tokens       int  `json:"tokenizer_size,omitempty"`
	TiedHead     bool `json:"tied_head"`
	ChatTemplate bool `json:"chat_template"`

	Weights       int64 `json:"weights"`
	ActiveWeights int64 `json:"active_weights"` // those that one token uses
	Bytes         int64 `json:"bytes"`

	Layers  []LayerDescription `json:"layers"`
	Formats []TensorGroup      `json:"formats"` // largest first
	Skipped []TensorGroup      `json:"skipped"` // by the rule that skips them

	// MemoryBytes is the least memory in which the model can be compared with another of its shape, on
	// windows of MemoryTokens tokens.
	MemoryBytes  int64 `json:"memory_needed_bytes"`
	MemoryTokens int   `json:"memory_window_tokens"`

	Warnings []string `json:"warnings"`
}

// LayerDescription is one layer. A dense one has no experts.
type LayerDescription struct {
	Kind          string `json:"kind"`
	Experts       int    `json:"experts,omitempty"`
	ActiveExperts int    `json:"active_experts,omitempty"`
}

// TensorGroup is the tensors of one format, or those that one rule skips.
type TensorGroup struct {
	Name    string `json:"name"`
	Weights int64  `json:"weights,omitempty"`
	Tensors int    `json:"tensors,omitempty"`
	Bytes   int64  `json:"bytes"`
}

// Inspect describes a model without reading or downloading its weights. The memory that it reports is
// for that many threads and windows of that length, or of the model's limit if that is lower.
func Inspect(ctx context.Context, name string, threads, window int) (d Description, err error) {
	at, err := locate(ctx, name, hub.New(nil), true)
	if err != nil {
		return d, err
	}
	unopened := budget.Process()
	files, err := open(at)
	if err != nil {
		return d, err
	}
	defer func() { err = errors.Join(err, files.set.Close()) }()
	built, checkpoint, err := files.assemble()
	if err != nil {
		return d, err
	}
	network := built.Network
	d = Description{
		Name: name, Container: "safetensors", Files: len(files.set.Files),
		Architecture: checkpoint.Architecture, Wrapper: checkpoint.Wrapper,
		Hidden: network.Hidden, Context: built.Context, Vocabulary: network.Head.Rows,
		TiedHead: network.Head == network.Embedding,
		Skipped:  []TensorGroup{}, Warnings: append([]string{}, checkpoint.Notes...),
	}
	if at.gguf != "" {
		d.Container = "GGUF"
	}
	if loaded, err := files.tokenizer(); err != nil {
		d.Warnings = append(d.Warnings, err.Error())
	} else {
		d.Tokens, d.ChatTemplate = loaded.Size(), loaded.ChatTemplate() != ""
	}
	for _, skipped := range built.Skipped {
		d.Skipped = append(d.Skipped, TensorGroup{Name: skipped.Rule, Tensors: skipped.Tensors, Bytes: skipped.Bytes})
	}
	d.addWeights(network)
	d.MemoryTokens = max(min(window, cmp.Or(built.Context, window)), 2)
	// The other model's list of tensors takes as much again, which for Kimi K3 is hundreds of megabytes.
	withOne := budget.Process()
	d.MemoryBytes, err = leastMemory(network, max(threads, 1), d.MemoryTokens, withOne+max(withOne-unopened, 0))
	return d, err
}

func (d *Description) addWeights(network *blocks.Network) {
	d.Weights, d.Bytes = measure(network)
	d.ActiveWeights = d.Weights
	for _, layer := range network.Layers {
		row := LayerDescription{Kind: layer.Mixer.Kind()}
		if router := layer.Router(); router != nil {
			row.Experts, row.ActiveExperts = router.Weights.Rows, router.TopK
			var routed int64
			for _, matrix := range layer.Weights {
				if matrix.Role == device.Expert {
					routed += int64(matrix.Rows) * int64(matrix.Columns)
				}
			}
			d.ActiveWeights -= routed / int64(row.Experts) * int64(row.Experts-row.ActiveExperts)
		}
		if n, ok := layer.MixerResidual.(*blocks.NGrams); ok {
			d.ActiveWeights -= int64(n.Table.Rows-len(n.Sizes)) * int64(n.Table.Columns)
		}
		d.Layers = append(d.Layers, row)
	}
	eachMatrix(network, func(matrix *device.Matrix) {
		index := slices.IndexFunc(d.Formats, func(group TensorGroup) bool { return group.Name == matrix.Format })
		if index < 0 {
			index, d.Formats = len(d.Formats), append(d.Formats, TensorGroup{Name: matrix.Format})
		}
		d.Formats[index].Weights += int64(matrix.Rows) * int64(matrix.Columns)
		d.Formats[index].Bytes += matrix.Bytes
	})
	slices.SortStableFunc(d.Formats, func(a, b TensorGroup) int { return cmp.Compare(b.Bytes, a.Bytes) })
}

func leastMemory(network *blocks.Network, threads, window int, reserved int64) (int64, error) {
	model := stream.Model{Network: network, Shared: network.Head.Rows}
	sequence := stream.Sequence{Tokens: make([]int32, window)}
	for position := 1; position < window; position++ {
		sequence.Scored = append(sequence.Scored, int32(position))
	}
	job := stream.Job{
		Models: []stream.Model{model, model}, Sequences: []stream.Sequence{sequence},
		Options: stream.Options{Threads: threads, Memory: math.MaxInt64, Reserved: reserved},
	}
	plan, err := job.Plan()
	if err != nil {
		return 0, err
	}
	return plan.Bytes, nil
}
