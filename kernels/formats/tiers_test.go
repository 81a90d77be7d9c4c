package formats

import (
	"slices"
	"testing"

	"github.com/moeval/moeval/kernels"
)

// blockCounts straddle the widths of the loops and the size of Decode's pieces.
var blockCounts = []int{0, 1, 2, 3, 7, 8, 9, 17, 31, 32, 33, 64, 65, 131}

// guarded is an unaligned buffer with sentinels on both sides.
type guarded[T comparable] struct {
	whole    []T
	sentinel T
}

const margin = 67

func guard[T comparable](size int, sentinel T) guarded[T] {
	return guarded[T]{slices.Repeat([]T{sentinel}, size+2*margin), sentinel}
}

// roomy includes the trailing sentinels, as a destination may be longer than needed.
func (g guarded[T]) roomy() []T { return g.whole[margin:] }

// checked returns the buffer once the sentinels are found whole.
func (g guarded[T]) checked(t *testing.T) []T {
	t.Helper()
	end := len(g.whole) - margin
	for _, value := range slices.Concat(g.whole[:margin], g.whole[end:]) {
		if value != g.sentinel {
			t.Fatalf("a write outside a buffer of %d", end-margin)
		}
	}
	return g.whole[margin:end]
}

func portably(run func()) {
	defer kernels.Use(kernels.Use(kernels.Portable))
	run()
}

func TestUnpackMatchesPortable(t *testing.T) {
	eachCase(t, isInteger, func(t *testing.T, f *Format) {
		for _, blocks := range blockCounts {
			weights, source := blocks*f.BlockWeights, noise("unpack", blocks*f.BlockBytes+1)[1:]
			want := integersFor(f, weights)
			portably(func() { f.Unpack(want, source) })
			if !f.HasMinimum {
				want.Minimums = nil
			}
			codes := guard[int8](weights, 99)
			scales := guard[float32](len(want.Scales), 99)
			minimums := guard[float32](len(want.Minimums), 99)
			f.Unpack(Integers{codes.roomy(), scales.roomy(), minimums.roomy()}, source)
			if !slices.Equal(codes.checked(t), want.Codes) {
				t.Fatalf("the codes of %d blocks differ", blocks)
			}
			sameFloats(t, "scales", scales.checked(t), want.Scales)
			sameFloats(t, "minimums", minimums.checked(t), want.Minimums)
		}
	})
}

func TestDecodeMatchesPortable(t *testing.T) {
	eachCase(t, anyFormat, func(t *testing.T, f *Format) {
		for _, blocks := range blockCounts {
			source := noise("decode", blocks*f.BlockBytes+1)[1:]
			var want []float32
			portably(func() {
				for block := range slices.Chunk(source, f.BlockBytes) {
					want = append(want, decoded(f, block)...)
				}
			})
			got := guard[float32](len(want), 99)
			f.Decode(got.roomy(), source)
			sameFloats(t, "weights", got.checked(t), want)
		}
	})
}

func TestEncodeMatchesPortable(t *testing.T) {
	// The sweep starts with blocks that assembly hands back, and its middle is ordinary. Random bits
	// are mostly huge, with some NaNs.
	sweep := sweep()
	inputs := [][]float32{sweep[1:], sweep[64*100+1:], floatsOf(noise("encode", 4*64*slices.Max(blockCounts)))}
	eachCase(t, (*Format).CanEncode, func(t *testing.T, f *Format) {
		for _, input := range inputs {
			for _, blocks := range blockCounts {
				if f.plain != nil && blocks > 9 {
					break // A search is slow, and takes no more than eight blocks at once.
				}
				values := input[:blocks*f.BlockWeights]
				var want []byte
				portably(func() { want = encoded(f, values) })
				got := guard[byte](len(want), 0xa5)
				f.Encode(got.roomy(), values)
				sameBytes(t, f, got.checked(t), want)
			}
		}
	})
}
