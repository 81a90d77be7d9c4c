package trial_test

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/internal/kernels/cpu"
	"github.com/moeval/moeval/internal/testmodel"
	"github.com/moeval/moeval/internal/testrun"
)

// recorded is one model's profiles in a file from tools/paging_expected.py.
type recorded map[string]struct {
	KLD, Mass      float64
	LogProbability float64 `json:"log_probability"`
	Escaped        int64
}

func readRecorded(t *testing.T, name string) (models map[string]recorded) {
	testrun.Must(t, json.Unmarshal(testrun.Read(t, "testdata/"+name), &models))
	return models
}

// check allows a profile with a codec a share of its KLD: a value on the border of two codes can round either way,
// and then later layers' values move too. Profiles that only skip pages must agree closely.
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
		kld, escaped := meanKLD(got), got.Size.EscapedKeys+got.Size.EscapedValues
		if !(math.Abs(kld-want.KLD) <= share*want.KLD && math.Abs(logProbability-want.LogProbability) <= share*math.Sqrt(want.KLD) &&
			math.Abs(mass-want.Mass) <= share/10 && escaped == want.Escaped) {
			t.Errorf("%s, %s: got {%v %v %v %v}, want %+v", path, profiles[index], kld, mass, logProbability, escaped, want)
		}
	}
}

func TestProfilesEqualPyTorch(t *testing.T) {
	expected := readRecorded(t, "oracle.json")
	for _, family := range []string{"llama", "qwen3", "gpt_oss", "qwen3_next"} {
		expected[family].check(t, testmodel.Oracle(t, family, "ref"), testrun.Texts(t), 0.01)
	}
	// A GGUF file of this family orders the keys' channels differently, which must not change their groups.
	cpu.Each(func(cpu.Tier) {
		expected["llama"].check(t, testmodel.Oracle(t, "llama", "ref.gguf"), testrun.Texts(t), 0.01)
	})
}
