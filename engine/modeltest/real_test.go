//go:build real

package modeltest

import (
	"crypto/sha256"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/internal/testenv"
)

// These print what a Python library finds in the files that they are given, a line for each tensor or key.
const (
	listSafetensors = `
import hashlib, pathlib, sys, safetensors
for path in sys.argv[1:]:
    for name, tensor in safetensors.deserialize(pathlib.Path(path).read_bytes()):
        print(name, tensor["dtype"], *tensor["shape"], hashlib.sha256(tensor["data"]).hexdigest())
`
	listGGUF = `
import hashlib, sys, gguf
for path in sys.argv[1:]:
    for tensor in gguf.GGUFReader(path).tensors:
        digest = hashlib.sha256(tensor.data.tobytes()).hexdigest()
        print(tensor.name, tensor.tensor_type.name, *tensor.shape[::-1], digest)
`
	listKeys = `
import sys, gguf
for key, field in gguf.GGUFReader(sys.argv[1]).fields.items():
    print(key, field.types, ascii(field.contents()))
`
)

func python(t *testing.T, library, script string, paths ...string) []string {
	t.Helper()
	program := testenv.Python(t, library)
	output, err := exec.Command(program, append([]string{"-c", script}, paths...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return slices.Sorted(strings.Lines(string(output)))
}

func (m *Model) listing() []string {
	var lines []string
	for _, tensor := range m.Tensors {
		shape := strings.Trim(fmt.Sprint(tensor.Shape), "[]")
		lines = append(lines, fmt.Sprintf("%s %s %s %x\n", tensor.Name, tensor.Type, shape, sha256.Sum256(tensor.Data)))
	}
	slices.Sort(lines)
	return lines
}

func TestRealPythonReadsSafetensors(t *testing.T) {
	model := LoadFolder(t, Oracle(t, "olmoe", "ref"))
	model.Encode("model.norm.weight", "F16")
	model.Add("extra", []int{3}, []float32{1, 2, 3})
	for _, shards := range []int{1, 3} {
		paths, err := filepath.Glob(filepath.Join(model.WriteFolder(shards), "*.safetensors"))
		model.check(err)
		if got := python(t, "safetensors", listSafetensors, paths...); !slices.Equal(got, model.listing()) {
			t.Errorf("in %d shards, Python finds %v", shards, got)
		}
	}
}

func TestRealPythonReadsGGUF(t *testing.T) {
	source := Oracle(t, "olmoe", "ref.gguf")
	model := LoadGGUF(t, source)
	if got := python(t, "gguf", listKeys, model.WriteGGUF()); !slices.Equal(got, python(t, "gguf", listKeys, source)) {
		t.Errorf("Python finds other metadata: %v", got)
	}
	model.Encode("blk.0.ffn_up_exps.weight", "Q4_0")
	model.Tensors = slices.Insert(model.Tensors, 0, &Tensor{"odd", []int{3}, "I8", []byte{1, 2, 3}})
	for _, paths := range [][]string{{model.WriteGGUF()}, model.WriteSplitGGUF(3, true)} {
		if got := python(t, "gguf", listGGUF, paths...); !slices.Equal(got, model.listing()) {
			t.Errorf("in %d shards, Python finds %v", len(paths), got)
		}
	}
}
