package modeltest

import (
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// LogitsFile is what llama-perplexity saves under --kl-divergence-base.
type LogitsFile struct {
	Context int
	IDs     []int32 // whole chunks, before BOS replaces the first token of each
	Window  float64 // in nats: 16 for llama.cpp, and 24 for ik_llama.cpp
	// Rows has the logits that predict each chunk's tokens after its middle one.
	Rows [][]float64
}

// Write saves the file, and returns its path and the log-probabilities that it holds in place of the Rows.
func (f LogitsFile) Write(t testing.TB) (path string, stored [][]float64) {
	t.Helper()
	vocabulary := len(f.Rows[0])
	parts := []any{[]byte("_logits_"), int32(f.Context), int32(vocabulary), int32(len(f.IDs) / f.Context), f.IDs}
	for _, row := range f.Rows {
		top, sum := slices.Max(row), 0.0
		for _, logit := range row {
			sum += math.Exp(logit - top)
		}
		low := max(slices.Min(row), top-f.Window)
		scale, floor := float32((top-low)/65535), float32(low-top-math.Log(sum))
		codes, decoded := make([]uint16, (vocabulary+1)/2*2), make([]float64, vocabulary)
		for id, logit := range row {
			if logit > low {
				codes[id] = uint16(math.RoundToEven((logit - low) / float64(scale)))
			}
			decoded[id] = float64(scale)*float64(codes[id]) + float64(floor)
		}
		parts, stored = append(parts, scale, floor, codes), append(stored, decoded)
	}
	var data []byte
	for _, part := range parts {
		data, _ = binary.Append(data, binary.LittleEndian, part) // all have a fixed size
	}
	path = filepath.Join(t.TempDir(), "base.kld")
	if err := os.WriteFile(path, data, 0o644); err != nil {
		t.Fatal(err)
	}
	return path, stored
}
