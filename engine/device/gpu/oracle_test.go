//go:build gpu

package gpu

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
)

// oraclePairs are the families that MOEVAL_GPU_ORACLES lists, with commas between them, or "all".
func oraclePairs(t *testing.T) []string {
	names := os.Getenv("MOEVAL_GPU_ORACLES")
	if names == "" {
		names = "qwen3_moe"
	}
	pairs := slices.DeleteFunc(evalstest.Pairs(t, modeltest.Oracles(t)), func(pair string) bool {
		return names != "all" && !slices.Contains(strings.Split(names, ","), filepath.Base(pair))
	})
	if names != "all" && len(pairs) != len(strings.Split(names, ",")) {
		t.Fatalf("not all of %s are oracles", names)
	}
	return pairs
}

func TestOraclesMatchPyTorch(t *testing.T) {
	for _, pair := range oraclePairs(t) {
		t.Run(filepath.Base(pair), func(t *testing.T) {
			b, settings := backendFor(t, Tuning{}), evalstest.PairSettings(t, pair)
			settings.Backend = b
			expected := evalstest.Read(t, filepath.Join(pair, "expected.json"))
			evalstest.Matches(t, evalstest.KLD(t, settings).Document.KLD, expected, evalstest.Tiny)
			if b.Traffic().Bytes == (Traffic{}).Bytes {
				t.Error("the card was not used")
			}
			t.Logf("%v fell back; %v bytes crossed", b.FellBack(), b.Traffic().Bytes)
		})
	}
}

func TestTheBudgetChangesNoFigure(t *testing.T) {
	for _, pair := range oraclePairs(t) {
		b, settings, texts := backendFor(t, cramped), evalstest.PairSettings(t, pair), evalstest.Texts(t)
		settings.Backend, settings.Data = b, evalstest.Rows(t, slices.Concat(texts, texts, texts)...)
		want := evalstest.KLD(t, settings)

		b.memory = 1
		_, err := evalstest.Try(t, settings, "")
		wantError(t, err, "needs --gpu-memory")
		_, figure, _ := strings.Cut(err.Error(), "--gpu-memory ")
		_, err = fmt.Sscanf(figure, "%dM", &b.memory)
		evalstest.Must(t, err)
		b.memory <<= 20
		severalWaves := false
		settings.Progress = func(_ float64, stage string) {
			severalWaves = severalWaves || strings.HasPrefix(stage, "wave")
		}
		evalstest.Identical(t, filepath.Base(pair), evalstest.KLD(t, settings), want)
		if !severalWaves {
			t.Errorf("%s went through in one wave", filepath.Base(pair))
		}
	}
}
