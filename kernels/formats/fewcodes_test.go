package formats

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestFewCodesCoverAnyBytes(t *testing.T) {
	const weights = 256 * 256
	for _, format := range All() {
		values, few := format.FewCodes()
		if !few {
			continue
		}
		source := make([]byte, format.Bytes(weights))
		_, _ = rand.NewChaCha8([32]byte{}).Read(source)
		integers := Integers{make([]int8, weights), make([]float32, weights), make([]float32, weights)}
		format.Unpack(integers, source)
		foreign := func(code int8) bool { return !slices.Contains(values[:], code) }
		if at := slices.IndexFunc(integers.Codes, foreign); at >= 0 {
			t.Errorf("%s has the code %d, which is not among %v", format, integers.Codes[at], values)
		}
	}
}

// The tiles for small codes would overflow on a larger one, and give a wrong sum without a word.
func TestCodeBitsAreEnoughAndNoMore(t *testing.T) {
	const weights = 256 * 1024
	for _, format := range table {
		if format.Group == 0 {
			continue
		}
		source := make([]byte, format.BundleRows*format.Bytes(weights))
		_, _ = rand.NewChaCha8([32]byte{}).Read(source)
		integers := Integers{make([]int8, weights), make([]float32, weights), make([]float32, weights)}
		format.UnpackRow(integers, source, 0)
		least, most := slices.Min(integers.Codes), slices.Max(integers.Codes)
		needed := 1 + bits.Len8(uint8(max(most, ^least)))
		if format.HasMinimum && least >= 0 {
			needed--
		}
		if needed != format.CodeBits {
			t.Errorf("%s has codes from %d to %d, in %d bits", format, least, most, format.CodeBits)
		}
	}
}
