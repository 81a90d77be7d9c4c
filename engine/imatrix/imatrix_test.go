package imatrix

import (
	"bytes"
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/modeltest"
)

// Both samples are of three experts with two columns. The second expert saw no token.

func ggufSample(t *testing.T) *modeltest.Model {
	file := modeltest.New(t)
	file.Metadata["general.type"] = "imatrix"
	file.Add("w.in_sum2", []int{3, 2}, []float32{8, 12, 0, 0, 10, 14})
	file.Add("w.counts", []int{3, 1}, []float32{4, 0, 2})
	return file
}

func legacySample(t *testing.T) []byte {
	var file bytes.Buffer
	for _, field := range []any{
		[]int32{1, 1}, []byte("w"), []int32{10, 6}, []float32{20, 30, 0, 0, 50, 70}, []int32{10, 4}, []byte("text"),
	} {
		if err := binary.Write(&file, binary.LittleEndian, field); err != nil {
			t.Fatal(err)
		}
	}
	return file.Bytes()
}

func write(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "imatrix.dat")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantError(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want an error with %q", err, phrase)
	}
}

func TestBothFormsGiveEachExpertsMeans(t *testing.T) {
	for _, path := range []string{ggufSample(t).WriteGGUF(), write(t, legacySample(t))} {
		m, err := Read(path)
		if err != nil {
			t.Fatal(err)
		}
		fitted, warnings, err := m.Fit(map[string]*container.Tensor{"w": {Shape: []int{3, 2, 2}}})
		if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], "never reached 1 of") {
			t.Fatalf("%s: %v, %q", path, err, warnings)
		}
		for row, want := range [][]float32{{2, 3}, {2, 3}, {1, 1}, {1, 1}, {5, 7}, {5, 7}} {
			if got := fitted["w"].Row(row); !slices.Equal(got, want) {
				t.Errorf("%s: row %d has %v, want %v", path, row, got, want)
			}
		}
		_, _, err = m.Fit(map[string]*container.Tensor{"w": {Shape: []int{4, 2, 2}}})
		wantError(t, err, "has 6 values for w, whose shape [4 2 2] calls for 8")
		_, _, err = m.Fit(map[string]*container.Tensor{"v": {Shape: []int{3, 2, 2}}})
		wantError(t, err, "that the ref lacks")
	}
}

func TestDamageIsRefused(t *testing.T) {
	for phrase, damage := range map[string]func(*modeltest.Model){
		"but no imatrix": func(m *modeltest.Model) { m.Metadata["general.type"] = "model" },
		"lacks its sums": func(m *modeltest.Model) { m.Delete("w.in_sum2") },
		"6 sums for 4":   func(m *modeltest.Model) { m.Delete("w.counts"); m.Add("w.counts", []int{4, 1}, nil) },
		"has a count":    func(m *modeltest.Model) { m.SetValues("w.counts", []float32{1, -1, 1}) },
		"has a value": func(m *modeltest.Model) {
			m.SetValues("w.in_sum2", []float32{float32(math.NaN()), 1, 1, 1, 1, 1})
		},
		"has no entries": func(m *modeltest.Model) { m.Tensors = nil },
	} {
		file := ggufSample(t)
		damage(file)
		_, err := Read(file.WriteGGUF())
		wantError(t, err, phrase)
	}
	whole := legacySample(t)
	for phrase, content := range map[string][]byte{
		"neither of": []byte("Some text in its place"), "ends before": whole[:30], "follow its end": append(whole, 0),
	} {
		_, err := Read(write(t, content))
		wantError(t, err, phrase)
	}
}
