package modeltest

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// WideMixtral has four times the oracle's widths, and random weights.
func WideMixtral(t testing.TB) *Model {
	model, random := Folder(t, "mixtral"), rand.New(rand.NewPCG(1, 2))
	model.Config["hidden_size"], model.Config["intermediate_size"] = 256, 128
	for _, tensor := range model.Tensors {
		count := 1
		for axis, size := range tensor.Shape {
			if size == 32 || size == 64 {
				tensor.Shape[axis] *= 4
			}
			count *= tensor.Shape[axis]
		}
		values := slices.Repeat([]float32{1}, count)
		for index := 0; index < count && len(tensor.Shape) > 1; index++ {
			values[index] = float32(random.NormFloat64() / 16)
		}
		model.SetValues(tensor.Name, values)
	}
	return model
}

// WideLlama is the oracle's GGUF file with two layers, whose feed-forward networks have random weights and are wide
// enough for ffn_down to take the types with blocks of 256.
func WideLlama(t testing.TB) *Model {
	const hidden, width = 64, 256
	model, random := GGUF(t, "llama"), rand.New(rand.NewPCG(1, 2))
	model.Metadata["llama.block_count"], model.Metadata["llama.feed_forward_length"] = uint32(2), uint32(width)
	model.DeleteUnder("blk.2.")
	model.DeleteUnder("blk.3.")
	for _, tensor := range model.Tensors {
		if len(tensor.Shape) < 2 || !strings.Contains(tensor.Name, "ffn_") {
			continue
		}
		tensor.Shape[1-slices.Index(tensor.Shape, hidden)] = width
		values := make([]float32, hidden*width)
		for index := range values {
			values[index] = float32(random.NormFloat64() / 16)
		}
		model.SetValues(tensor.Name, values)
	}
	return model
}
