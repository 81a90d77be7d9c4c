package imatrix

import (
	"bufio"
	"encoding/binary"
	"io"
	"strings"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/kernels/formats"
)

// WriteGGUF saves it as llama-imatrix does. Read gives back the same Means, since the product of a quotient and its
// divisor rounds to a dividend that is at least as close as the first one was.
func (m *Imatrix) WriteGGUF(w io.Writer) error {
	entries := []container.Entry{{Key: keyType}, {Key: keyDatasets}, {Key: keyChunks}, {Key: keyChunkTokens}}
	entries[0].SetText("imatrix")
	entries[1].SetTexts(m.Datasets)
	entries[2].SetUint32(uint32(m.Chunks))
	entries[3].SetUint32(uint32(m.ChunkTokens))
	var tensors []*container.Tensor
	add := func(name string, rows, values int) {
		tensors = append(tensors, &container.Tensor{
			Name: name, Shape: []int{rows, values / rows}, Type: formats.F32.Name, Format: formats.F32,
			Bytes: int64(formats.F32.Bytes(values)),
		})
	}
	for _, name := range m.names() {
		counts := len(m.Entries[name].counts())
		add(name+sumsEnding, counts, len(m.Entries[name].Means))
		add(name+countsEnding, counts, counts)
	}

	out := bufio.NewWriter(w) // which keeps its first error for Flush
	_, _ = out.Write(container.GGUFHeader(entries, tensors, container.DefaultAlignment))
	write := func(values []float32) {
		data := make([]byte, container.Padded(int64(formats.F32.Bytes(len(values))), container.DefaultAlignment))
		formats.F32.Encode(data, values)
		_, _ = out.Write(data)
	}
	for _, name := range m.names() {
		entry := m.Entries[name]
		counts, sums := entry.counts(), make([]float32, len(entry.Means))
		for index, mean := range entry.Means {
			sums[index] = mean * counts[index/(len(sums)/len(counts))]
		}
		write(sums)
		write(counts)
	}
	return out.Flush()
}

// counts gives an entry from the legacy form a single count of 1.
func (e Entry) counts() []float32 {
	if e.Counts == nil {
		return []float32{1}
	}
	return e.Counts
}

// WriteLegacy saves it in the form that ik_llama.cpp reads.
func (m *Imatrix) WriteLegacy(w io.Writer) error {
	out := bufio.NewWriter(w)
	put := func(value any) { _ = binary.Write(out, binary.LittleEndian, value) } // Flush has any error
	putText := func(text string) {
		put(int32(len(text)))
		put([]byte(text))
	}
	put(int32(len(m.Entries)))
	for _, name := range m.names() {
		const calls = 1 // so that the values are the means
		putText(name)
		put([]int32{calls, int32(len(m.Entries[name].Means))})
		put(m.Entries[name].Means)
	}
	put(int32(max(m.Chunks, 1)))
	putText(strings.Join(m.Datasets, ", "))
	return out.Flush()
}
