package imatrix

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/kernels/formats"
)

// The GGUF form has two tensors for each entry, and these keys.
const (
	sumsEnding   = ".in_sum2"
	countsEnding = ".counts"

	keyType        = "general.type"
	keyDatasets    = "imatrix.datasets"
	keyChunks      = "imatrix.chunk_count"
	keyChunkTokens = "imatrix.chunk_size"
)

func readGGUF(path string) (*Imatrix, error) {
	set, err := container.OpenGGUF(os.DirFS(filepath.Dir(path)), "", filepath.Base(path))
	if err != nil {
		return nil, err
	}
	defer func() { _ = set.Close() }() // it was only read
	if kind, _ := set.Metadata[keyType].(string); kind != "imatrix" {
		return nil, errors.New("is a GGUF file, but no imatrix: name the file that llama-imatrix wrote")
	}
	chunks, _ := set.Metadata[keyChunks].(int64)
	chunkTokens, _ := set.Metadata[keyChunkTokens].(int64)
	m := &Imatrix{Entries: map[string]Entry{}, Chunks: int(chunks), ChunkTokens: int(chunkTokens)}
	m.Datasets, _ = set.Metadata[keyDatasets].([]string)
	for _, own := range slices.Sorted(maps.Keys(set.Tensors)) {
		name, paired := strings.CutSuffix(own, sumsEnding)
		if !paired {
			name, paired = strings.CutSuffix(own, countsEnding)
		}
		if _, done := m.Entries[name]; done || !paired {
			continue
		}
		m.Entries[name], err = readEntry(name, set.Tensors[name+sumsEnding], set.Tensors[name+countsEnding])
		if err != nil {
			return nil, err
		}
	}
	return m, nil
}

func readEntry(name string, sums, counts *container.Tensor) (entry Entry, err error) {
	if sums == nil || counts == nil {
		return entry, damaged("%q lacks its sums or its counts", name)
	}
	if entry.Means, err = readFloats(sums); err != nil {
		return entry, err
	}
	if entry.Counts, err = readFloats(counts); err != nil {
		return entry, err
	}
	if len(entry.Means)%len(entry.Counts) != 0 {
		return entry, damaged("%q has %d sums for %d counts", name, len(entry.Means), len(entry.Counts))
	}
	if slices.ContainsFunc(entry.Counts, isImpossible) {
		return entry, damaged("%q has a count that is negative or not finite", name)
	}
	entry.Divide()
	return entry, nil
}

// Divide turns the sums that stand in the place of Means into those.
func (e Entry) Divide() {
	columns := len(e.Means) / len(e.Counts)
	for index := range e.Means {
		if count := e.Counts[index/columns]; count > 0 {
			e.Means[index] /= count
		} else {
			e.Means[index] = 1
		}
	}
}

func readFloats(tensor *container.Tensor) ([]float32, error) {
	if tensor.Format != formats.F32 || tensor.Bytes == 0 {
		return nil, damaged("%q is empty, or not F32", tensor.Name)
	}
	data := make([]byte, tensor.Bytes)
	if err := tensor.ReadLines(data, 0, 0); err != nil {
		return nil, err
	}
	values := make([]float32, len(data)/formats.F32.BlockBytes)
	formats.F32.Decode(values, data)
	return values, nil
}
