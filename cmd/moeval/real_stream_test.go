//go:build real

package main

import (
	"os"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
)

func TestRealStreamingGivesTheLocalResult(t *testing.T) {
	download(t, smolLM2)
	arguments := []string{"kld", "--ref", smolLM2, "--coder", "quant:Q4_0", "--ctx", "64", "--limit", "3"}
	local, empty := runJSON(t, arguments...), t.TempDir()
	t.Setenv("HF_HUB_CACHE", empty)
	streamed := runJSON(t, append(arguments, "--stream", "--memory", "1G")...)
	evalstest.SameLines(t, "the streamed run", evalstest.Timeless(t, []byte(streamed)),
		evalstest.Timeless(t, []byte(local)))
	if entries, _ := os.ReadDir(empty); len(entries) > 0 {
		t.Errorf("it stored %v", entries)
	}
}
