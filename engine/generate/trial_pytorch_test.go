package generate_test

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/kernels"
)

// recorded is one model's profiles in a file from tools/paging_expected.py.
type recorded map[string]struct {
	figures
	Spread figures // PyTorch's standard deviation under float32's noise; recorded for the real model only
}

type figures struct {
	KLD, Mass, Escaped float64
	LogProbability     float64 `json:"log_probability"`
}

func readRecorded(t *testing.T, name string) (models map[string]recorded) {
	evalstest.Must(t, json.Unmarshal(evalstest.Read(t, "testdata/trial_"+name), &models))
	return models
}

// check allows a profile with a codec a share of its KLD: a value on the border of two codes can round either way,
// and then later layers' values move too. Profiles that only skip pages must agree closely. Four times
// the recorded spread is added.
func (r recorded) check(t *testing.T, path string, texts []string, rounding float64) {
	if len(r) == 0 {
		t.Fatalf("nothing is recorded for %s", path)
	}
	models, profiles := open(t, path), slices.Sorted(maps.Keys(r))
	task := crossingOf(t, models, texts)
	task.MaxTokens = 1
	for index, got := range run(t, models, ample, task, profiles...)[1:] {
		want, logProbability, mass := r[profiles[index]], 0.0, 1.0
		for _, score := range got.Scores {
			logProbability += score.LogProbability / float64(len(got.Scores))
		}
		if got.Counts.Watched > 0 {
			mass = got.Counts.Mass / float64(got.Counts.Watched)
		}
		share := rounding
		if strings.HasPrefix(profiles[index], "read=") {
			share = 1e-4
		}
		kld, escaped := meanKLD(got), float64(got.Size.EscapedKeys+got.Size.EscapedValues)
		near := func(a, b, limit, spread float64) bool { return math.Abs(a-b) <= limit+4*spread }
		if !near(kld, want.KLD, share*want.KLD, want.Spread.KLD) ||
			!near(escaped, want.Escaped, 0, want.Spread.Escaped) ||
			!near(logProbability, want.LogProbability, share*math.Sqrt(want.KLD), want.Spread.LogProbability) ||
			!near(mass, want.Mass, share/10, want.Spread.Mass) {
			t.Errorf("%s, %s: got {%v %v %v %v}, want %+v", path, profiles[index], kld, mass, escaped,
				logProbability, want)
		}
	}
}

func TestProfilesEqualPyTorch(t *testing.T) {
	expected := readRecorded(t, "oracle.json")
	for _, family := range []string{"llama", "qwen3", "gpt_oss", "qwen3_next"} {
		expected[family].check(t, modeltest.Oracle(t, family, "ref"), evalstest.Texts(t), 0.01)
	}
	// A GGUF file of this family orders the keys' channels differently, which must not change their groups.
	kernels.Each(func(kernels.Tier) {
		expected["llama"].check(t, modeltest.Oracle(t, "llama", "ref.gguf"), evalstest.Texts(t), 0.01)
	})
}
