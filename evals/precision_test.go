package evals_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/device/cpu"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/kernels/tiles"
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

	settings.Backend = pretendGPU{}
	if !slices.Equal(evalstest.KLD(t, settings).Tokens, exact[1].Tokens) {
		t.Error("a coder was rounded to 8 bits, which a GPU must leave to the CPU")
	}
}

// pretendGPU has the CPU compute, but claims memory of its own.
type pretendGPU struct{ cpu.Backend }

func (pretendGPU) Traits() device.Traits { return device.Traits{Memory: 1 << 30, TensorBytes: 1 << 30} }

// enoughForSixteenBits has just enough tokens.
func enoughForSixteenBits(t *testing.T, ref string, coders ...string) task.Settings {
	const context = 101
	settings := evalstest.Settings(t, ref, coders...)
	text := strings.Repeat(strings.Join(evalstest.Texts(t), "\n"), 100)
	settings.Data = []task.Source{{Path: evalstest.File(t, "text.txt", text)}}
	settings.Context, settings.Limit = context, stream.LeastTokensForSixteenBits/(context-1)
	return settings
}

func TestAutoKeepsFloatsForCodersThatAreAlmostTheRef(t *testing.T) {
	ref, nudged := modeltest.WideMixtral(t).Write(), modeltest.WideMixtral(t)
	nudged.EncodeMatrices("F16")
	settings := enoughForSixteenBits(t, ref, "quant:Q8_0", nudged.Write(), "prune:6", ref, "quant:Q4_0")
	far := tiles.HasShortTiles()
	rounded := []bool{far, false, far, false, far}
	exact := evalstest.All(t, settings)
	settings.Precision = task.Auto
	auto := evalstest.All(t, settings)
	for index, name := range settings.Coders {
		if slices.Equal(auto[index].Tokens, exact[index].Tokens) == rounded[index] {
			t.Errorf("%s is rounded: %v, want %v", name, !rounded[index], rounded[index])
		}
		if auto[index].Document.SixteenBits != rounded[index] {
			t.Errorf("%s does not say how it was computed", name)
		}
		got, want := auto[index].Document.KLD.MeanKLD, exact[index].Document.KLD.MeanKLD
		if math.Abs(got-want) > max(0.02*want, 2e-5) {
			t.Errorf("%s has a mean KLD of %v, and %v in float32", name, got, want)
		}
		alone := settings
		alone.Coders, alone.Threads = []string{name}, 3
		if !slices.Equal(evalstest.KLD(t, alone).Tokens, auto[index].Tokens) {
			t.Errorf("%s has other scores alone", name)
		}
	}
}

func TestSixteenBitsGiveTheSameScoresHoweverARunIsCut(t *testing.T) {
	settings := enoughForSixteenBits(t, modeltest.WideMixtral(t).Write(), "quant:Q8_0")
	settings.Precision = task.Auto
	whole := evalstest.KLD(t, settings)

	settings.Threads, settings.Memory = 7, 150<<20
	evalstest.Identical(t, "in little memory", evalstest.KLD(t, settings), whole)

	settings.Limit--
	fewer := evalstest.KLD(t, settings)
	settings.Precision = task.Exact
	if !slices.Equal(fewer.Tokens, evalstest.KLD(t, settings).Tokens) {
		t.Error("too few tokens were rounded")
	}
}

func TestARunInBothPrecisionsResumesAndCachesItsRef(t *testing.T) {
	ref := modeltest.WideMixtral(t).Write()
	settings := enoughForSixteenBits(t, ref, ref, "quant:Q8_0")
	settings.Precision = task.Auto
	want, _ := attempt(t, evals.KLD, settings, "", nil)

	// With 16 bits, the second of these stages is in the pass of the coder that has them.
	dir, seen := t.TempDir(), 0
	attempt(t, evals.KLD, settings, dir, func(stage string) bool {
		if strings.HasPrefix(stage, "layer 3/") {
			seen++
		}
		return seen == 2
	})
	got, _ := attempt(t, evals.KLD, settings, dir, nil)
	evalstest.SameLines(t, "the resumed run", flatten(t, got), flatten(t, want))

	settings.RefCache = &stream.RefCache{Dir: t.TempDir(), Layers: true}
	attempt(t, evals.KLD, settings, "", nil)
	got, told := attempt(t, evals.KLD, settings, t.TempDir(), nil)
	evalstest.Contains(t, told, "are read from")
	evalstest.SameLines(t, "the cached run", flatten(t, got), flatten(t, want))
}
