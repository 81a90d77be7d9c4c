package modeltest

import (
	"math"
	"math/rand/v2"
	"strings"
)

// Imatrix returns an imatrix in the GGUF form for a GGUF model's layers, with random sums that differ widely. Every
// count is 1, so the sums are the means.
func (m *Model) Imatrix(seed uint64) *Model {
	imatrix, random := New(m.t), rand.New(rand.NewPCG(seed, 1))
	imatrix.Metadata = map[string]any{
		"general.type": "imatrix", "imatrix.datasets": []string{"text"},
		"imatrix.chunk_count": uint32(1), "imatrix.chunk_size": uint32(1),
	}
	for _, tensor := range m.Tensors {
		if len(tensor.Shape) < 2 || !strings.HasPrefix(tensor.Name, "blk.") {
			continue
		}
		rows, columns := tensor.Shape[len(tensor.Shape)-2], tensor.Shape[len(tensor.Shape)-1]
		experts := tensor.weights() / rows / columns
		sums, counts := make([]float32, experts*columns), make([]float32, experts)
		for index := range sums {
			sums[index], counts[index/columns] = float32(math.Exp(2*random.NormFloat64())), 1
		}
		imatrix.Add(tensor.Name+".in_sum2", []int{experts, columns}, sums)
		imatrix.Add(tensor.Name+".counts", []int{experts, 1}, counts)
	}
	return imatrix
}
