package modeltest

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext/prng"

	"github.com/moeval/moeval/kernels/formats"
)

// noise says where in the stream of PyTorch's generator the weights of an oracle pair were drawn.
type noise struct {
	Seed uint32
	Runs []struct {
		Start, Count int     // in the stream of uniform values; Count is a multiple of 16
		Scale        float64 // the standard deviation in the ref
		Step         float64 // of the grid that the coder is rounded to, if it has other weights than the ref
		Columns      int     // if the GGUF file holds the matrix transposed
		MXFP4        bool    // whether the ref holds it in MXFP4 and not in BF16
	}
}

// weights returns each run in every form that the pair's files hold it in. The arithmetic is in float64, whose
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
		if run.MXFP4 {
			weights = append(weights, mxfp4(values)...)
			continue
		}
		stored := make([]byte, formats.BF16.Bytes(run.Count))
		formats.BF16.Encode(stored, values)
		weights = append(weights, stored...)
		for column := range run.Columns {
			for i := column; i < run.Count; i += run.Columns {
				weights = append(weights, stored[2*i:][:2]...)
			}
		}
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

// mxfp4 returns the codes and then the scales as safetensors hold them, followed by both as GGUF's blocks.
// Unlike ggml, it scales a block's largest magnitude to between 3.5 and 7, and keeps the sign of a zero.
func mxfp4(values []float32) []byte {
	midpoints := []float64{0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5}
	var packed, scales, blocks []byte
	for block := range slices.Chunk(values, 32) {
		exponent := math.Ilogb(float64(max(slices.Max(block), -slices.Min(block))) / 3.5)
		var codes [32]byte
		for i, value := range block {
			code, _ := slices.BinarySearch(midpoints, math.Ldexp(math.Abs(float64(value)), -exponent))
			codes[i] = byte(code) | byte(math.Float32bits(value)>>31)<<3
		}
		scales = append(scales, byte(exponent+127))
		blocks = append(blocks, byte(exponent+127))
		for i := range 16 {
			packed = append(packed, codes[2*i]|codes[2*i+1]<<4)
			blocks = append(blocks, codes[i]|codes[i+16]<<4)
		}
	}
	return slices.Concat(packed, scales, blocks)
}

// uniform returns torch.rand(count) after torch.manual_seed(seed): the low 24 bits of each word of MT19937.
func uniform(seed uint32, count int) []float32 {
	generator := prng.NewMT19937()
	generator.Seed(uint64(seed))
	values := make([]float32, count)
	for i := range values {
		values[i] = float32(generator.Uint32()&0xffffff) / (1 << 24)
	}
	return values
}

// normal applies the Box-Muller transform as torch.randn does: of 16 uniform values, the first 8 give the radii
// and the others the angles.
func normal(stream []float32, scale float64) []float32 {
	values := make([]float32, len(stream))
	for block := 0; block < len(stream); block += 16 {
		for i := block; i < block+8; i++ {
			radius := math.Sqrt(-2 * math.Log(1-float64(stream[i])))
			sin, cos := math.Sincos(2 * math.Pi * float64(stream[i+8]))
			values[i] = float32(radius * cos * scale)
			values[i+8] = float32(radius * sin * scale)
		}
	}
	return values
}
