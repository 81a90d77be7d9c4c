package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/device/cpu"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/task"
)

// The replay's assumptions. It knows nothing of memory's bandwidth, of shared caches or of clocks that fall under load.
const (
	// barrierTime is added to each loop, for waking the workers and for learning that the last has finished.
	barrierTime = 100 * time.Microsecond
	// claimTime passes between two workers' claims of a piece, while their counter moves from cache to cache.
	claimTime = 100 * time.Nanosecond
)

const coresContext = 2048

// recording is a real run that was planned for some threads, and made on one.
type recording struct {
	threads, tokens int
	loops           []cpu.Loop
	// outside is the time before the first loop and after the last: opening, tokenising, planning and statistics.
	outside time.Duration
}

// record runs kld on one wave of the size that a number of threads would be given.
func (j job) record(threads int, model engine.Description) (r recording, err error) {
	trace, settings := new(cpu.Trace), task.Defaults()
	settings.Ref, settings.Coders, settings.Data = j.ref, []string{j.coder}, []task.Source{{Path: j.text}}
	settings.Backend, settings.Threads, settings.Precision = cpu.Backend{Trace: trace}, threads, j.precision
	settings.Context, settings.Memory = coresContext, math.MaxInt64/4 // that of a machine with so many cores
	layer := model.Layers[0]
	r = recording{threads: threads, tokens: stream.WaveTokens(threads, layer.Experts, layer.ActiveExperts)}
	settings.Limit = r.tokens / coresContext
	if err := warm(j.ref, j.coder); err != nil {
		return r, err
	}
	start := time.Now()
	comparison, err := evals.KLD(context.Background(), settings)
	if err != nil {
		return r, err
	}
	// The slice may be compared with itself, which would keep it in float32. A real coder is further from its ref.
	comparison.Models.Models[1].SixteenBits = j.precision != task.Exact
	_, err = comparison.Run(context.Background(), task.Storage{})
	r.loops = trace.Loops
	r.outside = time.Since(start) - r.on(1)
	return r, errors.Join(err, comparison.Close())
}

func total(times []time.Duration) (sum time.Duration) {
	for _, one := range times {
		sum += one
	}
	return sum
}

// replay returns a loop's time if each piece goes to the worker that is free first.
func replay(loop cpu.Loop, workers int) time.Duration {
	if workers == 1 || len(loop.Pieces) == 1 {
		return loop.Serial + total(loop.Pieces)
	}
	free := make([]time.Duration, workers)
	var claimed time.Duration
	for _, piece := range loop.Pieces {
		worker := slices.Index(free, slices.Min(free))
		claimed = max(claimed, free[worker]) + claimTime
		free[worker] = claimed + piece
	}
	return loop.Serial + barrierTime + slices.Max(free)
}

func (r recording) on(workers int) (sum time.Duration) {
	for _, loop := range r.loops {
		sum += replay(loop, workers)
	}
	return sum
}

// cores projects the job's efficiency on many cores, against a run that is planned for one.
func (j job) cores() error {
	description, err := engine.Inspect(context.Background(), j.ref, engine.Intent{Threads: 1, Window: coresContext})
	if err != nil {
		return err
	}
	base, err := j.record(1, description)
	if err != nil {
		return err
	}
	// The slice's layers and vocabulary stand for the whole model's, but what lies outside the pass does not grow.
	depth := float64(j.layers) / float64(len(description.Layers))
	perToken := func(r recording, pass time.Duration) float64 {
		return (depth*pass.Seconds() + r.outside.Seconds()) / float64(r.tokens)
	}
	fmt.Printf("A projection, not a measurement: one wave at a context of %d, replayed on ideal workers.\n",
		coresContext)
	for _, threads := range []int{64, 128} {
		r, err := j.record(threads, description)
		if err != nil {
			return err
		}
		pass := r.on(threads)
		work := r.on(1).Seconds() / float64(r.tokens) / (base.on(1).Seconds() / float64(base.tokens))
		busy := r.on(1).Seconds() / pass.Seconds() / float64(threads)
		fmt.Printf("\n%d threads, %d tokens, %d loops\n", threads, r.tokens, len(r.loops))
		fmt.Printf("  in the pass, workers are busy %.0f %% of the time, with %.2f of one thread's work\n",
			100*busy, work)
		// Smaller pieces save no work, so a ratio under 1 is this machine's drift, which must not flatter the result.
		efficiency := min(work, 1) * perToken(base, base.on(1)) / perToken(r, pass) / float64(threads)
		fmt.Printf("  the whole run at %d layers, with %.2f s outside the pass, is %.0f %% efficient\n",
			j.layers, r.outside.Seconds(), 100*efficiency)
		r.printWorstLoops(pass)
	}
	return j.printThreadsMemory()
}

// printWorstLoops lists the operations in which, or before which, workers wait the longest.
func (r recording) printWorstLoops(pass time.Duration) {
	lost, taken := map[string]time.Duration{}, map[string]time.Duration{}
	for _, loop := range r.loops {
		replayed := replay(loop, r.threads)
		taken[loop.Name] += replayed
		lost[loop.Name] += replayed - replay(loop, 1)/time.Duration(r.threads)
	}
	names := slices.SortedFunc(maps.Keys(lost), func(a, b string) int { return cmp.Compare(lost[b], lost[a]) })
	for _, name := range names[:min(len(names), 5)] {
		fmt.Printf("  %-14s takes %4.1f %% of the pass, and loses %4.1f %%\n",
			name, 100*taken[name].Seconds()/pass.Seconds(), 100*lost[name].Seconds()/pass.Seconds())
	}
}

// printThreadsMemory gives what the plan sets aside for 128 threads beyond what it does for one.
func (j job) printThreadsMemory() error {
	const threads, context32k = 128, 32768
	one, oneErr := engine.Inspect(context.Background(), j.ref, engine.Intent{Threads: 1, Window: context32k})
	many, manyErr := engine.Inspect(context.Background(), j.ref, engine.Intent{Threads: threads, Window: context32k})
	if err := cmp.Or(oneErr, manyErr); err != nil {
		return err
	}
	fmt.Printf("\nAt a context of %d, %d threads are planned to need %d MiB more than one.\n",
		context32k, threads, (many.MemoryBytes-one.MemoryBytes)>>20)
	return nil
}
