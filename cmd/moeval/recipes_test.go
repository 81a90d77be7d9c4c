package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
)

func TestRunsGoByTheContentOfRecipesAndImatrices(t *testing.T) {
	const recipe, imatrix = "private/a+b=c/mine.txt", "private/imatrix.gguf"
	model := modeltest.GGUF(t, "llama")
	first, second := evalstest.Read(t, model.Imatrix(1).WriteGGUF()), evalstest.Read(t, model.Imatrix(2).WriteGGUF())
	kld := inLadder(t)
	put(t, recipe, []byte("ffn_down=q4_1"))
	put(t, imatrix, first)
	run := func(more ...string) {
		moeval(t, 0, kld(append(more, "--coder", "quant:@"+recipe, "--imatrix", imatrix)...)...)
	}
	run("--out", "out")
	run("--out", "0", "--shard", "0/2")
	evalstest.Contains(t, moeval(t, 0, "add", "out", "quant:@"+recipe, "quant:Q4_0").stderr, "already measured")
	hasLabels(t, "out", "quant:@mine.txt", "quant:Q4_0")
	card := readText(t, "out", "report.md")
	command := commandIn(t, card)
	if strings.Contains(card, "private") || !slices.Contains(command, "quant:@mine.txt") {
		t.Errorf("the card names a folder, or not the recipe:\n%s", card)
	}
	evalstest.Contains(t, strings.Join(command, " "), "--imatrix imatrix.gguf")

	put(t, imatrix, second)
	run("--out", "1", "--shard", "1/2")
	evalstest.Contains(t, moeval(t, statusError, "merge", "0", "1").stderr, "its imatrix")
	evalstest.Contains(t, moeval(t, statusError, "add", "out", "quant:Q4_0").stderr, "the imatrix has changed")

	put(t, "moved.gguf", first)
	put(t, recipe, []byte("ffn_down=q5_1"))
	moeval(t, 0, "add", "out", "quant:@"+recipe, "--imatrix", "moved.gguf")
	if entries := entriesIn(t, "out"); len(entries) != 3 {
		t.Errorf("with an edited recipe the run has %d coders, want 3", len(entries))
	}
}
