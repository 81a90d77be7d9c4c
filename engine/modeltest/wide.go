package modeltest

import (
	"math/rand/v2"
	"slices"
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
