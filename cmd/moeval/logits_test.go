package main

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results/compare"
)

// randomLogits writes three chunks of 8 tokens, for the oracles' vocabulary. The seed changes only the predictions.
func randomLogits(t *testing.T, seed uint64) string {
	file, random := modeltest.LogitsFile{Context: 8, Window: 16}, rand.New(rand.NewPCG(seed, 0))
	for id := range int32(3 * 8) {
		file.IDs = append(file.IDs, 300+id)
	}
	for range 3 * 3 {
		row := make([]float64, 512)
		for id := range row {
			row[id] = 5 * random.NormFloat64()
		}
		file.Rows = append(file.Rows, row)
	}
	path, _ := file.Write(t)
	return path
}

func TestRunsAgainstALogitsFile(t *testing.T) {
	first, second := modeltest.Oracle(t, "llama", "ref"), modeltest.Oracle(t, "llama", "coder")
	isolate(t)
	ref := randomLogits(t, 1)
	usual := []string{"kld", "--ref", ref, "--coder", first}
	ran := moeval(t, 0, append(usual, "--out", "whole", "--ref-cache", "cache", "--json")...)
	evalstest.Contains(t, ran.stderr, "--ref-cache is not used")
	evalstest.Contains(t, ran.stdout, `"base_model_is_logits": true`, `"excluded_mass_ref": null`,
		`"moe_gpu_sec": null`, `"checkpoint_layers": []`, `"protocol": "llama.cpp"`, `"scored_tokens": 9`)
	for _, key := range []string{"base_model_size", "base_model_bits", "base_model_file", "sixteen_bits"} {
		if strings.Contains(ran.stdout, key) {
			t.Errorf("the result has %s", key)
		}
	}
	if exists("cache") {
		t.Error("the ref's cache was written")
	}

	shards := runShards(t, "part", 2, usual...)
	moeval(t, 0, "merge", shards[1], shards[0], "--out", "merged")
	evalstest.SameLines(t, "the merged run", measured(t, "merged"), measured(t, "whole"))

	moved := evalstest.File(t, "moved", readText(t, ref))
	moeval(t, 0, "add", "whole", second, "--ref", moved)
	changed := moeval(t, 1, "add", "merged", second, "--ref", randomLogits(t, 2))
	evalstest.Contains(t, changed.stderr, "has changed")

	moeval(t, 0, "kld", "--ref", randomLogits(t, 2), "--coder", first, "--out", "other")
	moeval(t, 0, append(usual, "--limit", "2", "--out", "shorter")...)
	compared := moeval(t, 0, "compare", "whole", "other", "shorter", "--json")
	groups := decode[compare.Comparison](t, compared.stdout).Groups
	if len(groups) != 3 || len(groups[0].Entries) != 2 || len(groups[2].Apart) != 1 {
		t.Fatalf("got %+v", groups)
	}
	evalstest.Contains(t, groups[1].Apart[0], "another ref")
	evalstest.Contains(t, groups[2].Apart[0], "other data")
}

func TestWhatALogitsFileCannotDo(t *testing.T) {
	coder := modeltest.Oracle(t, "llama", "ref")
	text := evalstest.File(t, "text.txt", strings.Repeat("Another text. ", 20))
	isolate(t)
	ref := randomLogits(t, 1)
	usual := []string{"kld", "--ref", ref, "--coder", coder}
	const noWeights = "is llama.cpp's logits file, which holds no weights"
	for _, c := range []struct {
		status    int
		phrase    string
		arguments []string
	}{
		{2, "--protocol can only be llama.cpp", slices.Concat(usual, []string{"--protocol", "moeval"})},
		{1, "chunks have 8 tokens: leave out --ctx 16", slices.Concat(usual, []string{"--ctx", "16"})},
		{1, "another text or another tokenizer", slices.Concat(usual, []string{"--data", text})},
		{1, "made from one text", slices.Concat(usual, []string{"--data", text, "--data", text})},
		{1, "quant:Q4_0 is a view", slices.Concat(usual, []string{"--coder", "quant:Q4_0"})},
		{1, noWeights, []string{"kld", "--ref", coder, "--coder", ref}},
		{1, noWeights, []string{"layers", "--ref", ref, "--coder", coder}},
		{1, noWeights, []string{"aime2025", "--ref", ref, "--coder", coder, "--data", "sample"}},
		{1, noWeights, []string{"experts", "--ref", ref}},
		{2, "--tokens is for a model", []string{"inspect", ref, "--tokens", "100"}},
	} {
		evalstest.Contains(t, moeval(t, c.status, c.arguments...).stderr, c.phrase)
	}
	nothingWritten(t)
}

func TestInspectingALogitsFile(t *testing.T) {
	ref := randomLogits(t, 1)
	evalstest.Contains(t, moeval(t, 0, "inspect", ref).stdout, "3 chunks of 8 tokens", "9 tokens", "512", "16 nats")

	const size = 20 + 4*24 + 9*(8+2*512)
	evalstest.Must(t, os.Truncate(ref, size-1))
	ran := moeval(t, 0, "inspect", ref, "--json")
	evalstest.Contains(t, ran.stderr, "--limit 2")
	if d := decode[engine.LogitsDescription](t, ran.stdout); d.WholeChunks != 2 || d.ScoredTokens != 6 {
		t.Errorf("got %+v", d)
	}
}
