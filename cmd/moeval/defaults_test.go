package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
)

func TestAnUpgradeDiscardsNoProgress(t *testing.T) {
	sample, _ := filepath.Abs("testdata/version-1/unfinished")
	isolate(t)
	evalstest.Must(t, os.CopyFS("run", os.DirFS(sample)))
	// As if the run had been begun with --force, when exact was the default.
	record := strings.NewReplacer(`"--precision",`, `"--force",`).Replace(readText(t, "run", "run.json"))
	record = strings.Replace(record, `"exact",`, "", 1)
	evalstest.Must(t, os.WriteFile("run/run.json", []byte(record), 0o600))
	arguments := decode[struct{ Arguments []string }](t, record).Arguments
	evalstest.Contains(t, moeval(t, statusError, arguments...).stderr, "add --precision exact;")
	evalstest.Contains(t, moeval(t, 0, append(arguments, "--precision", "exact")...).stderr, "the comparison resumes")
}
