package engine

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/forecast"
	"github.com/moeval/moeval/engine/llm"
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
	// FileBytes is the size of the files that hold the tensors, as the Hub shows it.
	FileBytes int64 `json:"file_bytes"`

	Quantization Quantization     `json:"quantization,omitzero"`
	Activations  *llm.Activations `json:"activations,omitempty"`

	Layers  []LayerDescription `json:"layers"`
	Formats []TensorGroup      `json:"formats"` // largest first
	Skipped []TensorGroup      `json:"skipped"` // by the rule that skips them
	// Tensors is every stored tensor, if the Intent asks for them.
	Tensors []FoldedTensors `json:"tensors,omitempty"`

	// MemoryBytes is the least memory in which the model can be compared with another of its shape, on
	// windows of MemoryTokens tokens.
	MemoryBytes  int64 `json:"memory_needed_bytes"`
	MemoryTokens int   `json:"memory_window_tokens"`

	Forecast *forecast.Forecast `json:"time_estimate,omitempty"`

	Warnings []string `json:"warnings"`
}

// Intent is the run that a model is inspected for.
type Intent struct {
	Threads int
	Window  int // in tokens; the model's limit holds if it is lower
	// Tokens, unless 0, asks for the time of a run with so many, within Memory bytes.
	Tokens      int
	Memory      int64
	WeightsOnly bool // as in llm.Options
	Tensors     bool // asks for the list of them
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

// Inspect describes a model from its headers. It downloads no weights, and reads some only to time the disk.
func Inspect(ctx context.Context, name string, intent Intent) (d Description, err error) {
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
	files.weightsOnly = intent.WeightsOnly
	var tensors []FoldedTensors
	if intent.Tensors {
		tensors = foldTensors(files.set.Tensors)
	}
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
	d.Tensors, d.Quantization = tensors, quantizationOfFolder(checkpoint.Method, checkpoint.Quantization)
	if at.gguf != "" {
		d.Container, d.Quantization = "GGUF", quantizationOfGGUF(files.set.Metadata)
	}
	d.FileBytes = files.size()
	if loaded, err := files.tokenizer(); err != nil {
		d.Warnings = append(d.Warnings, err.Error())
	} else {
		d.Tokens, d.ChatTemplate = loaded.Size(), loaded.ChatTemplate() != ""
	}
	for _, skipped := range built.Skipped {
		d.Skipped = append(d.Skipped, TensorGroup{Name: skipped.Rule, Tensors: skipped.Tensors, Bytes: skipped.Bytes})
	}
	d.addWeights(network)
	d.Activations = activationsOf(network, checkpoint.LeftAlone)
	d.MemoryTokens = max(min(intent.Window, cmp.Or(built.Context, intent.Window)), 2)
	// The other model's list of tensors takes as much again, which for Kimi K3 is hundreds of megabytes.
	withOne := budget.Process()
	options := stream.Options{Threads: intent.Threads, Memory: math.MaxInt64}
	options.Reserved = withOne + max(withOne-unopened, 0)
	// The default precision multiplies in one of these two ways.
	for _, sixteenBits := range []bool{false, true} {
		options.Exact, options.SixteenBits = true, sixteenBits
		least, err := forecast.Job(network, 1, d.MemoryTokens, options).Plan()
		if err != nil {
			return d, err
		}
		d.MemoryBytes = max(d.MemoryBytes, least.Bytes)
	}
	if intent.Tokens == 0 {
		return d, nil
	}
	options.Memory = intent.Memory
	d.Forecast, err = forecast.Make(ctx, forecast.Run{
		Network: network, Files: files.set.Files, Tokens: intent.Tokens, Window: d.MemoryTokens, Options: options,
	})
	return d, err
}

func (d *Description) addWeights(network *blocks.Network) {
	d.Weights, d.Bytes = network.Size()
	d.ActiveWeights = d.Weights
	for _, layer := range network.Layers {
		row := LayerDescription{Kind: layer.Kind()}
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
		if end, ok := layer.FeedForwardResidual.(blocks.LayerEnd); ok && end.Embedding != nil {
			d.ActiveWeights -= int64(end.Embedding.Table.Rows-1) * int64(end.Embedding.Gate.Weights.Rows)
		}
		d.Layers = append(d.Layers, row)
	}
	for _, matrix := range network.Matrices() {
		index := slices.IndexFunc(d.Formats, func(group TensorGroup) bool { return group.Name == matrix.Format })
		if index < 0 {
			index, d.Formats = len(d.Formats), append(d.Formats, TensorGroup{Name: matrix.Format})
		}
		d.Formats[index].Weights += int64(matrix.Rows) * int64(matrix.Columns)
		d.Formats[index].Bytes += matrix.Bytes
	}
	slices.SortStableFunc(d.Formats, func(a, b TensorGroup) int { return cmp.Compare(b.Bytes, a.Bytes) })
}
