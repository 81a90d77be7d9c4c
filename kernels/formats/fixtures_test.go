package formats

import (
	"archive/zip"
	"crypto/sha256"
	"crypto/sha3"
	"encoding/hex"
	"io/fs"
	"math"
	"testing"

	"github.com/moeval/moeval/kernels"
)

// fixture reads a file that tools/format_fixtures.py recorded from ggml.
func fixture(t *testing.T, name string) []byte {
	t.Helper()
	archive, err := zip.OpenReader("testdata/ggml.zip")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = archive.Close() }()
	data, err := fs.ReadFile(archive, name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// noise and sweep match the functions of those names in tools/format_fixtures.py.
func noise(label string, size int) []byte { return sha3.SumSHAKE128([]byte(label), size) }

func sweep() []float32 {
	values := floatsOf(noise("sweep", 4*255*16*64))
	for i, value := range values {
		word, run := math.Float32bits(value), i/64
		exponent := max(run%255-int(word>>23&7), 0)
		kept := []uint32{0x807fffff, 0x807f0000, 0x80700000, 0x80400000}[run/255%4]
		values[i] = math.Float32frombits(word&kept | uint32(exponent)<<23)
	}
	return values
}

func floatsOf(data []byte) []float32 {
	values := make([]float32, len(data)/4)
	for i := range values {
		values[i] = math.Float32frombits(load32(data[4*i:]))
	}
	return values
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// canonical returns a float's bits, the same for every NaN.
func canonical(value float32) uint32 {
	if math.IsNaN(float64(value)) {
		return 0x7fc00000
	}
	return math.Float32bits(value)
}

func sameFloats(t *testing.T, what string, got, want []float32) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s: %d values, want %d", what, len(got), len(want))
	}
	for i := range want {
		if canonical(got[i]) != canonical(want[i]) {
			t.Fatalf("%s[%d] = %g (%#x), want %g (%#x)",
				what, i, got[i], canonical(got[i]), want[i], canonical(want[i]))
		}
	}
}

func sameBytes(t *testing.T, f *Format, got, want []byte) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%d bytes, want %d", len(got), len(want))
	}
	for at := 0; at < len(want); at += f.BlockBytes {
		if got, want := got[at:at+f.BlockBytes], want[at:at+f.BlockBytes]; string(got) != string(want) {
			t.Fatalf("block %d = %x, want %x", at/f.BlockBytes, got, want)
		}
	}
}

func named(name string) *Format {
	format, _ := ByName(name)
	return format
}

func decoded(f *Format, source []byte) []float32 {
	values := make([]float32, len(source)/f.BlockBytes*f.BlockWeights)
	f.Decode(values, source)
	return values
}

func encoded(f *Format, values []float32) []byte {
	blocks := make([]byte, f.Bytes(len(values)))
	f.Encode(blocks, values)
	return blocks
}

func integersFor(f *Format, weights int) Integers {
	return Integers{make([]int8, weights), make([]float32, weights/f.Group), make([]float32, weights/f.Group)}
}

func anyFormat(*Format) bool       { return true }
func isInteger(f *Format) bool     { return f.Group > 0 }
func roundsWeights(f *Format) bool { return f.encode.portable != nil && f != F32 }

// eachCase runs a test for every chosen format on every tier of this machine.
func eachCase(t *testing.T, chosen func(*Format) bool, test func(t *testing.T, f *Format)) {
	defer kernels.Use(kernels.Active())
	for _, f := range All() {
		if !chosen(f) {
			continue
		}
		for _, tier := range kernels.Available() {
			kernels.Use(tier)
			t.Run(f.Name+"/"+tier.String(), func(t *testing.T) { test(t, f) })
		}
	}
}
