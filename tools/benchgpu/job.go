//go:build gpu

package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/device/gpu"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results/assemble"
)

// The most by which the GPU's mean KLD may differ from that of the CPU in float32, as a share of that. The order of
// sums alone tips a few of a router's choices.
const (
	exactBound = 0.002
	autoBound  = 0.02
)

type outcome struct{ meanKLD, seconds float64 }

// score runs kld. A nil backend is the CPU.
func score(ctx context.Context, settings task.Settings, backend device.Backend, precision string) (outcome, error) {
	settings.Backend, settings.Precision = backend, precision
	start := time.Now()
	comparison, err := evals.KLD(ctx, settings)
	if err != nil {
		return outcome{}, err
	}
	folders, err := comparison.Run(ctx, task.Storage{})
	if err := errors.Join(err, comparison.Close()); err != nil {
		return outcome{}, err
	}
	return outcome{folders[0].Document.KLD.MeanKLD, time.Since(start).Seconds()}, nil
}

// compare prints a row for float32 and one for the default precision, and holds the GPU to their bounds.
func compare(ctx context.Context, card *gpu.Backend, settings task.Settings) error {
	fmt.Printf("%-10s %9s %9s %14s %14s %14s\n", "Precision", "GPU, s", "CPU, s", "Times as fast", "GPU's KLD",
		"CPU's KLD")
	bounds := map[string]float64{task.Exact: exactBound, task.Auto: autoBound}
	var want float64
	var failures error
	for _, precision := range []string{task.Exact, task.Auto} {
		onCPU, err := score(ctx, settings, nil, precision)
		if err != nil {
			return err
		}
		onGPU, err := score(ctx, settings, card, precision)
		if err != nil {
			return err
		}
		fmt.Printf("%-10s %9.2f %9.2f %14.2f %14.7f %14.7f\n", precision, onGPU.seconds, onCPU.seconds,
			onCPU.seconds/onGPU.seconds, onGPU.meanKLD, onCPU.meanKLD)
		if precision == task.Exact {
			want = onCPU.meanKLD
		}
		if bound := bounds[precision]; !(math.Abs(onGPU.meanKLD/want-1) <= bound) {
			failures = errors.Join(failures, fmt.Errorf(
				"under %s, the GPU's mean KLD is not within %g %% of the CPU's in float32", precision, 100*bound))
		}
	}
	return failures
}

// compareOnDemo uses trained weights, which the benchmark job lacks.
func compareOnDemo(ctx context.Context, card *gpu.Backend, s sizes) error {
	settings := task.Defaults()
	settings.Ref, settings.Coders = "demo", []string{"quant:Q4_0"}
	settings.Context, settings.Limit = min(s.window, 256), s.windows
	fmt.Println("\nThe demo model against its Q4_0")
	return compare(ctx, card, settings)
}

func timeJob(ctx context.Context, card *gpu.Backend, s sizes, parent string) (err error) {
	dir, err := os.MkdirTemp(parent, "bench-gpu")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	settings := task.Defaults()
	settings.Protocol, settings.Context, settings.Limit = assemble.ProtocolLlamaCpp, s.window, s.windows
	if err := s.writeInputs(dir, &settings); err != nil {
		return fmt.Errorf("%w: give -dir a folder with room for the models", err)
	}
	fmt.Printf("\nThe benchmark job: Q8_0 against Q4_K and Q6_K, on %d tokens\n", s.tokens())
	before := card.Traffic().Bytes
	err = compare(ctx, card, settings)
	after := card.Traffic().Bytes
	megabytes := func(cargo gpu.Cargo) float64 { return float64(after[cargo]-before[cargo]) / 1e6 }
	fmt.Printf("In both runs, these MB crossed: weights %.1f, activations %.1f, routing %.1f, statistics %.1f, "+
		"tables %.1f\n", megabytes(gpu.Weights), megabytes(gpu.Activations), megabytes(gpu.Routing),
		megabytes(gpu.Statistics), megabytes(gpu.Tables))
	fmt.Printf("Left to the CPU, in any part of this program: %v\n", card.FellBack())
	return err
}
