package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// verbose runs the calling test again as `go test -v` would, in a process where it needs the named thing, and
// returns what that prints. In that process it does not return.
func verbose(t *testing.T, thing string) string {
	const variable = "MOEVAL_TEST_NEEDS"
	switch os.Getenv(variable) {
	case "program":
		Program(t, "no-such-program")
	case "file":
		Shared(t, "no-such-file")
	case "broken":
		Need(t, "a file", errors.New("damaged"), os.ErrNotExist)
	}
	if os.Getenv(variable) != "" {
		t.Fatal("the test went on")
	}
	child := exec.Command(os.Args[0], "-test.v", "-test.run", "^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+thing)
	output, _ := child.Output() // which tells how it went
	return string(output)
}

func TestOnlyAbsenceSkips(t *testing.T) {
	for thing, want := range map[string]string{
		"program": "needs no-such-program", "file": "needs ../shared/no-such-file", "broken": "a file: damaged",
	} {
		output := verbose(t, thing)
		if !strings.Contains(output, want) || strings.Contains(output, "--- SKIP") == (thing == "broken") {
			t.Errorf("%s: got %s", thing, output)
		}
	}
}

func TestCIRefusesSkipsThatItDoesNotExpect(t *testing.T) {
	unlisted, bash := verbose(t, "program"), Program(t, "bash")
	Program(t, "awk")
	const passed = "--- PASS: TestOne (0.00s)\n"
	skip := func(name, reason string) string {
		return fmt.Sprintf("=== RUN   %s\n    a_test.go:1: %s\n--- SKIP: %[1]s (0.00s)\n", name, reason)
	}
	landlock, download := skip("TestA", "needs Landlock: no"), skip("TestB", "needs a download of a model")
	for _, c := range []struct{ input, offline, refused string }{
		{passed + landlock, "", ""},
		{passed + download, "1", ""},
		{passed + download, "", "TestB"},
		{passed + landlock + skip("TestA", "it broke"), "", "TestA"},
		{passed + skip("TestC", "needs a llama.cpp that knows mixtral"), "", "TestC"},
		{passed + unlisted, "", t.Name()},
		{passed + "ok  \tplots\t0.1s [no tests to run]\n", "", "all of plots"},
		{"ok  \tplots\t0.1s\n", "", "everything"},
	} {
		check := exec.Command(bash, filepath.Join(Root(t), ".ci", "skips"))
		check.Stdin = strings.NewReader(c.input)
		check.Env = append(os.Environ(), "HF_HUB_OFFLINE="+c.offline)
		output, err := check.Output()
		_, named, _ := strings.Cut(string(output), "does not allow it:")
		if (err != nil) != (c.refused != "") || !strings.Contains(named, c.refused) {
			t.Errorf("for %q: %v, and %s", c.input, err, output)
		}
	}
}
