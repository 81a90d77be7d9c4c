package main

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
)

func TestInspect(t *testing.T) {
	model := modeltest.GGUF(t, "mixtral")
	model.EncodeMatrices("Q8_0")
	var weights, bytes int64
	for _, tensor := range model.Tensors {
		weights, bytes = weights+int64(len(model.Values(tensor.Name))), bytes+int64(len(tensor.Data))
	}
	model.Add("v.patch_embd.weight", []int{256}, nil)
	path := model.WriteSplitGGUF(2, false)[1]

	d := decode[engine.Description](t, moeval(t, 0, "inspect", path, "--json", "--ctx", "400").stdout)
	const idle = 4 * (8 - 3) * 3 * 32 * 64 // layers × unused experts × matrices × their size
	if d.Weights != weights || d.Bytes != bytes || d.ActiveWeights != weights-idle || d.MemoryTokens != 400 {
		t.Errorf("got %+v, want %d weights in %d bytes", d, weights, bytes)
	}
	evalstest.Contains(t, moeval(t, 0, "inspect", path).stdout,
		"llama", "GGUF, 2 files", "4 of width 64 (GQA)", "8 in each of 4 layers, 3 for a token", "Q8_0", "F32",
		"vision: 1 tensor, 1 KiB", "4096 tokens")

	// The memory that it names is enough, but for what the process's own heap varies.
	moeval(t, 0, "kld", "--ref", path, "--coder", path, "--data",
		evalstest.File(t, "digits.txt", strings.Repeat("7", 400)),
		"--memory", fmt.Sprint(d.MemoryBytes+2<<20), "--out", t.TempDir())
}

func TestInspectDenseModelWithWindows(t *testing.T) {
	model := modeltest.Folder(t, "qwen2")
	model.Config["use_sliding_window"], model.Config["sliding_window"], model.Config["max_window_layers"] = true, 8, 3
	delete(model.Config, "layer_types")
	delete(model.Files, "tokenizer.json")
	got := moeval(t, 0, "inspect", model.Write())
	evalstest.Contains(t, got.stdout, "safetensors, 1 file\n", "3 GQA, 1 SWA", "a dense model", "16.00 bits per weight",
		"nothing")
	evalstest.Contains(t, got.stderr, "warning: ", "tokenizer.json")
}

func TestInspectEstimatesTime(t *testing.T) {
	path := modeltest.Oracle(t, "mixtral", "ref")
	if d := decode[engine.Description](t, moeval(t, 0, "inspect", path, "--json").stdout); d.Forecast != nil {
		t.Errorf("without --tokens there is an estimate: %+v", d.Forecast)
	}
	got := moeval(t, 0, "inspect", path, "--json", "--tokens", "20000", "--ctx", "512", "--threads", "1")
	f := decode[engine.Description](t, got.stdout).Forecast
	// Two waves of 8,192 tokens, and the rest.
	if f.Tokens != 20000 || f.Threads != 1 || f.Waves != 3 {
		t.Errorf("the estimate is for %+v", f)
	}
	if min(f.Seconds.Auto, f.Seconds.Fast, f.Seconds.Exact, f.ReadingRate, f.ReadingSeconds) <= 0 {
		t.Errorf("something was not timed: %+v", f)
	}
	evalstest.Contains(t, moeval(t, 1, "inspect", path, "--tokens", "1000", "--memory", "1M").stderr, "too little")
	evalstest.Contains(t, moeval(t, 2, "inspect", path, "--memory", "1G").stderr, "needs --tokens")
}

func TestEstimatesShowFewDigits(t *testing.T) {
	for seconds, want := range map[float64]string{
		0.001: "0.1 s", 9.96: "10 s", 47.3: "47 s", 150: "2.5 min", 3000: "50 min", 9000: "2.5 h", 400000: "111 h",
	} {
		if got := roughly(seconds); got != want {
			t.Errorf("%v seconds are shown as %q, want %q", seconds, got, want)
		}
	}
}

func TestTooLittleMemorySuggestsFewerThreads(t *testing.T) {
	run := func(status int, threads string) string {
		return moeval(t, status, "kld", "--ref", "demo", "--coder", "quant:Q4_0", "--limit", "1", "--out", t.TempDir(),
			"--memory", "600M", "--threads", threads).stderr
	}
	refusal := run(1, "4096")
	_, advice, found := strings.Cut(refusal, "or --threads ")
	threads, err := strconv.Atoi(strings.TrimSpace(advice))
	if !found || err != nil {
		t.Fatalf("the refusal is %q", refusal)
	}
	run(0, strconv.Itoa(threads))
}
