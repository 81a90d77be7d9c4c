package evals_test

import (
	"os"
	"testing"
	"time"

	"github.com/moeval/moeval/engine/saving"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
)

// BenchmarkSaving gives the percentage of a comparison's time that saving its progress takes, on the model that
// MOEVAL_BENCH_REF names.
func BenchmarkSaving(b *testing.B) {
	ref := os.Getenv("MOEVAL_BENCH_REF")
	if ref == "" {
		b.Skip("needs MOEVAL_BENCH_REF")
	}
	for name, share := range map[string]float64{"default": 0.02, "every layer": 1} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				settings := task.Defaults()
				settings.Ref, settings.Coders = ref, []string{"quant:Q4_0"}
				settings.Threads, settings.Memory = 2, 4<<30
				store := &saving.Store{Share: share}
				comparison, err := evals.KLD(b.Context(), settings)
				evalstest.Must(b, err)
				store.Open(b.TempDir())
				start := time.Now()
				_, err = comparison.Run(b.Context(), task.Storage{Store: store})
				evalstest.Must(b, err)
				b.ReportMetric(100*store.Spent().Seconds()/time.Since(start).Seconds(), "%saving")
				evalstest.Must(b, comparison.Close())
			}
		})
	}
}
