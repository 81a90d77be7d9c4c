//go:build unix

package formats

import (
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The last tensor of a mapped file can end at an unreadable page, where a load that is too wide crashes.
func TestSourceMayEndAtUnreadablePage(t *testing.T) {
	size := 2 * unix.Getpagesize() // room for the widest block
	pages, err := unix.Mmap(-1, 0, 2*size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(pages) }()
	if err := unix.Mprotect(pages[size:], unix.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	eachIKCase(t, func(t *testing.T, f *Format) {
		bundle := noise("page", f.BundleRows*f.Bytes(f.BlockWeights))
		source := pages[size-len(bundle) : size]
		copy(source, bundle)
		got, want := make([]float32, f.BlockWeights), make([]float32, f.BlockWeights)
		f.DecodeRow(got, source, f.BundleRows-1)
		f.DecodeRow(want, bundle, f.BundleRows-1)
		sameFloats(t, "weights", got, want)
	})
	eachCase(t, anyFormat, func(t *testing.T, f *Format) {
		blocks := noise("page", f.Bytes(256))
		source := pages[size-len(blocks) : size]
		copy(source, blocks)
		sameFloats(t, "weights", decoded(f, source), decoded(f, blocks))
		if f.CanEncode() {
			values := floatsOf(fixture(t, "Q8_0/decoded"))[:256]
			source := unsafe.Slice((*float32)(unsafe.Pointer(&pages[size-4*len(values)])), len(values))
			copy(source, values)
			sameBytes(t, f, encoded(f, source), encoded(f, values))
		}
	})
}
