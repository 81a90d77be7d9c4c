package compare_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/experts"
)

func TestDocumentsBeyondTheLimits(t *testing.T) {
	testenv.Bound(t)
	cells := func(count int) string { return `"cells": [` + strings.Repeat("{}, ", count-1) + "{}]}" }
	path := filepath.Join(t.TempDir(), "document.json")
	for want, text := range map[string]string{
		"more than 8 arrays": strings.Repeat("[", 9000) + strings.Repeat("]", 9000),
		"limit is 10000":     `{"model": "a", ` + cells(10_001),
		"inherit more than": `{"model": "a", "e2e": {"arguments": ["` + strings.Repeat("a", 9000) + `"]}, ` +
			cells(9000),
	} {
		evalstest.Must(t, os.WriteFile(path, []byte(text), 0o600))
		if _, err := compare.Read(compare.Listings{}, path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.300v, want %q", err, want)
		}
	}
}

func TestHugeFilesAreNotRead(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "run.json")
	evalstest.Must(t, os.WriteFile(path, nil, 0o600))
	evalstest.Must(t, os.Truncate(path, files.DocumentLimit+1))
	_, asFile := compare.Read(compare.Listings{}, path)
	_, asFolder := compare.Read(compare.Listings{}, dir)
	_, asRun := results.Read(dir)
	_, asProfile := experts.ReadProfile(path)
	for _, err := range []error{asFile, asFolder, asRun, asProfile} {
		if err == nil || !strings.Contains(err.Error(), "256 MiB") {
			t.Errorf("got %v", err)
		}
	}
}

func TestRunThatHoldsItself(t *testing.T) {
	dir := t.TempDir()
	record := `{"format_version": 1, "moeval_version": "1", "coders": [{"folder": "a"}]}`
	evalstest.Must(t, os.WriteFile(filepath.Join(dir, "run.json"), []byte(record), 0o600))
	testenv.Symlink(t, dir, filepath.Join(dir, "a"))
	if _, err := compare.Read(compare.Listings{}, dir); err == nil || !strings.Contains(err.Error(), "link back") {
		t.Errorf("got %v", err)
	}
}
