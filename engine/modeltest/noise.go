package modeltest

import (
	"math"

	"github.com/moeval/moeval/kernels/formats"
)

// noise says where in the stream of PyTorch's generator the weights of an oracle pair were drawn.
type noise struct {
	Seed uint32
	Runs []struct {
		Start, Count int     // in the stream of uniform values; Count is a multiple of 16
		Scale        float64 // the standard deviation in the ref
		Step         float64 // of the grid that the coder is rounded to, or 0 if the coder has the ref's weights
	}
}

// weights returns each run in BF16, followed by the coder's if that differs. The arithmetic is in float64, whose
// last bits differ among processors, but lie 45 bits below those that are kept.
func (n noise) weights() []byte {
	length := 0
	for _, run := range n.Runs {
		length = max(length, run.Start+run.Count)
	}
	stream := uniform(n.Seed, length)
	var weights []byte
	for _, run := range n.Runs {
		values := normal(stream[run.Start:][:run.Count], run.Scale)
		stored := make([]byte, formats.BF16.Bytes(run.Count))
		formats.BF16.Encode(stored, values)
		weights = append(weights, stored...)
		if run.Step == 0 {
			continue
		}
		formats.BF16.Decode(values, stored)
		for i, value := range values {
			values[i] = float32(math.RoundToEven(float64(value)/run.Step) * run.Step)
		}
		formats.BF16.Encode(stored, values)
		weights = append(weights, stored...)
	}
	return weights
}

// uniform returns torch.rand(count) after torch.manual_seed(seed): the low 24 bits of each word of MT19937
// (Matsumoto and Nishimura, 1998).
func uniform(seed uint32, count int) []float64 {
	const degree, middle = 624, 397
	state := make([]uint32, degree+count)
	state[0] = seed
	for i := 1; i < degree; i++ {
		state[i] = 1812433253*(state[i-1]^state[i-1]>>30) + uint32(i)
	}
	values := make([]float64, count)
	for i := range values {
		joined := state[i]&0x80000000 | state[i+1]&0x7fffffff
		word := state[i+middle] ^ joined>>1 ^ (joined&1)*0x9908b0df
		state[i+degree] = word
		word ^= word >> 11
		word ^= word << 7 & 0x9d2c5680
		word ^= word << 15 & 0xefc60000
		word ^= word >> 18
		values[i] = float64(word&0xffffff) / (1 << 24)
	}
	return values
}

// normal applies the Box-Muller transform as torch.randn does: of 16 uniform values, the first 8 give the radii
// and the others the angles.
func normal(stream []float64, scale float64) []float32 {
	values := make([]float32, len(stream))
	for block := 0; block < len(stream); block += 16 {
		for i := block; i < block+8; i++ {
			radius := math.Sqrt(-2 * math.Log(1-stream[i]))
			sin, cos := math.Sincos(2 * math.Pi * stream[i+8])
			values[i] = float32(radius * cos * scale)
			values[i+8] = float32(radius * sin * scale)
		}
	}
	return values
}
