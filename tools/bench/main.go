// Command bench times moeval's benchmark job against a llama-perplexity, and the kernels against the
// processor's peak. Every figure is a ratio of two things measured in the same run.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/moeval/moeval/internal/machine"
	"github.com/moeval/moeval/kernels"
)

// job is the comparison that every program does.
type job struct {
	moeval, ref, coder, text, scratch string
	precision, peer, peerFlags        string
	imatrix, fileTypes, keep          string
	chunks, threads, rounds, layers   int
}

func main() {
	var j job
	flag.StringVar(&j.moeval, "moeval", "bin/moeval", "the binary to time")
	flag.StringVar(&j.ref, "ref", "", "the ref, as GGUF")
	flag.StringVar(&j.coder, "coder", "", "the coder, as GGUF")
	flag.StringVar(&j.text, "text", "", "the text")
	flag.IntVar(&j.chunks, "chunks", 16, "chunks of 512 tokens")
	flag.IntVar(&j.threads, "threads", 2, "threads")
	flag.IntVar(&j.layers, "layers", 48, "for the mode cores, those of the model of which the ref is a slice")
	flag.StringVar(&j.precision, "precision", "auto", "moeval's --precision")
	flag.StringVar(&j.peer, "peer", "", "a llama-perplexity to compare with")
	flag.StringVar(&j.peerFlags, "peer-flags", "", "more flags for it; separate sets with ; to keep the fastest")
	flag.StringVar(&j.imatrix, "imatrix", "", "for the mode quantise, the ref's")
	flag.StringVar(&j.fileTypes, "types", "Q4_K_M,IQ4_XS", "for the mode quantise, llama-quantize's file types")
	flag.StringVar(&j.keep, "keep", "", "for the mode quantise, a folder in which to keep the peer's files")
	flag.IntVar(&j.rounds, "rounds", 1, "times to run each program; the fastest counts")
	mode := flag.String("mode", "job", "job; scaling: more tokens, more coders and fewer threads; decode: "+
		"generation, with a llama-bench as the peer; paged: KV-cache profiles; cores: a projection to 64 and 128; "+
		"quantise: writing files, with a llama-quantize as the peer")
	flag.Parse()

	if err := j.run(*mode); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (j job) run(mode string) (err error) {
	j.scratch, err = os.MkdirTemp("", "moeval-bench")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(j.scratch) }() // nothing depends on it
	fmt.Printf("%s, %s kernels, %d threads\n\n", machine.Processor(), kernels.Active(), j.threads)
	switch mode {
	case "scaling":
		return j.scaling()
	case "quantise":
		return j.quantise()
	case "write": // moeval's side of that, as a process of its own
		return j.write(context.Background())
	case "cores":
		return j.cores()
	case "paged":
		return j.withCoder(j.paged)
	case "decode":
		return j.withCoder(j.decode)
	}

	reportKernels(j.threads)
	peak := barePeak(byteCodes, j.threads)
	if j.ref == "" {
		return nil
	}
	operations, err := j.operations()
	if err != nil {
		return err
	}
	fmt.Printf("\n%-44s %8s %7s %8s %9s %10s\n", fmt.Sprintf("%d chunks, %.1f TOP", j.chunks, operations/1e12),
		"seconds", "GOP/s", "of peak", "peak MiB", "mean KLD")
	show := func(name string, t timing) {
		fmt.Printf("%-44s %8.1f %7.0f %6.1f %% %9d %10.6f\n",
			name, t.seconds, operations/t.seconds/1e9, 100*operations/t.seconds/peak, t.peakBytes>>20, t.figure)
	}
	ours, err := j.timeMoeval()
	if err != nil {
		return err
	}
	show("moeval", ours)
	if j.peer == "" {
		return nil
	}
	var theirs []timing
	for set := range strings.SplitSeq(j.peerFlags, ";") {
		t, err := j.fastest(func() (timing, error) { return j.runPeer(strings.Fields(set)) })
		if err != nil {
			return err
		}
		show("peer "+strings.TrimSpace(set), t)
		theirs = append(theirs, t)
	}
	best := slices.MinFunc(theirs, byTime)
	fmt.Printf("\nmoeval is %.2f times as fast, in %.2f of the memory; its mean KLD differs by %+.2f %%\n",
		best.seconds/ours.seconds, float64(ours.peakBytes)/float64(best.peakBytes), 100*(ours.figure/best.figure-1))
	return nil
}

// scaling times variations of the job against the job itself.
func (j job) scaling() error {
	base, err := j.timeMoeval()
	if err != nil {
		return err
	}
	fmt.Printf("%-20s %8s %6s %9s\n%-20s %8.1f %6.2f %9d\n",
		"", "seconds", "ratio", "peak MiB", "the job", base.seconds, 1.0, base.peakBytes>>20)
	var single timing
	longer, alone := j, j
	longer.chunks, alone.threads = 10*j.chunks, 1
	for _, variation := range []struct {
		name  string
		job   job
		flags []string
	}{
		{"ten times the tokens", longer, nil},
		{"three coders", j, []string{"--coder", j.coder, "--coder", j.coder}},
		{"one thread", alone, nil},
	} {
		single, err = variation.job.timeMoeval(variation.flags...)
		if err != nil {
			return err
		}
		fmt.Printf("%-20s %8.1f %6.2f %9d\n",
			variation.name, single.seconds, single.seconds/base.seconds, single.peakBytes>>20)
	}
	gain, bareGain := single.seconds/base.seconds, barePeak(byteCodes, j.threads)/barePeak(byteCodes, 1)
	fmt.Printf("\n%d threads speed the job up %.2f times and the bare loop %.2f times: %.0f %% of its gain\n",
		j.threads, gain, bareGain, 100*(gain-1)/(bareGain-1))
	return nil
}
