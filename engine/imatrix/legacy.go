package imatrix

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"github.com/moeval/moeval/kernels/formats"
)

// The legacy form is little-endian int32 and float32: the number of entries; for each, its name after its length, a
// number of calls, and after their number its mean squares times those calls. Later files then have the number of
// chunks, and the text's name after its length.

const (
	wordBytes    = 4
	maxNameBytes = 1 << 10
)

var errNoImatrix = errors.New("is in neither of llama.cpp's forms, GGUF and .dat: " +
	"name the file that llama-imatrix wrote")

// legacyReader keeps its first error, and gives zeros from then on.
type legacyReader struct {
	source io.Reader
	left   int64 // bytes
	err    error
}

func (r *legacyReader) bytes(count int64) []byte {
	if r.err == nil && (count < 0 || count > r.left) {
		r.err = damaged("it ends before its entries do")
	}
	if r.err != nil {
		return nil
	}
	data := make([]byte, count)
	_, r.err = io.ReadFull(r.source, data)
	r.left -= count
	return data
}

func (r *legacyReader) number() int64 {
	word := r.bytes(wordBytes)
	if r.err != nil {
		return 0
	}
	return int64(int32(binary.LittleEndian.Uint32(word)))
}

func readLegacy(file io.Reader, size int64) (*Imatrix, error) {
	r := &legacyReader{source: bufio.NewReader(file), left: size}
	m := &Imatrix{Entries: map[string]Entry{}}
	entries := r.number()
	if r.err != nil || entries < 0 {
		return nil, errNoImatrix
	}
	for index := range entries {
		length := r.number()
		if index == 0 && (length < 1 || length > maxNameBytes) { // the form has no mark to know it by
			return nil, errNoImatrix
		}
		if r.err == nil && (length < 1 || length > maxNameBytes) {
			return nil, damaged("entry %d has a name of %d bytes", index, length)
		}
		name := string(r.bytes(length))
		means := r.means()
		if r.err != nil {
			return nil, r.err
		}
		if _, doubled := m.Entries[name]; doubled || len(means) == 0 {
			return nil, damaged("%q is empty, or is there twice", name)
		}
		m.Entries[name] = Entry{Means: means}
	}
	if r.left > 0 {
		m.Chunks = int(r.number())
	}
	if r.left > 0 {
		m.Datasets = []string{string(r.bytes(r.number()))}
	}
	if r.err == nil && r.left > 0 {
		return nil, damaged("%d bytes follow its end", r.left)
	}
	return m, r.err
}

func (r *legacyReader) means() []float32 {
	calls := r.number()
	data := r.bytes(r.number() * wordBytes)
	means := make([]float32, len(data)/wordBytes)
	formats.F32.Decode(means, data)
	for index := range means {
		means[index] /= float32(max(calls, 1))
	}
	return means
}
