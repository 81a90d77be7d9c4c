package folder

import (
	"testing"

	"github.com/moeval/moeval/results"
)

func TestDataThatWasReadWholeMatchesWhatTheLimitTookOfIt(t *testing.T) {
	run := func(data, ids string) results.Run {
		sources := []results.DataFingerprint{{Source: "a.txt", Fingerprint: data}}
		return results.Run{Fingerprints: results.Fingerprints{Data: sources, TokenIDs: ids}}
	}
	for _, c := range []struct{ data, ids, want string }{
		{"whole", "1", ""}, {"whole", "2", "its data"}, {"ids-a", "1", ""}, {"ids-b", "1", "its data"},
	} {
		if got := difference(run(c.data, c.ids), run("ids-a", "1")); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
