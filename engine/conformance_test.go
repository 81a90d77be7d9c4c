package engine_test

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/kernels"
	"github.com/moeval/moeval/results"
)

type properties map[string]func(t *testing.T, pair string)

// blockProperties must hold for every kind of block, and streamProperties for every kind of state between layers.
var (
	blockProperties = properties{
		"matches PyTorch":      matchesPyTorch,
		"ignores threads":      ignoresThreads,
		"ignores its batch":    ignoresBatch,
		"decodes from a state": decodesFromSavedState,
		"fits its rehearsal":   fitsItsRehearsal,
	}
	streamProperties = properties{
		"is 0 against itself":  isZeroAgainstItself,
		"ignores waves":        ignoresWaves,
		"ignores other coders": ignoresOtherCoders,
	}
)

// blockPairs lists the pairs that between them have every kind of block.
func blockPairs(t *testing.T) []string {
	pairs := evalstest.SweptPairs(t)
	for _, name := range []string{"gemma4_text_moe", "lfm2_moe", "llama4_text", "minimax_m3_vl_text", "phi3"} {
		pairs = append(pairs, filepath.Join(modeltest.Oracles(t), name))
	}
	return pairs
}

func (all properties) check(t *testing.T, pairs []string) {
	for _, pair := range pairs {
		for name, property := range all {
			t.Run(filepath.Base(pair)+"/"+name, func(t *testing.T) { property(t, pair) })
		}
	}
}

func TestConformance(t *testing.T) {
	blockProperties.check(t, blockPairs(t))
	streamProperties.check(t, evalstest.SweptPairs(t))
}

// The other pairs only arrange those blocks differently, which their figures and their decoding show.
func TestOtherPairsConform(t *testing.T) {
	checked := blockPairs(t)
	others := slices.DeleteFunc(evalstest.Pairs(t, modeltest.Oracles(t)), func(pair string) bool {
		return slices.Contains(checked, pair)
	})
	properties{"matches PyTorch": matchesPyTorch, "decodes from a state": decodesFromSavedState}.check(t, others)
}

func matchesPyTorch(t *testing.T, pair string) {
	// Slower tiers take only a few pairs, which between them use every kernel.
	best := kernels.Active()
	everyTier := slices.Contains([]string{"llama", "gpt_oss", "qwen4_exp_text", "kimi_k31"}, filepath.Base(pair))
	kernels.Each(func(tier kernels.Tier) {
		if tier == best || everyTier {
			t.Run(tier.String(), func(t *testing.T) { evalstest.CheckPair(t, pair) })
		}
	})
}

// bothPaths compares two coders under fast: the pair's goes through the float tiles, and the rounded one
// through the integer tiles.
func bothPaths(t *testing.T, pair string) task.Settings {
	settings := evalstest.PairSettings(t, pair)
	settings.Coders = append(settings.Coders, "quant:Q4_0")
	settings.Precision = task.Fast
	return settings
}

func allIdentical(t *testing.T, what string, got, want []results.Folder) {
	t.Helper()
	for index := range want {
		evalstest.Identical(t, what+", "+want[index].Document.Model, got[index], want[index])
	}
}

func isZeroAgainstItself(t *testing.T, pair string) {
	settings := evalstest.PairSettings(t, pair)
	settings.Coders = []string{settings.Ref}
	for threads, precision := range map[int]string{1: task.Exact, 3: task.Fast} {
		settings.Threads, settings.Precision = threads, precision
		evalstest.Zero(t, evalstest.KLD(t, settings))
	}
}

func ignoresThreads(t *testing.T, pair string) {
	settings := bothPaths(t, pair)
	settings.Threads = 1
	want := evalstest.All(t, settings)
	for _, threads := range []int{2, 7} {
		settings.Threads = threads
		allIdentical(t, fmt.Sprint(settings.Threads, " threads"), evalstest.All(t, settings), want)
	}
}

func ignoresWaves(t *testing.T, pair string) {
	settings, texts := bothPaths(t, pair), evalstest.Texts(t)
	settings.Coders = settings.Coders[1:] // the ref goes through the float tiles too
	// Rows of unequal length, so that the waves differ in size and in the parity of their first sequence.
	var rows []string
	for index := range 21 {
		rows = append(rows, string([]rune(texts[index%3])[index:]))
	}
	settings.Data = evalstest.Rows(t, rows...)
	count := func() (folders []results.Folder, waves int) {
		waves = 1
		before := 0.0
		settings.Progress = func(done float64, stage string) {
			if !(done >= before && done <= 1) {
				t.Errorf("progress went from %v to %v", before, done)
			}
			before = done
			if strings.HasPrefix(stage, fmt.Sprintf("wave %d/", waves+1)) {
				waves++
			}
		}
		folders = evalstest.All(t, settings)
		return folders, waves
	}
	want, few := count()

	settings.Memory = 1
	_, err := evalstest.Try(t, settings, "")
	tooSmall, ok := errors.AsType[*budget.Error](err)
	if !ok {
		t.Fatalf("one byte of memory gave %v", err)
	}
	settings.Memory = tooSmall.Needed + 1<<20
	got, many := count()
	if few != 1 || many < 3 {
		t.Errorf("the runs took %d and %d waves", few, many)
	}
	allIdentical(t, fmt.Sprint(many, " waves"), got, want)
}

func ignoresBatch(t *testing.T, pair string) {
	settings, texts := bothPaths(t, pair), evalstest.Texts(t)
	settings.Data = evalstest.Rows(t, texts...)
	together := evalstest.All(t, settings)
	var alone [2][]results.Token
	var sums [2][][2]float64 // [coder][layer]: the cosines, summed over tokens
	for number, text := range texts {
		settings.Data = evalstest.Rows(t, text)
		for coder, folder := range evalstest.All(t, settings) {
			for _, token := range folder.Tokens {
				token.Sequence = int32(number)
				alone[coder] = append(alone[coder], token)
			}
			block := folder.Document.KLD
			if sums[coder] == nil {
				sums[coder] = make([][2]float64, len(block.Layers))
			}
			for index, layer := range block.Layers {
				sums[coder][index][0] += layer.StateCos * float64(block.TotalTokens)
				sums[coder][index][1] += *cmp.Or(layer.MoECos, new(1.0)) * float64(block.TotalTokens)
			}
		}
	}
	for coder, folder := range together {
		if !slices.Equal(alone[coder], folder.Tokens) {
			t.Errorf("%s: sequences score differently alone and together", folder.Document.Model)
		}
		block := folder.Document.KLD
		for index, layer := range block.Layers {
			for kind, cosine := range []float64{layer.StateCos, *cmp.Or(layer.MoECos, new(1.0))} {
				// Results hold means, so taking them apart again costs the last bits.
				if gap := sums[coder][index][kind]/float64(block.TotalTokens) - cosine; max(gap, -gap) > 1e-15 {
					t.Errorf("%s: layer %d's cosine differs by %v", folder.Document.Model, index, gap)
				}
			}
		}
	}
}

func ignoresOtherCoders(t *testing.T, pair string) {
	settings := bothPaths(t, pair)
	coders := settings.Coders
	settings.Coders = slices.Concat(coders, []string{settings.Ref})
	together := evalstest.All(t, settings)
	evalstest.Zero(t, together[2])
	for index, coder := range coders {
		settings.Coders = []string{coder}
		evalstest.Identical(t, coder, evalstest.KLD(t, settings), together[index])
	}
}
