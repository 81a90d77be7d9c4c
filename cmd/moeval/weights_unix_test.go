//go:build unix

package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
)

// twin is a model in the folder "model", and a second version of its weights that differs in one row.
type twin struct {
	t        *testing.T
	versions [2][]byte
}

const twinFile = "model/model.safetensors"

// newTwin moves the test to an empty folder.
func newTwin(t *testing.T) *twin {
	// The fingerprint takes every other 32 KiB of an embedding of 2 MiB, and so misses this row.
	const name, rows, rowBytes, unsampledRow = "model.embed_tokens.weight", 1 << 14, 128, 300
	model, repeated := modeltest.Folder(t, "mixtral"), make([]int, rows)
	for row := range repeated {
		repeated[row] = row % 512
	}
	model.Pick(name, repeated)
	model.Pick("lm_head.weight", repeated)
	model.Config["vocab_size"] = rows
	isolate(t)
	evalstest.Must(t, os.CopyFS("model", os.DirFS(model.Write())))
	clear(model.Tensor(name).Data[unsampledRow*rowBytes:][:rowBytes])
	changed := filepath.Join(model.Write(), "model.safetensors")
	return &twin{t, [2][]byte{evalstest.Read(t, twinFile), evalstest.Read(t, changed)}}
}

// become writes over the file in place, and keeps its size and its time.
func (m *twin) become(version int) {
	before, err := os.Stat(twinFile)
	evalstest.Must(m.t, err)
	file, err := os.OpenFile(twinFile, os.O_WRONLY, 0)
	evalstest.Must(m.t, err)
	_, err = file.Write(m.versions[version])
	evalstest.Must(m.t, err)
	evalstest.Must(m.t, file.Close())
	evalstest.Must(m.t, os.Chtimes(twinFile, before.ModTime(), before.ModTime()))
}

func onTwin(more ...string) []string {
	return overriding([]string{"kld", "--ref", "model", "--coder", "quant:Q4_0", "--limit", "2", "--ctx", "16"},
		more...)
}

func TestOneChangedRowSplitsAComparison(t *testing.T) {
	model := newTwin(t)
	var samples []string
	for index, out := range []string{"first", "changed", "restored"} {
		model.become(index % 2)
		precision := []string{"auto", "auto", "exact"}[index]
		moeval(t, 0, onTwin("--out", out, "--precision", precision)...)
		samples = append(samples, decode[results.Run](t, readText(t, out, "run.json")).Fingerprints.Ref)
	}
	if len(slices.Compact(samples)) != 1 {
		t.Fatal("the samples show the change, so nothing is tested")
	}
	groups := func(dirs ...string) int {
		text := moeval(t, 0, slices.Concat([]string{"compare", "--json"}, dirs)...).stdout
		return len(decode[compare.Comparison](t, text).Groups)
	}
	if split, joined := groups("first", "changed"), groups("first", "restored"); split != 2 || joined != 1 {
		t.Errorf("the two models make %d groups, and the same one %d", split, joined)
	}
}

func TestOneChangedRowStopsAMerge(t *testing.T) {
	model := newTwin(t)
	roles := map[string][]string{
		"the ref's weights":   onTwin(),
		"the coder's weights": {"kld", "--ref", "original", "--coder", "model", "--limit", "2", "--ctx", "16"},
	}
	evalstest.Must(t, os.CopyFS("original", os.DirFS("model")))
	for whose, arguments := range roles {
		shard := func(version int, part, out string) {
			model.become(version)
			moeval(t, 0, slices.Concat(arguments, []string{"--shard", part, "--out", out, "--force"})...)
		}
		shard(0, "0/2", "first")
		shard(1, "1/2", "changed")
		shard(0, "1/2", "restored")
		evalstest.Contains(t, moeval(t, statusError, "merge", "first", "changed").stderr, whose)
		if told := moeval(t, 0, "merge", "first", "restored").stderr; strings.Contains(told, "weights") {
			t.Error(told)
		}
	}
}

func TestOneChangedRowMissesTheRefsCache(t *testing.T) {
	model := newTwin(t)
	for step, want := range []struct {
		version int
		hit     bool
	}{{0, false}, {0, true}, {1, false}, {0, true}, {1, true}} {
		model.become(want.version)
		told := moeval(t, 0, onTwin("--ref-cache", "cache")...).stderr
		if strings.Contains(told, "are read from cache") != want.hit {
			t.Errorf("step %d told %q", step, told)
		}
	}
	// A gate on the layers has the ref computed, since the cache has only its final states.
	moeval(t, 0, onTwin("--ref-cache", "cache", "--fail-if", "checkpoint_layers.*.state_cos<0")...)
}

func TestOneChangedRowTellsAProfileFromItsModel(t *testing.T) {
	model := newTwin(t)
	moeval(t, 0, "experts", "--ref", "model", "--limit", "2", "--ctx", "16", "--out", "experts")
	for _, version := range []int{0, 1, 0} {
		model.become(version)
		told := moeval(t, 0, onTwin("--profile", "experts")...).stderr
		if strings.Contains(told, "made from other files") != (version == 1) {
			t.Errorf("version %d: %s", version, told)
		}
	}
}

func TestOneChangedRowStopsAResumption(t *testing.T) {
	model := newTwin(t)
	arguments := onTwin("--out", "run", "--limit", "24", "--ctx", "64")
	killWhen(t, "run", "comparison-*", func() {}, arguments...)
	model.become(1)
	evalstest.Contains(t, moeval(t, statusError, arguments...).stderr, "the ref's weights")
	model.become(0)
	evalstest.Contains(t, moeval(t, 0, arguments...).stderr, "the comparison resumes")
}

func TestAModelThatIsWrittenToDuringARunGivesNoResult(t *testing.T) {
	model := newTwin(t)
	t.Setenv(saveVariable, "100")
	child := startMoeval(t, onTwin("--out", "run", "--limit", "24", "--ctx", "64")...)
	await(t, "a layer", func() bool { return hasProgress("run", "comparison-*") })
	evalstest.Must(t, child.Process.Signal(syscall.SIGSTOP))
	model.become(1)
	evalstest.Must(t, child.Process.Signal(syscall.SIGCONT))
	_ = child.Wait()
	if status := child.ProcessState.ExitCode(); status != statusError || exists("run/result.json") {
		t.Errorf("it ended with status %d", status)
	}
}
