package container

import (
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/moeval/moeval/internal/files"
)

// status is what the operating system says of an open file. Times are in nanoseconds since 1970.
type status struct {
	inode         uint64
	size, written int64
	// changed, unlike written, cannot be set back. It also moves with the file's name, links and permissions.
	// It is 0 where the system has none.
	changed int64
}

// watch notices that a local file is written to while it is open.
type watch struct {
	handle  *os.File
	opened  status
	changed atomic.Int64 // the latest at which the bytes are known to be those that were read before
	recheck sync.Mutex
}

func newWatch(handle *os.File) (*watch, error) {
	opened, err := statusOf(handle)
	w := &watch{handle: handle, opened: opened}
	w.changed.Store(opened.changed)
	return w, err
}

// check fails if the file may no longer hold what has been read of it. It follows every read, so that neither a
// result nor saved progress nor a cache can come from two versions of a file.
func (f *File) check() error {
	for _, w := range f.watches {
		now, err := statusOf(w.handle)
		same := now.size == w.opened.size && now.written == w.opened.written
		if err == nil && same && now.changed != w.changed.Load() {
			same, err = f.recheck(w, now.changed)
		}
		if err != nil {
			return f.errorf("can no longer be read: %w", files.Cause(err))
		} else if !same {
			return f.errorf("was written to during the run, whose figures would mix two models; " +
				"run again once nothing writes to it")
		}
	}
	return nil
}

// recheck tells a file that was renamed, linked or given other permissions from one that was edited with its
// time kept, by reading again all that has been read.
func (f *File) recheck(w *watch, changed int64) (same bool, err error) {
	w.recheck.Lock()
	defer w.recheck.Unlock()
	if w.changed.Load() == changed { // another thread has done it
		return true, nil
	}
	buffer := make([]byte, sweepBytes)
	for _, tensor := range f.tensors {
		for _, known := range tensor.checksum.known() {
			hash := crc32.New(castagnoli)
			_, err := io.CopyBuffer(hash, io.NewSectionReader(f.reader, known.start, known.end-known.start), buffer)
			if err != nil || hash.Sum32() != known.sum {
				return false, err
			}
		}
	}
	w.changed.Store(changed)
	return true, nil
}

// Check fails if a file has been written to since it was opened.
func (s *Set) Check() error {
	for _, file := range s.Files {
		if err := file.check(); err != nil {
			return err
		}
	}
	return nil
}

// Stamp is the same whenever the very same local files are opened, untouched; it differs for a copy. It is ""
// where that cannot be told: a file system with whole seconds, such as a read-only image's, may make its times up.
func (s *Set) Stamp() string {
	hash := sha256.New()
	for _, file := range s.Files {
		if len(file.watches) == 0 {
			return ""
		}
		for _, w := range file.watches {
			if w.opened.changed%int64(time.Second) == 0 {
				return ""
			}
			fmt.Fprintln(hash, w.opened)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// LastChanged is when a local file was last written, or moved into place; the zero time if none is local.
func (s *Set) LastChanged() (last time.Time) {
	for _, file := range s.Files {
		for _, w := range file.watches {
			if changed := time.Unix(0, max(w.opened.changed, w.opened.written)); changed.After(last) {
				last = changed
			}
		}
	}
	return last
}

// LocalPaths returns the paths under which the operating system holds the files; none for an embedded model.
func (s *Set) LocalPaths() (paths []string) {
	for _, file := range s.Files {
		if handle, local := file.reader.(*os.File); local {
			paths = append(paths, handle.Name())
		}
	}
	return paths
}
