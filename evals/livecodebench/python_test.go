package livecodebench

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/moeval/moeval/evals/task"
)

func TestASolutionIsNotFailedForWantOfNumPy(t *testing.T) {
	set := prepare(t, load(t, Options{Paths: write(t, row(fields{"question_id": "a"}))}), Execution{})
	set.judge.python.NumPy, set.judge.python.Packages = false, nil
	verdict, err := set.Grade(t.Context(), 0, task.Reply{Text: fenced("import numpy as np")})
	if !errors.Is(err, errNoNumPy) {
		t.Errorf("got %+v and %v", verdict, err)
	}
	expect(t, set, "a", "import nosuchthing", "runtime error")
}

func TestAnOldPythonIsTakenOnlyByName(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs /bin/sh, for the stand-in")
	}
	dir := t.TempDir()
	script := "#!/bin/sh\necho '{\"executable\": \"old\", \"version\": [3, 9, 6]}'\n"
	if err := os.WriteFile(filepath.Join(dir, "python3"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	_, err := findPython(t.Context(), "")
	if err == nil || !strings.Contains(err.Error(), "Python 3.11 or later (python3: it is version 3.9.6)") {
		t.Errorf("got %v", err)
	}
	_, err = findPython(t.Context(), "python3")
	if err != nil {
		t.Error(err)
	}
}
