package device

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/moeval/moeval/kernels/formats"
	"github.com/moeval/moeval/kernels/tiles"
	"github.com/moeval/moeval/kernels/vector"
)

// repeated is a matrix whose rows are all one row, so that only the arithmetic is timed.
type repeated struct {
	format *formats.Format
	row    []byte
}

func (r repeated) Load(stage *Stage, _, rows int, integer bool) error {
	for row := range rows {
		if integer {
			r.format.Unpack(stage.Band.Integers(row), r.row)
		} else {
			r.format.Decode(stage.Band.Floats(row), r.row)
		}
	}
	return nil
}

func (repeated) Prefetch() {}

func benchmarkLinear(format *formats.Format, rows, columns int) Linear {
	row := make([]byte, format.Bytes(columns))
	for index := range row {
		row[index] = byte(0x20 + rand.IntN(16)) // small and finite, as a code or as a scale
	}
	kind := tiles.Kind{Group: format.Group, HasMinimum: format.HasMinimum}
	return Linear{Weights: &Matrix{Rows: rows, Columns: columns, Kind: kind, Source: repeated{format, row}}}
}

// The shapes are those of Qwen3-30B-A3B.
const benchmarkTokens, benchmarkHidden = 8192, 2048

func eachFormat(b *testing.B, run func(b *testing.B, w *Workspace, input Tensor, format *formats.Format) (weightsPerToken int)) {
	w, err := NewWorkspace(b.Context(), 2, false, 400<<20)
	if err != nil {
		b.Fatal(err)
	}
	defer w.Close()
	input := w.Tensor(benchmarkTokens, benchmarkHidden)
	for index := range input.Values {
		input.Values[index] = float32(rand.NormFloat64())
	}
	for _, name := range []string{"Q8_0", "Q4_K", "BF16"} {
		format, _ := formats.ByName(name)
		b.Run(name, func(b *testing.B) {
			defer w.Release(w.Mark())
			weights := run(b, w, input, format)
			b.ReportMetric(2*benchmarkTokens*float64(weights)*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "GOP/s")
		})
	}
}

func BenchmarkProject(b *testing.B) {
	eachFormat(b, func(b *testing.B, w *Workspace, input Tensor, format *formats.Format) int {
		const rows = 4096
		target := benchmarkLinear(format, rows, benchmarkHidden).Into(w.Tensor(benchmarkTokens, rows))
		clear(target.Output.Values)
		for b.Loop() {
			w.Project(input, target)
		}
		return rows * benchmarkHidden
	})
}

func BenchmarkExperts(b *testing.B) {
	eachFormat(b, func(b *testing.B, w *Workspace, input Tensor, format *formats.Format) int {
		const experts, chosen, width = 128, 8, 768
		up := benchmarkLinear(format, width, benchmarkHidden)
		shares := slices.Repeat([]Share{{Gated: &Gated{up, up, benchmarkLinear(format, benchmarkHidden, width)}}}, experts)
		for token := range int32(benchmarkTokens) {
			for _, expert := range rand.Perm(experts)[:chosen] {
				shares[expert].Tokens = append(shares[expert].Tokens, token)
			}
		}
		output := w.Tensor(benchmarkTokens, benchmarkHidden)
		clear(output.Values)
		for b.Loop() {
			w.AddGated(output, input, vector.GateSiLU, shares)
		}
		return 3 * chosen * width * benchmarkHidden
	})
}
