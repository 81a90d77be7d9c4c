//go:build real

package container

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/moeval/moeval/internal/testenv"
)

// The kernel's cachestat counts pages whose read has begun, so the test need not wait for the disk.
func TestRealPrefetchCoversExactlyItsRange(t *testing.T) {
	const size, offset, bytes = 64 << 20, 5<<20 + 123, 40 << 20
	folder := t.TempDir()
	handle := must(os.Create(filepath.Join(folder, "a")))
	defer func() { _ = handle.Close() }()
	must(handle.Write(make([]byte, size)))
	cached := func(offset, bytes uint64) uint64 {
		var state unix.Cachestat_t
		err := unix.Cachestat(uint(handle.Fd()), &unix.CachestatRange{Off: offset, Len: bytes}, &state, 0)
		testenv.Need(t, "the cachestat system call", err, unix.ENOSYS, unix.EPERM)
		return state.Cache
	}
	must(0, handle.Sync())
	must(0, unix.Fadvise(int(handle.Fd()), 0, 0, unix.FADV_DONTNEED))
	if cached(0, size) != 0 {
		t.Skip("needs a file system whose cache can be emptied")
	}
	file := must(openFile(os.DirFS(folder), "", "a"))
	defer func() { _ = file.close() }()
	file.Prefetch(-1, 10)
	file.Prefetch(0, 0)
	file.Prefetch(size, 10)
	file.Prefetch(offset, bytes)
	want := uint64(bytes/os.Getpagesize() + 1)
	if inside, all := cached(offset, bytes), cached(0, size); inside != want || all != want {
		t.Errorf("%d pages cached, %d of them in the range; want %d", all, inside, want)
	}
}
