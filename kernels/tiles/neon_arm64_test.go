//go:build !noasm

package tiles

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/moeval/moeval/kernels"
)

func TestANaNKeepsToItsToken(t *testing.T) {
	kernels.Each(func(kernels.Tier) { checkNaNKeepsToItsToken(t) })
}

func checkNaNKeepsToItsToken(t *testing.T) {
	const rows, columns, count = 64, 64, Tokens + 1
	random := rand.New(rand.NewPCG(9, 10))
	for _, kind := range kinds {
		panel, _ := randomPanel(random, kind, rows, columns)
		for token := range count {
			input, output := randomInput(random, kind, count, columns), make([]float32, count*rows)
			input.Floats[token*columns+random.IntN(columns)] = float32(math.NaN())
			Quantize(input.Records, input.Floats)
			if kind.Short {
				RoundToShorts(input.Shorts, input.Floats)
			}
			panel.Multiply(&Product{Count: count, Input: input, Output: output, Stride: rows})
			for index, value := range output {
				if math.IsNaN(float64(value)) != (index/rows == token) {
					t.Fatalf("%v: with a NaN in token %d, token %d gave %g", kind, token, index/rows, value)
				}
			}
		}
	}
}

func TestNEONBareLoopNeedsSDOTOnlyForIntegers(t *testing.T) {
	defer kernels.Use(kernels.Use(kernels.NEON))
	if got := BareLoop(Kind{}, 10); got != 1920 {
		t.Errorf("the float loop did %g operations, want 1920", got)
	}
	want := 0.0
	if kernels.HasSDOT() {
		want = 7680
	}
	if got := BareLoop(Kind{Group: 32}, 10); got != want {
		t.Errorf("the integer loop did %g operations, want %g", got, want)
	}
}
