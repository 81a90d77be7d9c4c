package formats

import (
	"math/rand/v2"
	"testing"

	"github.com/moeval/moeval/kernels"
)

// benchmarkWeights makes input and output fit the second-level cache, but not the first.
const benchmarkWeights = 1 << 16

// benchmark times what prepare returns, portably and on the active tier.
func benchmark(b *testing.B, chosen func(*Format) bool, prepare func(f *Format) func()) {
	active := kernels.Active()
	defer kernels.Use(active)
	for _, f := range table {
		for _, tier := range kernels.Available() {
			if !chosen(f) || tier != kernels.Portable && tier != active {
				continue
			}
			kernels.Use(tier)
			b.Run(f.Name+"/"+tier.String(), func(b *testing.B) {
				run := prepare(f)
				for b.Loop() {
					run()
				}
				b.ReportMetric(benchmarkWeights*float64(b.N)/b.Elapsed().Seconds()/1e9, "Gweights/s")
			})
		}
	}
}

func benchmarkBundle(f *Format) []byte {
	return noise("benchmark", f.BundleRows*f.Bytes(benchmarkWeights/f.BundleRows))
}

func BenchmarkUnpack(b *testing.B) {
	benchmark(b, isInteger, func(f *Format) func() {
		columns := benchmarkWeights / f.BundleRows
		bundle, integers := benchmarkBundle(f), integersFor(f, columns)
		return func() {
			for row := range f.BundleRows {
				f.UnpackRow(integers, bundle, row)
			}
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	benchmark(b, anyFormat, func(f *Format) func() {
		bundle, values := benchmarkBundle(f), make([]float32, benchmarkWeights/f.BundleRows)
		return func() {
			for row := range f.BundleRows {
				f.DecodeRow(values, bundle, row)
			}
		}
	})
}

func benchmarkRow() (values, importance []float32) {
	random := rand.New(rand.NewPCG(1, 2))
	for range benchmarkWeights {
		values = append(values, float32(0.02*random.NormFloat64()))
		importance = append(importance, float32(random.ExpFloat64()))
	}
	return values, importance
}

func BenchmarkEncode(b *testing.B) {
	values, _ := benchmarkRow()
	benchmark(b, (*Format).CanEncode, func(f *Format) func() {
		blocks := make([]byte, f.Bytes(benchmarkWeights))
		return func() { f.Encode(blocks, values) }
	})
}

func BenchmarkEncodeWeighted(b *testing.B) {
	values, importance := benchmarkRow()
	benchmark(b, isSearched, func(f *Format) func() {
		blocks := make([]byte, f.Bytes(benchmarkWeights))
		return func() { f.EncodeWeighted(blocks, values, importance) }
	})
}
