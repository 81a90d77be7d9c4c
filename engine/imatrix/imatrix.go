// Package imatrix holds llama.cpp's importance matrices. For each input column of a model's matrices, one has the mean
// square of that input over a text, by which a quantiser weights the column's errors.
package imatrix

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"

	"github.com/moeval/moeval/internal/files"
)

// Imatrix is the content of one file, in either form.
type Imatrix struct {
	Entries map[string]Entry // by the tensor's name in GGUF
	// The text that it was made on. ChunkTokens is 0 if the file does not say.
	Datasets            []string
	Chunks, ChunkTokens int
}

// Entry is what an imatrix says of one tensor.
type Entry struct {
	// Means is [experts or heads, columns], with the columns in the GGUF file's order. An expert that saw no token has
	// ones.
	Means []float32
	// Counts has the tokens that each expert saw, or one number for a tensor without experts. The legacy form has none.
	Counts []float32
}

// Read takes a file in llama.cpp's GGUF form, or in its legacy form.
func Read(path string) (*Imatrix, error) {
	m, err := read(path)
	if err == nil {
		err = m.check()
	}
	if err != nil {
		return nil, fmt.Errorf("the imatrix %s: %w", path, files.Cause(err))
	}
	return m, nil
}

func read(path string) (*Imatrix, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("is no ordinary file")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // it was only read
	var magic [4]byte
	if _, err := file.ReadAt(magic[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if string(magic[:]) == "GGUF" {
		return readGGUF(path)
	}
	return readLegacy(file, info.Size())
}

func (m *Imatrix) check() error {
	if len(m.Entries) == 0 {
		return errors.New("has no entries: make it again with llama-imatrix")
	}
	for _, name := range m.names() {
		if slices.ContainsFunc(m.Entries[name].Means, isImpossible) {
			return damaged("%q has a value that is negative or not finite", name)
		}
	}
	return nil
}

// isImpossible reports whether a value can be neither a sum of squares nor a count.
func isImpossible(value float32) bool { return !(value >= 0 && value <= math.MaxFloat32) }

func damaged(format string, arguments ...any) error {
	return fmt.Errorf("is damaged: %s; download it or make it again", fmt.Sprintf(format, arguments...))
}

func (m *Imatrix) names() []string { return slices.Sorted(maps.Keys(m.Entries)) }

// Fingerprint is a SHA-256, in hexadecimal, of all that a quantiser is given.
func (m *Imatrix) Fingerprint() string {
	hash := sha256.New()
	for _, name := range m.names() {
		means := m.Entries[name].Means
		fmt.Fprintf(hash, "%q %d\n", name, len(means))
		_ = binary.Write(hash, binary.LittleEndian, means) // a hash takes anything
	}
	return hex.EncodeToString(hash.Sum(nil))
}
