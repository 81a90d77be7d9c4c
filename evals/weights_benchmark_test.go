package evals_test

import (
	"cmp"
	"math"
	"os"
	"testing"
	"time"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
)

// BenchmarkIdentity bounds the cost of checksums from above: it reads both models for that alone, which a run does not.
func BenchmarkIdentity(b *testing.B) {
	ref, coder := cmp.Or(os.Getenv("MOEVAL_BENCH_REF"), "demo"), cmp.Or(os.Getenv("MOEVAL_BENCH_CODER"), "demo")
	settings := task.Defaults()
	settings.Ref, settings.Coders = ref, []string{coder}
	settings.Threads, settings.Memory = 2, 8<<30
	var running, summing time.Duration
	for b.Loop() {
		start := time.Now()
		evalstest.KLD(b, settings)
		running += time.Since(start)

		models, err := engine.Open(b.Context(), ref, settings.Coders, llm.Options{})
		evalstest.Must(b, err)
		start = time.Now()
		_, err = models.Identify(b.Context(), settings.Threads, math.MaxInt64)
		summing += time.Since(start)
		evalstest.Must(b, cmp.Or(err, models.Close()))
	}
	b.ReportMetric(100*summing.Seconds()/running.Seconds(), "%-of-a-run")
}
