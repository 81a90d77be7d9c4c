package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/moeval/moeval/engine"
)

const chunkTokens = 512

// timing is one whole process, or the sum of a peer's two.
type timing struct {
	seconds    float64
	figure     float64 // that it printed: the mean KLD, or tokens in a second
	peakBytes  int64
	cpuSeconds float64
}

func byTime(a, b timing) int { return cmp.Compare(a.seconds, b.seconds) }

func (j job) fastest(measure func() (timing, error)) (best timing, err error) {
	for round := range max(j.rounds, 1) {
		t, err := measure()
		if err != nil {
			return t, err
		}
		if round == 0 || t.seconds < best.seconds {
			best = t
		}
	}
	return best, nil
}

// operations counts the matrix products of both models, at two operations for a multiply-add, with
// the head applied to every token as the peers apply it. Attention's own products are left out.
func (j job) operations() (float64, error) {
	d, err := engine.Inspect(context.Background(), j.ref, engine.Intent{Threads: j.threads, Window: chunkTokens})
	weights := d.ActiveWeights
	if !d.TiedHead {
		weights -= int64(d.Vocabulary) * int64(d.Hidden) // the embedding is only looked up
	}
	return 2 * 2 * float64(weights) * float64(j.chunks*chunkTokens), err
}

// warm reads files into the system's cache.
func warm(paths ...string) error {
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, file)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// timed warms some models, runs a program, and finds a figure in its output if there is a pattern for it.
func timed(models []string, figure *regexp.Regexp, program string, arguments ...string) (t timing, err error) {
	if err := warm(models...); err != nil {
		return t, err
	}
	command, start := exec.Command(program, arguments...), time.Now()
	output, err := command.CombinedOutput()
	t.seconds = time.Since(start).Seconds()
	if err != nil {
		return t, fmt.Errorf("%s: %w\n%s", program, err, bytes.TrimSpace(output[max(len(output)-600, 0):]))
	}
	t.peakBytes = peakBytes(command.ProcessState)
	t.cpuSeconds = (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds()
	if figure == nil {
		return t, nil
	}
	match := figure.FindSubmatch(output)
	if match == nil {
		return t, fmt.Errorf("%s printed nothing like %s", program, figure)
	}
	t.figure, err = strconv.ParseFloat(string(match[1]), 64)
	return t, err
}

func (j job) timeMoeval(flags ...string) (timing, error) {
	flags = append([]string{
		"kld", "--protocol", "llama.cpp", "--ref", j.ref, "--coder", j.coder, "--data", j.text, "--json", "--force",
		"--limit", strconv.Itoa(j.chunks), "--threads", strconv.Itoa(j.threads), "--precision", j.precision,
		"--out", filepath.Join(j.scratch, "run"),
	}, flags...)
	return j.fastest(func() (timing, error) {
		return timed([]string{j.ref, j.coder}, regexp.MustCompile(`"mean_kld": ([-+.e\d]+)`), j.moeval, flags...)
	})
}

// runPeer saves the ref's logits in one process, and compares the coder's with them in another.
func (j job) runPeer(flags []string) (timing, error) {
	flags = append([]string{
		"-f", j.text, "-c", strconv.Itoa(chunkTokens), "--chunks", strconv.Itoa(j.chunks),
		"-t", strconv.Itoa(j.threads), "--kl-divergence-base", filepath.Join(j.scratch, "logits"),
	}, flags...)
	ref, err := timed([]string{j.ref}, nil, j.peer, append([]string{"-m", j.ref}, flags...)...)
	if err != nil {
		return ref, err
	}
	flags = append([]string{"-m", j.coder, "--kl-divergence"}, flags...)
	coder, err := timed([]string{j.coder}, regexp.MustCompile(`Mean\s+KLD:\s*([-.\d]+)`), j.peer, flags...)
	coder.seconds, coder.cpuSeconds = ref.seconds+coder.seconds, ref.cpuSeconds+coder.cpuSeconds
	coder.peakBytes = max(ref.peakBytes, coder.peakBytes)
	return coder, err
}
