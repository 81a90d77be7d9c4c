//go:build unix

package main

import (
	"strings"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
)

func TestAMixThatIsKilledWhileProbingResumes(t *testing.T) {
	mix := inMixing(t)
	put(t, "calib.txt", []byte(strings.Repeat("The ferry leaves at nine, and is back before the tide turns. ", 40)))
	into := func(dir string) []string { return mix("--size", "6bpw", "--out", dir, "--write", dir) }
	moeval(t, 0, into("whole")...)
	killWhen(t, "run", "probing-*", func() {}, into("run")...)
	evalstest.Contains(t, moeval(t, 0, into("run")...).stderr, "the probing resumes")
	for _, name := range strings.Fields("tiny-mix-6bpw.gguf sensitivities.json imatrix.gguf mix-6bpw/tokens.parquet") {
		if readText(t, "run", name) != readText(t, "whole", name) {
			t.Errorf("%s differs", name)
		}
	}
}
