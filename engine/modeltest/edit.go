package modeltest

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

// Folder loads an oracle pair's ref.
func Folder(t testing.TB, architecture string) *Model {
	t.Helper()
	return LoadFolder(t, Oracle(t, architecture, "ref"))
}

// GGUF loads the same model as Folder from its GGUF file.
func GGUF(t testing.TB, architecture string) *Model {
	t.Helper()
	return LoadGGUF(t, Oracle(t, architecture, "ref.gguf"))
}

// Write writes the model in one piece: as GGUF if it has metadata, and else as a folder.
func (m *Model) Write() string {
	m.t.Helper()
	if len(m.Metadata) > 0 {
		return m.WriteGGUF()
	}
	return m.WriteFolder(1)
}

// DeleteUnder removes the tensors whose names start with a prefix.
func (m *Model) DeleteUnder(prefix string) {
	m.Tensors = slices.DeleteFunc(m.Tensors, func(tensor *Tensor) bool {
		return strings.HasPrefix(tensor.Name, prefix)
	})
}

// EncodeMatrices stores every tensor but norms, biases and routers in another type, as llama-quantize would.
func (m *Model) EncodeMatrices(typeName string) {
	m.t.Helper()
	for _, tensor := range m.Tensors {
		if len(tensor.Shape) > 1 && !strings.Contains(tensor.Name, "ffn_gate_inp") {
			m.Encode(tensor.Name, typeName)
		}
	}
}

// Pick rebuilds a tensor from the given entries of its first dimension, without decoding them.
func (m *Model) Pick(name string, entries []int) {
	m.t.Helper()
	tensor := m.Tensor(name)
	size := len(tensor.Data) / tensor.Shape[0]
	var data []byte
	for _, entry := range entries {
		data = append(data, tensor.Data[entry*size:][:size]...)
	}
	tensor.Data, tensor.Shape[0] = data, len(entries)
}

// EditJSON changes one of a folder's other files.
func (m *Model) EditJSON(name string, edit func(object map[string]any)) {
	m.t.Helper()
	var object map[string]any
	m.check(json.Unmarshal(m.Files[name], &object))
	edit(object)
	m.Files[name] = m.json(object)
}
