package formats

import (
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
