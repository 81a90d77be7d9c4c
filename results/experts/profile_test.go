package experts_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results/experts"
	"github.com/moeval/moeval/results/resultstest"
)

// The sample is a released file. Never rewrite it.
const sample = "testdata/profile-version1.json"

func TestVersion1StaysReadable(t *testing.T) {
	text := evalstest.Read(t, sample)
	evalstest.Must(t, resultstest.Validate(t, experts.ProfileSchema, false, text))
	for _, path := range []string{sample,
		evalstest.File(t, "saved.json", "\uFEFF"+strings.ReplaceAll(string(text), "\n", "\r\n"))} {
		p, err := experts.ReadProfile(path)
		evalstest.Must(t, err)
		last := p.Layers[3]
		if p.Tokens != 22 || p.Domains[0].Name != "prose" || last.TopK != 3 ||
			last.SaliencySums[0] != 10.366667760972863 ||
			!slices.Equal(last.Counts, []int64{8, 12, 5, 10, 0, 17, 10, 4}) ||
			!slices.Equal(last.Tiers, []int{3, 2, 3, 2, 3, 1, 3, 3}) {
			t.Errorf("%s reads as %+v", path, p)
		}
	}
}

func TestDamagedProfilesAreRefused(t *testing.T) {
	for phrase, change := range map[string][2]string{
		"update moeval":   {`"format_version": 1`, `"format_version": 2`},
		"is no profile":   {experts.ProfileKind, "expert_routing"},
		"for each expert": {`"counts": [12, `, `"counts": [`},
		"below 0":         {`"counts": [12, `, `"counts": [-1, `},
		"not 1, 2 or 3":   {`"tiers": [1, `, `"tiers": [4, `},
		"out of order":    {`"layer": 1,`, `"layer": 0,`},
	} {
		_, err := experts.ReadProfile(evalstest.File(t, "profile.json",
			strings.Replace(string(evalstest.Read(t, sample)), change[0], change[1], 1)))
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("%v: got %v, want %q", change, err, phrase)
		}
	}
}
