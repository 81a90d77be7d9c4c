package checkpoint

import (
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/packed"
)

// Converter is a program that saves folders in a layout of its own, and changes some families' weights as it does.
type Converter string

// The converters. A folder in the publisher's layout has none.
const (
	MLX  Converter = "MLX"
	EXL3 Converter = "EXL3"
)

// converterOf tells who wrote a folder. MLX changes a model even where it quantises nothing.
func converterOf(set *container.Set, method string) Converter {
	isMLX := func(file *container.File) bool { return file.Framework == "mlx" }
	switch {
	case method == packed.EXL3:
		return EXL3
	case method == packed.MLX, slices.ContainsFunc(set.Files, isMLX), rearrangedByMLX(set.Tensors):
		return MLX
	}
	return ""
}

// rearrangedByMLX looks for what MLX does to experts, and to convolutions, which it keeps as [channels, taps, 1].
func rearrangedByMLX(tensors map[string]*container.Tensor) bool {
	for name, tensor := range tensors {
		shape := tensor.Shape
		if strings.Contains(name, ".switch_mlp.") ||
			strings.HasSuffix(name, "linear_attn.conv1d.weight") && len(shape) == 3 && shape[1] > 1 && shape[2] == 1 {
			return true
		}
	}
	return false
}

// ExpectRaisedNorms is for the families to whose centred norms MLX adds 1. It does so as it rearranges their other
// tensors, and when it loads a folder, it too tells by those whether that has been done.
func (c *Checkpoint) ExpectRaisedNorms() { c.raisedNorms = rearrangedByMLX(c.tensors) }

// mlxSpellings are MLX's names for tensors, by the publishers' names. One that ends in a dot or an underscore
// stands for all that begin so.
var mlxSpellings = [][2]string{
	{"mlp.switch_mlp.", "block_sparse_moe.switch_mlp."}, // Mixtral, Granite, MiniMax
	{"mlp.switch_mlp.", "experts.switch_glu."},          // Gemma 4
	// Nemotron-H
	{"mixer.switch_mlp.up_proj", "mixer.switch_mlp.fc1"}, {"mixer.switch_mlp.down_proj", "mixer.switch_mlp.fc2"},
	// LFM2
	{"feed_forward.w1", "feed_forward.gate_proj"}, {"feed_forward.w3", "feed_forward.up_proj"},
	{"feed_forward.w2", "feed_forward.down_proj"},
	// Kimi
	{"self_attn.q_conv1d", "self_attn.q_conv.conv"}, {"self_attn.k_conv1d", "self_attn.k_conv.conv"},
	{"self_attn.v_conv1d", "self_attn.v_conv.conv"}, {"block_sparse_moe.routed_expert_", "mlp.routed_expert_"},
	// Step
	{"moe.gate", "mlp.gate.gate"}, {"moe.router_bias", "mlp.gate.router_bias"}, {"share_expert.", "mlp.share_expert."},
	{"mlp.gate", "mlp.gate.gate_proj"}, {"attention.dense", "attention.o_proj"}, // Ling
	// DeepSeek V4
	{"ffn.gate.bias", "ffn.gate.e_score_correction_bias"}, {"hc_head.hc_", "hc_head."},
	{"ffn.shared_experts.w1", "ffn.shared_experts.gate_proj"}, {"ffn.shared_experts.w3", "ffn.shared_experts.up_proj"},
	{"ffn.shared_experts.w2", "ffn.shared_experts.down_proj"},
	{"ple.ple_embedding.ngram_embedding.shard_", "ple.ple_embedding.ngram_embedding.shards."}, // Qwen4
}

// withMLXSpellings adds MLX's spellings after the others.
func withMLXSpellings(spellings []string) []string {
	for _, spelling := range slices.Clone(spellings) {
		for _, pair := range mlxSpellings {
			rest, found := strings.CutPrefix(spelling, pair[0])
			if found && (rest == "" || strings.HasSuffix(pair[0], ".") || strings.HasSuffix(pair[0], "_")) {
				spellings = append(spellings, pair[1]+rest)
			}
		}
	}
	return spellings
}

// storedRows returns the rows of a tensor that has so many in the model. EXL3 pads even those that it does not
// quantise, such as biases.
func (c *Checkpoint) storedRows(tensor *container.Tensor, rows int) int {
	padded := device.Pieces(rows, packed.EXL3Side) * packed.EXL3Side
	if c.Converter == EXL3 && len(tensor.Shape) > 0 && tensor.Shape[0] == padded {
		return padded
	}
	return rows
}

// fits reports whether a tensor has a shape, apart from any such padding.
func (c *Checkpoint) fits(tensor *container.Tensor, shape []int) bool {
	if len(shape) == 2 {
		shape = []int{c.storedRows(tensor, shape[0]), shape[1]}
	}
	return sameShape(tensor.Shape, shape)
}
