package evals_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
)

func TestAutoIsExactOnFewTokens(t *testing.T) {
	settings := evalstest.Brief(t, "demo", "quant:Q8_0", "quant:Q2_0")
	want := evalstest.All(t, settings)
	settings.Precision = task.Auto
	for index, got := range evalstest.All(t, settings) {
		if got.Document.Precision != "auto" || !slices.Equal(got.Tokens, want[index].Tokens) {
			t.Errorf("%s under %s differs from exact", got.Document.Model, got.Document.Precision)
		}
	}
}

func TestAutoRoundsOnlyWhereTheWeightsAreCoarse(t *testing.T) {
	const context = 64
	settings := evalstest.Settings(t, "demo", "quant:Q4_0", "quant:Q2_0")
	text := strings.Repeat(strings.Join(evalstest.Texts(t), "\n"), 1000)
	settings.Data = []task.Source{{Path: evalstest.File(t, "text.txt", text)}}
	settings.Context, settings.Limit = context, stream.LeastTokensToRound/(context-1)+1
	exact := evalstest.All(t, settings)
	settings.Precision = task.Auto
	auto := evalstest.All(t, settings)
	if !slices.Equal(auto[0].Tokens, exact[0].Tokens) {
		t.Error("a coder of 4.5 bits, or the ref, was rounded")
	}
	got, want := auto[1].Document.KLD, exact[1].Document.KLD
	if got.MeanKLD == want.MeanKLD || math.Abs(got.MeanKLD/want.MeanKLD-1) > 0.02 {
		t.Errorf("a coder of 2 bits has a mean KLD of %v, and %v in float32", got.MeanKLD, want.MeanKLD)
	}

	settings.Coders, settings.Threads = settings.Coders[1:], 3
	evalstest.Identical(t, "alone", evalstest.KLD(t, settings), auto[1])
}
