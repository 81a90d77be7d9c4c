package main

import (
	"fmt"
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
