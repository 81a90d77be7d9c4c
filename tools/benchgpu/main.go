//go:build gpu

// Command benchgpu checks a GPU against the CPU engine, and then times both. It needs no other file, and exits with
// status 1 if a check fails.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/moeval/moeval/engine/device/gpu"
	"github.com/moeval/moeval/engine/device/gpu/vulkan"
	"github.com/moeval/moeval/internal/machine"
	"github.com/moeval/moeval/kernels"
)

// sizes are those of a Qwen3 MoE, and of the work on it.
type sizes struct {
	layers, vocabulary, hidden     int
	heads, keyValueHeads, headSize int
	experts, topK, expertWidth     int
	windows, window                int           // window is in tokens
	leastTimed                     time.Duration // for each kernel
}

var (
	// full is the benchmark job of docs/reference/performance.md.
	full = sizes{
		layers: 6, vocabulary: 18944, hidden: 2048, heads: 32, keyValueHeads: 4, headSize: 128,
		experts: 128, topK: 8, expertWidth: 768, windows: 16, window: 512, leastTimed: time.Second,
	}
	small = sizes{
		layers: 1, vocabulary: 768, hidden: 256, heads: 4, keyValueHeads: 2, headSize: 64,
		experts: 4, topK: 2, expertWidth: 256, windows: 2, window: 64,
	}
)

func (s sizes) tokens() int { return s.windows * s.window }

func main() {
	log.SetFlags(0)
	isSmall := flag.Bool("small", false, "use sizes that a software driver can finish, whose rates mean nothing")
	index := flag.Int("gpu", -1, "the device's number, or -1 for the best")
	parent := flag.String("dir", os.TempDir(), "where the job's models are kept meanwhile, which takes 6.5 GB")
	flag.Parse()
	s, options := full, gpu.Options{}
	if *isSmall {
		s = small
	}
	if *index >= 0 {
		options.Index = index
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, s, options, *parent)
	stop()
	for _, finding := range vulkan.TakeFindings() {
		err = errors.Join(err, errors.New(finding))
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("\nEvery check passed.")
}

func run(ctx context.Context, s sizes, options gpu.Options, parent string) error {
	start := time.Now()
	card, err := gpu.Open(ctx, options)
	if err != nil {
		return err
	}
	defer card.Close()
	traits := card.Traits()
	fmt.Printf("GPU: %s (%d MiB to use, cooperative matrices: %v)\n",
		card.Description(), traits.Memory>>20, traits.HasSixteenBits)
	fmt.Printf("CPU: %s (%d threads, %v kernels)\n", machine.Processor(), machine.Cores(), kernels.Active())
	fmt.Printf("Every shader compiled, and agreed with the CPU, in %.1f s.\n", time.Since(start).Seconds())

	if err := compareOnDemo(ctx, card, s); err != nil {
		return err
	}
	if err := timeKernels(ctx, card, s); err != nil {
		return err
	}
	return timeJob(ctx, card, s, parent)
}
