//go:build real

package container

import (
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/internal/testenv"
)

func TestRealOraclesOpen(t *testing.T) {
	oracle := testenv.Shared(t, "oracle")
	for _, pattern := range []string{"ref", "coder", "ref.gguf"} {
		paths := must(filepath.Glob(filepath.Join(oracle, "*", pattern)))
		if len(paths) == 0 {
			t.Errorf("no oracle has %s", pattern)
		}
		for _, path := range paths {
			load := modeltest.LoadFolder
			if strings.HasSuffix(path, ".gguf") {
				load = modeltest.LoadGGUF
			}
			wantModel(t, openPath(t, path), load(t, path))
		}
	}
}

func TestRealEveryTypeOpens(t *testing.T) {
	set := openPath(t, testenv.Shared(t, "oracle/ggml-types.gguf"))
	types := 0
	for name, tensor := range set.Tensors {
		if decoded := set.Tensors[name+".decoded"]; decoded != nil {
			types++
			if tensor.Type != name || tensor.Format == nil || !slices.Equal(tensor.Shape, decoded.Shape) {
				t.Errorf("%+v", tensor)
			}
		}
	}
	if types != 27 {
		t.Errorf("%d types, want 27", types)
	}
}

func TestRealSplitAndMergedByLlamaCpp(t *testing.T) {
	program := testenv.Program(t, "llama-gguf-split")
	run := func(arguments ...string) {
		if output, err := exec.Command(program, arguments...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	source := modeltest.Oracle(t, "qwen3_moe", "ref.gguf")
	model, single, folder := modeltest.LoadGGUF(t, source), openPath(t, source), t.TempDir()
	run("--split-max-tensors", "20", source, filepath.Join(folder, "plain"))
	run("--split-max-tensors", "20", "--no-tensor-first-split", source, filepath.Join(folder, "bare"))
	run("--merge", model.WriteSplitGGUF(3, true)[0], filepath.Join(folder, "merged.gguf"))
	paths := must(filepath.Glob(filepath.Join(folder, "*.gguf")))
	if len(paths) != 3+4+1 {
		t.Fatalf("unexpected files %v", paths)
	}
	for _, path := range paths {
		set := openPath(t, path)
		wantModel(t, set, model)
		if !reflect.DeepEqual(set.Metadata, single.Metadata) || must(set.Fingerprint()) != must(single.Fingerprint()) {
			t.Errorf("%s differs from the single file", path)
		}
	}
}
