//go:build unix

package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results"
)

// piped returns a pipe that holds content, and its name under process substitution.
func piped(t *testing.T, content string) (*os.File, string) {
	reader, writer, err := os.Pipe()
	evalstest.Must(t, err)
	t.Cleanup(func() { _ = reader.Close() })
	_, err = writer.WriteString(content)
	evalstest.Must(t, err)
	evalstest.Must(t, writer.Close())
	return reader, fmt.Sprint("/dev/fd/", reader.Fd())
}

func TestPredictionsFromAPipe(t *testing.T) {
	isolate(t)
	defer func(original *os.File) { os.Stdin = original }(os.Stdin)
	const predictions = `{"pred": "yes", "answers": ["yes"]}` + "\n" + `{"pred": "no", "answers": ["yes"]}`
	os.Stdin, _ = piped(t, predictions)
	_, substituted := piped(t, predictions)
	for _, path := range []string{"-", substituted} {
		out := moeval(t, statusDone, "grade", "longbench", "--task", "hotpotqa", "--responses", path, "--json")
		if grades := decode[results.Grades](t, out.stdout); grades.Score != 50 {
			t.Errorf("%s scores %v", path, grades.Score)
		}
	}
}

func TestAPipeNamedTwice(t *testing.T) {
	isolate(t)
	defer func(original *os.File) { os.Stdin = original }(os.Stdin)
	var input string
	os.Stdin, input = piped(t, "Some text.")
	_, other := piped(t, "Other text.")
	for line, want := range map[string]string{
		"kld --data a=- --data b=-":                     "standard input",
		"kld --data - --calibration " + input:           "standard input",
		"kld --data " + other + " --data code=" + other: "the same pipe",
		"grade aime2025 --responses - --data -":         "standard input",
		"kv --text - --calibration -":                   "standard input",
		"prune --rubric - --data -":                     "standard input",
	} {
		if out := moeval(t, statusUsage, strings.Fields(line)...); !strings.Contains(out.stderr, "both name "+want) {
			t.Errorf("%s: %s", line, out.stderr)
		}
	}
	moeval(t, statusDone, "kld", "--ref", "demo", "--coder", "quant:Q4_0", "--data", "a=-", "--data", "b="+other)
}
