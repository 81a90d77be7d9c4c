//go:build real

package formats

import (
	"os"
	"strings"
	"testing"

	"github.com/moeval/moeval/internal/testenv"
)

type oracleTensor struct {
	kind    uint32
	weights int
	offset  uint64
}

// readOracle parses just enough GGUF for ggml-types.gguf, whose metadata are all strings.
func readOracle(t *testing.T) (tensors map[string]oracleTensor, data []byte) {
	file, err := os.ReadFile(testenv.Shared(t, "oracle/ggml-types.gguf"))
	if err != nil {
		t.Fatal(err)
	}
	at := 8
	take := func(size int) []byte {
		at += size
		return file[at-size : at]
	}
	text := func() string { return string(take(int(load64(take(8))))) }
	count, keys := load64(take(8)), load64(take(8))
	for range keys {
		key := text()
		if load32(take(4)) != 8 {
			t.Fatalf("%s is not a string", key)
		}
		text()
	}
	tensors = map[string]oracleTensor{}
	for range count {
		name, weights := text(), 1
		for range load32(take(4)) {
			weights *= int(load64(take(8)))
		}
		tensors[name] = oracleTensor{load32(take(4)), weights, load64(take(8))}
	}
	return tensors, file[(at+31)&^31:]
}

func TestRealOracle(t *testing.T) {
	tensors, data := readOracle(t)
	stored := func(t *testing.T, name string, f *Format) []byte {
		tensor, ok := tensors[name]
		if !ok || tensor.kind != f.GGMLType {
			t.Fatalf("the oracle has no tensor %s of type %d", name, f.GGMLType)
		}
		return data[tensor.offset:][:f.Bytes(tensor.weights)]
	}
	for name := range tensors {
		if name != "input" && named(strings.TrimSuffix(name, ".decoded")) == nil {
			t.Errorf("no format reads %s", name)
		}
	}
	eachCase(t, inOracle, func(t *testing.T, f *Format) {
		blocks := stored(t, f.Name, f)
		sameFloats(t, "weights", decoded(f, blocks), floatsOf(stored(t, f.Name+".decoded", F32)))
		if roundsWeights(f) {
			sameBytes(t, f, encoded(f, floatsOf(stored(t, "input", F32))), blocks)
		}
	})
}
