package evals_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/engine/saving"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
)

type preparer func(context.Context, task.Settings) (*evals.Comparison, error)

func flatten(t *testing.T, folders []results.Folder) (lines []string) {
	t.Helper()
	for _, content := range folders {
		text, err := json.Marshal(content.Document)
		evalstest.Must(t, err)
		lines = append(lines, evalstest.Timeless(t, text)...)
		for _, token := range content.Tokens {
			lines = append(lines, fmt.Sprint(token))
		}
	}
	return lines
}

// attempt runs until a stage of which stop is true, and returns what the store told.
func attempt(
	t *testing.T, prepare preparer, settings task.Settings, dir string, stop func(stage string) bool,
) (folders []results.Folder, told string) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	store := &saving.Store{Share: 1, Tell: func(text string) { told += text + "\n" }}
	if dir != "" {
		store.Open(dir)
	}
	settings.Progress = func(_ float64, stage string) {
		if stop != nil && stop(stage) {
			cancel()
		}
	}
	comparison, err := prepare(ctx, settings)
	evalstest.Must(t, err)
	defer func() { evalstest.Must(t, comparison.Close()) }()
	folders, err = comparison.Run(ctx, task.Storage{Store: store})
	if err != nil && !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	return folders, told
}

func attributed(ctx context.Context, s task.Settings) (*evals.Comparison, error) {
	return evals.Layers(ctx, s, nil, true)
}

func bothProbes(ctx context.Context, s task.Settings) (*evals.Comparison, error) {
	return evals.Suite(ctx, s, evals.CodeOptions{})
}

// Each attempt does one layer, so every boundary is resumed from. The probe's searches need what every layer kept.
func TestEveryArchitectureResumesAfterEveryLayer(t *testing.T) {
	for _, pair := range evalstest.SweptPairs(t) {
		for name, prepare := range map[string]preparer{"probes": bothProbes, "layers": attributed} {
			t.Run(filepath.Base(pair)+" "+name, func(t *testing.T) {
				t.Parallel()
				settings := evalstest.PairSettings(t, pair)
				settings.Limit, settings.Context = 2, 16
				if name == "probes" {
					settings.Data, settings.Limit = []task.Source{{Path: "sample"}}, 1
				}
				want, _ := attempt(t, prepare, settings, "", nil)
				dir, depth := t.TempDir(), want[0].Document.LayersEvaluated
				for done := 0; ; done++ {
					settings.Threads = 1 + done%3
					first := ""
					got, told := attempt(t, prepare, settings, dir, func(stage string) bool {
						if first == "" {
							first = stage
						}
						return done < depth && stage != first
					})
					if done > 0 {
						evalstest.Contains(t, told, fmt.Sprintf("resumes after layer %d ", done))
					}
					if got != nil {
						evalstest.SameLines(t, "the resumed run", flatten(t, got), flatten(t, want))
						return
					}
				}
			})
		}
	}
}

func inWaves(t *testing.T) task.Settings {
	settings := evalstest.Settings(t, "demo", "quant:Q4_0", "prune:4")
	var texts []map[string]string
	for number := range 90 {
		texts = append(texts,
			map[string]string{"text": strings.Repeat(fmt.Sprintf("The ferry %d leaves at %d. ", number, 7*number), 20)})
	}
	settings.Data, settings.Context, settings.Calibration.Limit = evalstest.Rows(t, texts...), 256, 2
	return settings
}

func TestResumingAcrossWavesAndBudgets(t *testing.T) {
	settings := inWaves(t)
	want, _ := attempt(t, evals.KLD, settings, "", nil)
	stopAt := func(prefix string) func(string) bool {
		return func(stage string) bool { return strings.HasPrefix(stage, "wave 2/") && strings.Contains(stage, prefix) }
	}
	dir := t.TempDir()
	if got, _ := attempt(t, evals.KLD, settings, dir, stopAt("layer 2/")); got != nil {
		t.Fatal("there was only one wave")
	}
	got, told := attempt(t, evals.KLD, settings, dir, nil)
	evalstest.SameLines(t, "the same budget", flatten(t, got), flatten(t, want))
	evalstest.Contains(t, told, "the calibration resumes with", "the comparison resumes after layer 1 ")

	dir = t.TempDir()
	attempt(t, evals.KLD, settings, dir, stopAt("layer 2/"))
	waves, _ := filepath.Glob(filepath.Join(dir, "*-wave"))
	text := evalstest.Read(t, waves[0])
	text[len(text)/2] ^= 1
	evalstest.Must(t, os.WriteFile(waves[0], text, 0o600))
	got, told = attempt(t, evals.KLD, settings, dir, nil)
	evalstest.SameLines(t, "a damaged file", flatten(t, got), flatten(t, want))
	evalstest.Contains(t, told, "its checksum is wrong", "the comparison resumes with")

	got, told = attempt(t, evals.KLD, settings, filepath.Join(dir, "no such folder"), nil)
	evalstest.SameLines(t, "nowhere to save", flatten(t, got), flatten(t, want))
	evalstest.Contains(t, told, "progress cannot be saved")
}

func withoutLayers(lines []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		return strings.Contains(line, "layers") || strings.HasPrefix(line, ".caveats.") // which tell of their absence
	})
}

func TestTheRefsCache(t *testing.T) {
	for name, prepare := range map[string]preparer{"kld": evals.KLD, "probes": bothProbes} {
		t.Run(name, func(t *testing.T) {
			settings := evalstest.Settings(t, "demo", "quant:Q4_0")
			settings.Data, settings.Limit = []task.Source{{Path: "sample"}}, 3
			want, _ := attempt(t, prepare, settings, "", nil)
			cache := &stream.RefCache{Dir: filepath.Join(t.TempDir(), "cache")}
			cached := func(coder string, wantsRead bool) []results.Folder {
				t.Helper()
				own := settings
				own.Coders, own.RefCache = []string{coder}, cache
				got, told := attempt(t, prepare, own, t.TempDir(), nil)
				if strings.Contains(told, "are read from") != wantsRead {
					t.Fatalf("it told %q", told)
				}
				return got
			}
			cached("quant:Q8_0", false)
			got := cached("quant:Q4_0", true)
			evalstest.SameLines(t, "final states", withoutLayers(flatten(t, got)), withoutLayers(flatten(t, want)))
			evalstest.Warned(t, got[0], "layers are not compared")
			if len(got[0].Document.Blocks()[0].Layers) != 0 {
				t.Error("it has layers")
			}

			cache.Layers = true
			cached("quant:Q8_0", false)
			cache.Layers = false
			evalstest.SameLines(t, "with layers", flatten(t, cached("quant:Q4_0", true)), flatten(t, want))

			settings.Precision = task.Auto // auto has the same ref
			cached("quant:Q4_0", true)
			settings.Precision = task.Fast
			cached("quant:Q4_0", false)
			settings.Ref = modeltest.Oracle(t, "mixtral", "ref")
			cached(settings.Ref, false)
		})
	}
}

func TestARunThatFilledTheCacheResumesWithItsLayers(t *testing.T) {
	settings := evalstest.Settings(t, "demo", "quant:Q4_0")
	settings.Data, settings.Limit = []task.Source{{Path: "sample"}}, 3
	want, _ := attempt(t, evals.KLD, settings, "", nil)
	settings.RefCache = &stream.RefCache{Dir: t.TempDir()}
	dir := t.TempDir()
	attempt(t, evals.KLD, settings, dir, func(string) bool { return true })
	attempt(t, evals.KLD, settings, t.TempDir(), nil)
	got, _ := attempt(t, evals.KLD, settings, dir, nil)
	evalstest.SameLines(t, "the resumed run", flatten(t, got), flatten(t, want))
}
