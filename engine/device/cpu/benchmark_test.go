package cpu

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/formats"
	"github.com/moeval/moeval/kernels/tiles"
)

// repeated is a matrix whose rows are all one row, so that only the arithmetic is timed.
type repeated struct {
	format *formats.Format
	row    []byte
}

func (r repeated) Load(stage *device.Stage, _, rows int, integer bool) error {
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

func benchmarkLinear(format *formats.Format, rows, columns int) device.Linear {
	row := make([]byte, format.Bytes(columns))
	for index := range row {
		row[index] = byte(0x20 + rand.IntN(16)) // small and finite, as a code or as a scale
	}
	kind := tiles.Kind{Group: format.Group, HasMinimum: format.HasMinimum}
	return device.Linear{Weights: &device.Matrix{
		Rows: rows, Columns: columns, Kind: kind, Source: repeated{format, row},
	}}
}

// The shapes are those of Qwen3-30B-A3B.
const benchmarkTokens, benchmarkHidden = 8192, 2048

// benchmark returns the number of weights that a token is multiplied by.
type benchmark func(b *testing.B, w device.Device, input device.Tensor, format *formats.Format) int

func eachFormat(b *testing.B, run benchmark) {
	w, err := Backend{}.Open(b.Context(), device.Settings{Threads: 2}, device.Room{Host: 400 << 20})
	if err != nil {
		b.Fatal(err)
	}
	defer w.Close()
	input := w.Tensor(benchmarkTokens, benchmarkHidden)
	for index := range floats(input) {
		floats(input)[index] = float32(rand.NormFloat64())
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
	eachFormat(b, func(b *testing.B, w device.Device, input device.Tensor, format *formats.Format) int {
		const rows = 4096
		target := benchmarkLinear(format, rows, benchmarkHidden).Into(w.Tensor(benchmarkTokens, rows))
		w.Zero(target.Output)
		for b.Loop() {
			w.Project(input, target)
		}
		return rows * benchmarkHidden
	})
}

func BenchmarkExperts(b *testing.B) {
	eachFormat(b, func(b *testing.B, w device.Device, input device.Tensor, format *formats.Format) int {
		const experts, chosen, width = 128, 8, 768
		up := benchmarkLinear(format, width, benchmarkHidden)
		network := device.Gated{Gate: up, Up: up, Down: benchmarkLinear(format, benchmarkHidden, width)}
		all := device.Experts{Networks: slices.Repeat([]device.Gated{network}, experts), Order: rand.Perm(experts)}
		all.Routing.Weights = input.Reshaped(benchmarkTokens, chosen)
		for range benchmarkTokens {
			for _, expert := range rand.Perm(experts)[:chosen] {
				all.Routing.Experts = append(all.Routing.Experts, int32(expert))
			}
		}
		output := w.Tensor(benchmarkTokens, benchmarkHidden)
		w.Zero(output)
		for b.Loop() {
			w.AddExperts(output, input, all)
		}
		return 3 * chosen * width * benchmarkHidden
	})
}
