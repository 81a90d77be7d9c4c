// Package modeltest lets a test load a tiny checkpoint into memory, change it, and write it out again:
//
//	model := modeltest.LoadFolder(t, modeltest.Oracle(t, "mixtral", "ref"))
//	model.Delete("model.norm.weight")
//	folder := model.WriteFolder(3)
//
// Its readers trust their input, and its writers check nothing, so that a test can write a faulty model.
// Any mistake in using it fails the test.
package modeltest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/kernels/formats"
)

// Tensor is one tensor with its stored bytes.
type Tensor struct {
	Name  string
	Shape []int // outermost first, in both containers
	// Type is a name such as "BF16", "Q4_K" or "I32". For GGUF it may also be a type id, such as "139".
	Type string
	Data []byte
}

// Model is a checkpoint in memory. Its fields may be changed freely.
type Model struct {
	// Tensors are in the order in which they are written.
	Tensors []*Tensor
	// Config is config.json as encoding/json decodes it, and is not written if nil. Folders only.
	Config map[string]any
	// Files are the other files, such as tokenizer.json, by name. Folders only.
	Files map[string][]byte
	// Framework is the format that safetensors headers name, if not "pt".
	Framework string
	// Metadata is for GGUF only. A value's Go type is its type in the file: uint32, float32, string,
	// []int32, []string and so on.
	Metadata map[string]any

	t testing.TB
}

// New returns a model that holds nothing.
func New(t testing.TB) *Model {
	return &Model{Files: map[string][]byte{}, Metadata: map[string]any{}, t: t}
}

// Has reports whether the model has a tensor of that name.
func (m *Model) Has(name string) bool {
	return slices.ContainsFunc(m.Tensors, func(tensor *Tensor) bool { return tensor.Name == name })
}

// Tensor returns the named tensor, which must exist.
func (m *Model) Tensor(name string) *Tensor {
	m.t.Helper()
	for _, tensor := range m.Tensors {
		if tensor.Name == name {
			return tensor
		}
	}
	m.t.Fatalf("modeltest: no tensor %q", name)
	return nil
}

// Names lists the tensors in order. The model may be changed while ranging over the result.
func (m *Model) Names() []string {
	names := make([]string, len(m.Tensors))
	for i, tensor := range m.Tensors {
		names[i] = tensor.Name
	}
	return names
}

// Rename renames a tensor.
func (m *Model) Rename(from, to string) {
	m.t.Helper()
	m.Tensor(from).Name = to
}

// Delete removes tensors, which must exist.
func (m *Model) Delete(names ...string) {
	m.t.Helper()
	for _, name := range names {
		doomed := m.Tensor(name)
		m.Tensors = slices.DeleteFunc(m.Tensors, func(tensor *Tensor) bool { return tensor == doomed })
	}
}

// Add appends an F32 tensor. Nil values are zeros.
func (m *Model) Add(name string, shape []int, values []float32) *Tensor {
	m.t.Helper()
	tensor := &Tensor{Name: name, Shape: slices.Clone(shape), Type: "F32"}
	if values == nil {
		values = make([]float32, tensor.weights())
	}
	m.store(tensor, values)
	m.Tensors = append(m.Tensors, tensor)
	return tensor
}

// Values returns a decoded copy of a tensor, row after row.
func (m *Model) Values(name string) []float32 {
	m.t.Helper()
	tensor := m.Tensor(name)
	values := make([]float32, tensor.weights())
	m.format(tensor).Decode(values, tensor.Data)
	return values
}

// SetValues replaces a tensor's values, rounded to its type. To resize a tensor, set its Shape first.
func (m *Model) SetValues(name string, values []float32) {
	m.t.Helper()
	m.store(m.Tensor(name), values)
}

// Encode stores a tensor's values in another type, such as "F32" or "Q8_0".
func (m *Model) Encode(name, typeName string) {
	m.t.Helper()
	values := m.Values(name)
	m.Tensor(name).Type = typeName
	m.SetValues(name, values)
}

func (m *Model) store(tensor *Tensor, values []float32) {
	m.t.Helper()
	format := m.format(tensor)
	if len(values) != tensor.weights() || len(values)%format.BlockWeights != 0 || !format.CanEncode() {
		m.t.Fatalf("modeltest: cannot store %d values in tensor %q, %s of shape %v",
			len(values), tensor.Name, tensor.Type, tensor.Shape)
	}
	tensor.Data = make([]byte, format.Bytes(len(values)))
	format.Encode(tensor.Data, values)
}

func (m *Model) format(tensor *Tensor) *formats.Format {
	m.t.Helper()
	format, ok := formats.ByName(tensor.Type)
	if !ok {
		m.t.Fatalf("modeltest: tensor %q is %s, which is no weight format", tensor.Name, tensor.Type)
	}
	return format
}

func (t *Tensor) weights() int {
	weights := 1
	for _, extent := range t.Shape {
		weights *= extent
	}
	return weights
}

// divide cuts the tensors, in order, into nearly equal runs.
func (m *Model) divide(shards int) [][]*Tensor {
	m.t.Helper()
	if shards < 1 {
		m.t.Fatalf("modeltest: cannot put tensors in %d shards", shards)
	}
	runs := make([][]*Tensor, shards)
	for i := range runs {
		runs[i] = m.Tensors[i*len(m.Tensors)/shards : (i+1)*len(m.Tensors)/shards]
	}
	return runs
}

func (m *Model) check(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatalf("modeltest: %v", err)
	}
}

func (m *Model) read(path string) []byte {
	m.t.Helper()
	data, err := os.ReadFile(path)
	m.check(err)
	return data
}

func (m *Model) write(folder, name string, data []byte) string {
	m.t.Helper()
	path := filepath.Join(folder, name)
	m.check(os.WriteFile(path, data, 0o644))
	return path
}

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
