package modeltest

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const indexName = "model.safetensors.index.json"

type headerEntry struct {
	Type    string `json:"dtype"`
	Shape   []int  `json:"shape"`
	Offsets [2]int `json:"data_offsets"`
}

// LoadFolder reads a Hugging Face folder, sharded or not. The tensors are sorted by name.
func LoadFolder(t testing.TB, folder string) *Model {
	t.Helper()
	m := New(t)
	entries, err := os.ReadDir(folder)
	m.check(err)
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() || name == indexName {
			continue
		}
		data := m.read(filepath.Join(folder, name))
		switch {
		case name == "config.json":
			m.check(json.Unmarshal(data, &m.Config))
		case strings.HasSuffix(name, ".safetensors"):
			m.addSafetensors(data)
		default:
			m.Files[name] = data
		}
	}
	slices.SortFunc(m.Tensors, func(a, b *Tensor) int { return cmp.Compare(a.Name, b.Name) })
	return m
}

func (m *Model) addSafetensors(file []byte) {
	m.t.Helper()
	start := 8 + binary.LittleEndian.Uint64(file)
	var header map[string]json.RawMessage
	m.check(json.Unmarshal(file[8:start], &header))
	delete(header, "__metadata__")
	for name, raw := range header {
		var entry headerEntry
		m.check(json.Unmarshal(raw, &entry))
		data := slices.Clone(file[start:][entry.Offsets[0]:entry.Offsets[1]])
		m.Tensors = append(m.Tensors, &Tensor{name, entry.Shape, entry.Type, data})
	}
}

// WriteFolder writes the model to a new temporary folder, and returns its path. One shard is
// model.safetensors; several are model-00001-of-0000N.safetensors and so on, with an index.
func (m *Model) WriteFolder(shards int) string {
	m.t.Helper()
	folder := m.t.TempDir()
	weightMap, totalSize := map[string]string{}, 0
	for i, tensors := range m.divide(shards) {
		name := "model.safetensors"
		if shards > 1 {
			name = fmt.Sprintf("model-%05d-of-%05d.safetensors", i+1, shards)
		}
		m.write(folder, name, m.safetensors(tensors))
		for _, tensor := range tensors {
			weightMap[tensor.Name] = name
			totalSize += len(tensor.Data)
		}
	}
	if shards > 1 {
		m.write(folder, indexName, m.json(map[string]any{
			"metadata": map[string]int{"total_size": totalSize}, "weight_map": weightMap,
		}))
	}
	if m.Config != nil {
		m.write(folder, "config.json", m.json(m.Config))
	}
	for name, data := range m.Files {
		m.write(folder, name, data)
	}
	return folder
}

// Rewrite stores one tensor's bytes again in a folder of one shard. No size may have changed since it was written.
func (m *Model) Rewrite(folder, name string) {
	m.t.Helper()
	tensor, fromEnd := m.Tensor(name), 0
	for _, later := range m.Tensors[slices.Index(m.Tensors, tensor):] {
		fromEnd += len(later.Data)
	}
	file, err := os.OpenFile(filepath.Join(folder, "model.safetensors"), os.O_WRONLY, 0)
	m.check(err)
	_, sought := file.Seek(-int64(fromEnd), io.SeekEnd)
	_, written := file.Write(tensor.Data)
	m.check(errors.Join(sought, written, file.Close()))
}

// safetensors encodes one file. The header is built as text so that a doubled name stays doubled.
func (m *Model) safetensors(tensors []*Tensor) []byte {
	m.t.Helper()
	header := fmt.Appendf(nil, `{"__metadata__":{"format":%q}`, cmp.Or(m.Framework, "pt"))
	var data []byte
	for _, tensor := range tensors {
		offsets := [2]int{len(data), len(data) + len(tensor.Data)}
		// A scalar's shape is [], never null.
		entry := headerEntry{tensor.Type, append([]int{}, tensor.Shape...), offsets}
		header = fmt.Appendf(header, ",%s:%s", m.json(tensor.Name), m.json(entry))
		data = append(data, tensor.Data...)
	}
	header = append(header, '}')
	for len(header)%8 != 0 {
		header = append(header, ' ')
	}
	return slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header, data)
}

func (m *Model) json(value any) []byte {
	m.t.Helper()
	data, err := json.Marshal(value)
	m.check(err)
	return data
}
