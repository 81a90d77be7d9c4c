package plots

import (
	"os"
	"slices"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results/resultstest"
)

func TestTheCardsCaveatsNameNoPlace(t *testing.T) {
	t.Chdir(t.TempDir())
	evalstest.Must(t, os.MkdirAll("secret/runs/broken", 0o777))
	folder := resultstest.Folder(t, resultstest.Input(small))
	folder.Document.Model = "http://secret:8000/v1#small"
	folder.Run.Settings["calibration"] = []string{"/home/secret user/train.txt"}
	var want []string
	for _, c := range [][2]string{
		{"/home/secret user/train.txt: 2 rows are left out", "train.txt: 2 rows are left out"},
		{"left out: secret/runs/broken has no result.json", "left out: broken has no result.json"},
		{`the profile "secret/gone.json" is old`, `the profile "gone.json" is old`},
		{"http://secret:8000/v1#small: it has no /tokenize", "small: it has no /tokenize"},
		{"2 requests failed (the first: secret (500)); they are in no score",
			"2 requests failed; they are in no score"},
		{"dial tcp 10.1.2.3:8000: lookup secret failed", "dial tcp its address: lookup its address failed"},
		{"org/name and prune:16 differ in 1/2 of 3.5 %", "org/name and prune:16 differ in 1/2 of 3.5 %"},
	} {
		folder.Document.Caveats, want = append(folder.Document.Caveats, c[0]), append(want, c[1])
	}
	page, card := reports(t, folder.Page())
	if got := card.caveats(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	page.says(t, folder.Document.Caveats...)
}
