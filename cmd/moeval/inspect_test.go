package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/testenv"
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

var numberSet = regexp.MustCompile(`\{([\d,-]+)\}`)

// unfold spells out the names that one with sets stands for.
func unfold(t *testing.T, name string) (names []string) {
	match := numberSet.FindStringSubmatchIndex(name)
	if match == nil {
		return []string{name}
	}
	numbers, err := parseLayers(name[match[2]:match[3]])
	evalstest.Must(t, err)
	for _, number := range numbers {
		names = append(names, unfold(t, name[:match[0]]+strconv.Itoa(number)+name[match[1]:])...)
	}
	return names
}

func TestInspectListsEveryTensorOnce(t *testing.T) {
	gguf, folder := modeltest.GGUF(t, "mixtral"), modeltest.Folder(t, "mixtral")
	gguf.Encode("blk.2.attn_v.weight", "Q8_0")
	folder.Encode("model.layers.1.block_sparse_moe.experts.5.w2.weight", "F32")
	hub := testenv.NewHub(t)
	hub.AddModelFolder("org/tiny", folder.Write())
	hub.AddModel("org/tiny-GGUF", map[string][]byte{"tiny-Q8_0.gguf": evalstest.Read(t, gguf.Write())})
	ofGGUF := []string{"blk.2.attn_v Q8_0 32x64", "blk.{0-1,3}.attn_v ", "blk.{0-3}.attn_q "}
	ofFolder := []string{
		"model.layers.1.block_sparse_moe.experts.5.w2 F32 64x32 8 KiB",
		"layers.1.block_sparse_moe.experts.{0-4,6-7}.w2 ",
		"layers.{0,2-3}.block_sparse_moe.experts.{0-7}.w2 ", "layers.{0-3}.block_sparse_moe.experts.{0-7}.w1 ",
	}
	for _, c := range []struct {
		name  string
		model *modeltest.Model
		rows  []string
	}{
		{gguf.WriteSplitGGUF(2, false)[0], gguf, ofGGUF}, {"org/tiny-GGUF:Q8_0", gguf, ofGGUF},
		{folder.Write(), folder, ofFolder}, {"org/tiny", folder, ofFolder},
	} {
		var got, want []string
		d := decode[engine.Description](t, moeval(t, 0, "inspect", c.name, "--tensors", "--json").stdout)
		for _, row := range d.Tensors {
			for _, name := range unfold(t, row.Name) {
				got = append(got, fmt.Sprint(name, row.Type, row.Shape, row.Bytes/int64(row.Tensors)))
			}
		}
		for _, tensor := range c.model.Tensors {
			want = append(want, fmt.Sprint(tensor.Name, tensor.Type, tensor.Shape, len(tensor.Data)))
		}
		slices.Sort(got)
		slices.Sort(want)
		evalstest.SameLines(t, c.name, got, want)
		evalstest.Contains(t, oneLine(moeval(t, 0, "inspect", c.name, "--tensors").stdout), c.rows...)
	}
}

func TestInspectShowsHowAFileWasQuantised(t *testing.T) {
	model := modeltest.GGUF(t, "llama")
	model.Metadata["general.file_type"] = uint32(9999)
	evalstest.Contains(t, oneLine(moeval(t, 0, "inspect", model.Write()).stdout), "unknown (9999)", "none recorded")

	const hostile = "me\x1b[2J\n\u202e"
	for key, value := range map[string]any{
		"general.file_type": uint32(15), "general.quantization_version": uint32(2), "general.quantized_by": hostile,
		"quantize.imatrix.file": "a.imatrix", "quantize.imatrix.dataset": strings.Repeat("x", 5000),
		"quantize.imatrix.entries_count": int32(224), "quantize.imatrix.chunks_count": uint32(125),
	} {
		model.Metadata[key] = value
	}
	shards, bytes := model.WriteSplitGGUF(2, false), int64(0)
	for _, shard := range shards {
		info, err := os.Stat(shard)
		evalstest.Must(t, err)
		bytes += info.Size()
	}
	text := moeval(t, 0, "inspect", shards[1]).stdout
	evalstest.Contains(t, text, "Q4_K_M, quantisation version 2", `me\x1b[2J\n\u202e`, "a.imatrix", "made on xxx",
		"224 entries, 125 chunks", fmt.Sprintf("%d,%03d bytes", bytes/1000, bytes%1000))
	if len(text) > 2000 {
		t.Errorf("a long value is shown whole: %s", text)
	}
	d := decode[engine.Description](t, moeval(t, 0, "inspect", shards[1], "--json").stdout)
	if q := d.Quantization; d.FileBytes != bytes || q.QuantizedBy != hostile || *q.Imatrix.Chunks != 125 {
		t.Errorf("got %d bytes and %+v", d.FileBytes, q)
	}
}
