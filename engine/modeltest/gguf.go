package modeltest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/moeval/moeval/kernels/formats"
)

const arrayType = 9

// valueTypes holds the Go type of each GGUF value type, by id.
var valueTypes = []reflect.Type{
	0: reflect.TypeFor[uint8](), 1: reflect.TypeFor[int8](), 2: reflect.TypeFor[uint16](),
	3: reflect.TypeFor[int16](), 4: reflect.TypeFor[uint32](), 5: reflect.TypeFor[int32](),
	6: reflect.TypeFor[float32](), 7: reflect.TypeFor[bool](), 8: reflect.TypeFor[string](),
	10: reflect.TypeFor[uint64](), 11: reflect.TypeFor[int64](), 12: reflect.TypeFor[float64](),
}

// plainTypes are the ggml types that are no weight format, with their bytes per element.
var plainTypes = map[uint32]struct {
	name  string
	bytes int
}{24: {"I8", 1}, 25: {"I16", 2}, 26: {"I32", 4}, 27: {"I64", 8}, 28: {"F64", 8}, 43: {"F8_E4M3", 1}}

// LoadGGUF reads a GGUF file that is not split.
func LoadGGUF(t testing.TB, path string) *Model {
	t.Helper()
	m := New(t)
	file := m.read(path)
	r := ggufReader{m, bytes.NewReader(file[8:])} // past the magic and version
	tensors, keys := next[uint64](r), next[uint64](r)
	for range keys {
		key := next[string](r)
		m.Metadata[key] = r.value()
	}
	offsets := make([]int, tensors)
	for i := range offsets {
		tensor := &Tensor{Name: next[string](r), Shape: make([]int, next[uint32](r))}
		for j := range slices.Backward(tensor.Shape) {
			tensor.Shape[j] = int(next[uint64](r))
		}
		id := next[uint32](r)
		if format, ok := formats.ByGGMLType(id); ok {
			tensor.Type, tensor.Data = format.Name, make([]byte, format.Bytes(tensor.weights()))
		} else if plain, ok := plainTypes[id]; ok {
			tensor.Type, tensor.Data = plain.name, make([]byte, plain.bytes*tensor.weights())
		} else {
			t.Fatalf("modeltest: tensor %q has the unknown type %d", tensor.Name, id)
		}
		offsets[i] = int(next[uint64](r))
		m.Tensors = append(m.Tensors, tensor)
	}
	start := len(file) - r.data.Len()
	start += padding(start, m.Metadata)
	for i, tensor := range m.Tensors {
		copy(tensor.Data, file[start+offsets[i]:][:len(tensor.Data)])
	}
	return m
}

type ggufReader struct {
	model *Model
	data  *bytes.Reader
}

func next[T any](r ggufReader) (value T) {
	r.fill(&value)
	return value
}

func (r ggufReader) fill(pointer any) {
	if text, ok := pointer.(*string); ok {
		raw := make([]byte, next[uint64](r))
		r.fill(raw)
		*text = string(raw)
		return
	}
	r.model.check(binary.Read(r.data, binary.LittleEndian, pointer))
}

func (r ggufReader) value() any {
	kind := next[uint32](r)
	if kind != arrayType {
		value := reflect.New(valueTypes[kind])
		r.fill(value.Interface())
		return value.Elem().Interface()
	}
	element, count := valueTypes[next[uint32](r)], int(next[uint64](r))
	values := reflect.MakeSlice(reflect.SliceOf(element), count, count)
	for i := range count {
		r.fill(values.Index(i).Addr().Interface())
	}
	return values.Interface()
}

// padding returns the bytes that bring a length to the file's alignment.
func padding(length int, metadata map[string]any) int {
	alignment := 32
	if given, ok := metadata["general.alignment"].(uint32); ok && given > 0 {
		alignment = int(given)
	}
	return (alignment - length%alignment) % alignment
}

// WriteGGUF writes the model as model.gguf in a new temporary folder, and returns the file's path.
func (m *Model) WriteGGUF() string {
	m.t.Helper()
	return m.write(m.t.TempDir(), "model.gguf", m.gguf(m.Metadata, m.Tensors))
}

// WriteSplitGGUF writes the model as llama-gguf-split does, in a new temporary folder, and returns the
// shards' paths. With emptyFirst, the first of the shards holds the metadata and no tensors.
func (m *Model) WriteSplitGGUF(shards int, emptyFirst bool) []string {
	m.t.Helper()
	var runs [][]*Tensor
	if emptyFirst {
		runs = append(runs, nil)
	}
	runs = append(runs, m.divide(shards-len(runs))...)
	folder := m.t.TempDir()
	var paths []string
	for i, tensors := range runs {
		metadata := map[string]any{}
		if i == 0 {
			maps.Copy(metadata, m.Metadata)
		}
		metadata["split.no"], metadata["split.count"] = uint16(i), uint16(shards)
		metadata["split.tensors.count"] = int32(len(m.Tensors))
		name := fmt.Sprintf("model-%05d-of-%05d.gguf", i+1, shards)
		paths = append(paths, m.write(folder, name, m.gguf(metadata, tensors)))
	}
	return paths
}

func (m *Model) gguf(metadata map[string]any, tensors []*Tensor) []byte {
	m.t.Helper()
	header := m.append([]byte("GGUF"), uint32(3), uint64(len(tensors)), uint64(len(metadata)))
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		header = m.appendValue(m.append(header, key), key, metadata[key])
	}
	var data []byte
	for _, tensor := range tensors {
		header = m.append(header, tensor.Name, uint32(len(tensor.Shape)))
		for _, extent := range slices.Backward(tensor.Shape) {
			header = m.append(header, uint64(extent))
		}
		header = m.append(header, m.typeID(tensor), uint64(len(data)))
		data = append(data, tensor.Data...)
		data = append(data, make([]byte, padding(len(data), metadata))...)
	}
	return slices.Concat(header, make([]byte, padding(len(header), metadata)), data)
}

func (m *Model) append(file []byte, fields ...any) []byte {
	for _, field := range fields {
		if text, ok := field.(string); ok {
			file = append(binary.LittleEndian.AppendUint64(file, uint64(len(text))), text...)
			continue
		}
		var err error
		file, err = binary.Append(file, binary.LittleEndian, field)
		m.check(err)
	}
	return file
}

func (m *Model) appendValue(file []byte, key string, value any) []byte {
	m.t.Helper()
	if value != nil {
		if id := slices.Index(valueTypes, reflect.TypeOf(value)); id >= 0 {
			return m.append(file, uint32(id), value)
		}
	}
	values := reflect.ValueOf(value)
	if values.Kind() != reflect.Slice || !slices.Contains(valueTypes, values.Type().Elem()) {
		m.t.Fatalf("modeltest: key %q is a %T; GGUF needs a sized type such as uint32", key, value)
	}
	element := slices.Index(valueTypes, values.Type().Elem())
	file = m.append(file, uint32(arrayType), uint32(element), uint64(values.Len()))
	for i := range values.Len() {
		file = m.append(file, values.Index(i).Interface())
	}
	return file
}

func (m *Model) typeID(tensor *Tensor) uint32 {
	if format, ok := formats.ByName(tensor.Type); ok {
		return format.GGMLType
	}
	for id, plain := range plainTypes {
		if plain.name == tensor.Type {
			return id
		}
	}
	id, err := strconv.ParseUint(tensor.Type, 10, 32)
	if err != nil {
		m.t.Fatalf("modeltest: tensor %q is %s, which GGUF cannot hold", tensor.Name, tensor.Type)
	}
	return uint32(id)
}
