// Package testenv finds what tests need outside the repository, skips them when it is missing, and bounds their cost.
// Nothing else is a reason to skip, and .ci/skips lists the few things that CI may lack.
package testenv

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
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
	_, err := os.Stat(path)
	Need(t, "../shared/"+name, err, os.ErrNotExist)
	return path
}

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	Need(t, name, err, exec.ErrNotFound)
	return path
}

// offerToInstall matches what macOS and Windows print from the python3 that they have in place of Python.
var offerToInstall = regexp.MustCompile(`xcode-select|Microsoft Store`)

// Python returns the path of a python3, 3.11 or later, that has the given packages. They are looked for and not
// imported, since one that is broken is no reason to skip.
func Python(t testing.TB, packages ...string) string {
	t.Helper()
	python := Program(t, "python3")
	const lookFor = `import importlib.util, sys
old = ["a version from 3.11 on"] if sys.version_info < (3, 11) else []
print(*old, *[name for name in sys.argv[1:] if not importlib.util.find_spec(name)])`
	output, err := exec.Command(python, append([]string{"-c", lookFor}, packages...)...).Output()
	if failed, is := errors.AsType[*exec.ExitError](err); is && offerToInstall.Match(failed.Stderr) {
		t.Skipf("needs Python, and %s is only the system's offer to install it: %v", python, err)
	}
	Need(t, "Python", err)
	if missing := bytes.TrimSpace(output); len(missing) > 0 {
		t.Skipf("needs Python with %s", missing)
	}
	return python
}

// ToGGUF converts a Hugging Face folder with tools/to_gguf.py, and returns the file.
func ToGGUF(t testing.TB, folder string) string {
	t.Helper()
	python, script := Python(t, "gguf"), filepath.Join(Root(t), "tools", "to_gguf.py")
	gguf := filepath.Join(t.TempDir(), "model.gguf")
	if output, err := exec.CommandContext(t.Context(), python, script, folder, gguf).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return gguf
}

// Landlock skips the test unless the kernel has Landlock, and lets this process use it.
func Landlock(t testing.TB) {
	t.Helper()
	_, err := landlock.LandlockGetABIVersion()
	Need(t, "Landlock", err, syscall.ENOSYS, syscall.EOPNOTSUPP, syscall.EPERM)
}

// Symlink makes a symbolic link, for which Windows asks a privilege.
func Symlink(t testing.TB, target, name string) {
	t.Helper()
	const privilegeNotHeld = syscall.Errno(1314)
	Need(t, "symbolic links", os.Symlink(target, name), privilegeNotHeld)
}

// Need skips the test if err is one of those that mean that the named thing is absent. Any other error fails it.
func Need(t testing.TB, name string, err error, absent ...error) {
	t.Helper()
	for _, reason := range absent {
		if errors.Is(err, reason) {
			t.Skipf("needs %s: %v", name, err)
		}
	}
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
}
