// Package testenv finds what tests need outside the repository, skips them when it is missing, and bounds their cost.
package testenv

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Root returns the module's folder.
func Root(t testing.TB) string {
	t.Helper()
	folder, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for {
		if _, err := os.Stat(filepath.Join(folder, "go.mod")); err == nil {
			return folder
		}
		parent := filepath.Dir(folder)
		if parent == folder {
			t.Fatal("no go.mod above the working folder")
		}
		folder = parent
	}
}

// Shared returns the path of a file in the folder "shared" beside the checkout.
func Shared(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Root(t), "..", "shared", filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		t.Skipf("needs ../shared/%s", name)
	}
	return path
}

// Python returns the path of a python3 that has the given packages. One that is installed but broken is no reason
// to skip, so they are only looked for.
func Python(t testing.TB, packages ...string) string {
	t.Helper()
	const lookFor = "import importlib.util, sys; print(*[p for p in sys.argv[1:] if not importlib.util.find_spec(p)])"
	python := Program(t, "python3")
	output, err := exec.Command(python, append([]string{"-c", lookFor}, packages...)...).Output()
	if err != nil {
		t.Fatalf("%s: %v", python, err)
	}
	if missing := bytes.TrimSpace(output); len(missing) > 0 {
		t.Skipf("needs Python with %s", missing)
	}
	return python
}

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skipf("needs %s on PATH", name)
	}
	return path
}
