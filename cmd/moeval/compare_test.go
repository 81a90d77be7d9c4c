package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/resultstest"
)

func TestSeveralCodersLeaveTheirComparison(t *testing.T) {
	isolate(t)
	arguments := onDemo("kld", "quant:Q2_0", "--coder", "quant:Q8_0", "--ctx", "24", "--limit", "8", "--out", "both")
	evalstest.Contains(t, moeval(t, 0, arguments...).stdout, "every difference between neighbours is real")
	text := evalstest.Read(t, "both/result.json")
	resultstest.CheckSchema(t, schemaNamed(t, "comparison"), text)
	own := decode[compare.Comparison](t, string(text)).Groups[0]

	coder, err := results.Read("both/quant-Q2_0")
	evalstest.Must(t, err)
	if _, err := results.Read("both"); err == nil || !strings.Contains(err.Error(), "holds 2 coders") {
		t.Errorf("got %v", err)
	}
	printed := moeval(t, 0, "compare", "both/quant-Q2_0/result.json", "both", "--json", "--out", "again")
	evalstest.Contains(t, printed.stderr, "counts once")
	again := decode[compare.Comparison](t, printed.stdout).Groups[0]
	if printed.stdout != string(evalstest.Read(t, "again/result.json")) || *again.Pairs[0].CI != *own.Pairs[0].CI ||
		again.Entries[0].Name != "quant:Q8_0" ||
		*again.Entries[1].MeanKLD != coder.Document.KLD.MeanKLD {
		t.Errorf("from the files %+v, but from memory %+v", again.Pairs, own.Pairs)
	}

	// An earlier comparison stands for its inputs, and a folder that lost its tokens is still ranked.
	evalstest.Must(t, os.CopyFS("copy", os.DirFS("both/quant-Q8_0")))
	evalstest.Must(t, os.Remove("copy/tokens.parquet"))
	printed = moeval(t, 3, "compare", "again", "copy", "--out", "more", "--fail-if", "mean_kld>1e-9")
	evalstest.Contains(t, printed.stdout, "of 3 runs", "1 run could not be tested")

	for phrase, wrong := range map[string][]string{
		"holds one of the inputs":      {"both/quant-Q8_0", "--out", "both", "--force"},
		"nearest numbers are mean_kld": {"both", "--fail-if", "mean_kdl>1"},
		"is null":                      {"more", "--fail-if", "beaten_by>0"},
		"ranking, paired-kld":          {"both", "--table", "x"},
		"--format is one of":           {"both", "--format", "xml"}, "not both": {"both", "--json", "--format", "csv"},
	} {
		evalstest.Contains(t, moeval(t, 2, append([]string{"compare"}, wrong...)...).stderr, phrase)
	}
	evalstest.Contains(t, moeval(t, 1, "compare", "both", "--out", "again").stderr, "finished run")
	evalstest.Contains(t, moeval(t, 1, "compare", "absent").stderr, "absent does not exist")
	if exists("runs") {
		t.Error("a refused comparison left a folder")
	}

	// A resumed run whose tables cannot be written loses nothing else.
	evalstest.Must(t, os.Remove("both/quant-Q8_0/result.json"))
	evalstest.Contains(t, moeval(t, 1, "compare", "both").stderr, "has not finished")
	evalstest.Must(t, os.RemoveAll("both/tables"))
	evalstest.Must(t, os.WriteFile("both/tables", nil, 0o600))
	printed = moeval(t, 0, append(arguments, "--json")...)
	evalstest.Contains(t, printed.stderr, "unfinished", "warning: the results are saved in both")
	if len(decode[[]results.Document](t, printed.stdout)) != 2 {
		t.Error(printed.stdout)
	}

	// --force removes what is ours alone.
	evalstest.Must(t, os.WriteFile("again/tables/mine.csv", nil, 0o600))
	moeval(t, 0, "compare", evalstest.File(t, "grades.json",
		`{"task": "t", "score": 100, "samples": [{"id": "a", "score": 1}]}`), "--out", "again", "--force")
	left, _ := filepath.Glob("again/*/*")
	if got := strings.Join(left, " "); got != "again/plots/grades.png again/plots/grades.svg "+
		"again/tables/grades.csv again/tables/grades.md again/tables/mine.csv" {
		t.Errorf("found %s", got)
	}
}
