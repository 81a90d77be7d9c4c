package rewrite

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

// A write's buffer ends anywhere within a row.
func TestThreadsReadAnyRangeBetweenThem(t *testing.T) {
	source, random := make([]byte, 100_000), rand.New(rand.NewPCG(1, 2))
	_, _ = rand.NewChaCha8([32]byte{}).Read(source) // which never fails
	for range 100 {
		shared := sharedOut{from: bytes.NewReader(source), rowBytes: 1 + random.Int64N(10_000), threads: 3}
		offset := random.IntN(len(source) / 2)
		got := make([]byte, 1+random.IntN(len(source)/2))
		if _, err := shared.ReadAt(got, int64(offset)); err != nil || !bytes.HasPrefix(source[offset:], got) {
			t.Fatalf("%d bytes from %d, in rows of %d, differ: %v", len(got), offset, shared.rowBytes, err)
		}
	}
}
