package container

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/moeval/moeval/internal/files"
)

// File is one open file of a checkpoint.
type File struct {
	// Path is the file as the user would name it. It is for messages, and may not be a local path.
	Path string
	Name string // within its folder
	Size int64
	// Framework is the library that a safetensors file says it is for, such as "pt" or "mlx".
	Framework string

	reader io.ReaderAt
	system syscall.RawConn // nil unless the operating system holds the file
	close  func() error

	tensors []*Tensor // those that have bytes, by offset
	watches []*watch  // of the local files that hold it

	mapping sync.Once
	mapped  []byte
	// viewsChecked is when View last looked for writes, in nanoseconds since 1970.
	viewsChecked atomic.Int64
}

// displayPath names a file of the folder that the user knows as label.
func displayPath(label, name string) string {
	if label == "" || label == "." {
		return name
	}
	return strings.TrimRight(label, `/\`) + "/" + name
}

// errMissing marks a file that is not there, so that the caller can say why it was wanted.
var errMissing = fmt.Errorf("%w; check the path", fs.ErrNotExist)

func openFile(folder fs.FS, label, name string) (*File, error) {
	file := &File{Path: displayPath(label, name), Name: name}
	handle, err := folder.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, file.errorf("%w", errMissing)
	} else if err != nil {
		return nil, file.errorf("cannot be opened: %w", files.Cause(err))
	}
	file.close = sync.OnceValue(func() error {
		file.mapping.Do(func() {})
		if file.mapped != nil {
			return errors.Join(unmapFile(file.mapped), handle.Close())
		}
		return handle.Close()
	})
	if err := file.attach(handle); err != nil {
		_ = file.close()
		return nil, err
	}
	return file, nil
}

func (f *File) attach(handle fs.File) error {
	info, err := handle.Stat()
	if err != nil {
		return f.errorf("cannot be opened: %w", files.Cause(err))
	}
	if info.IsDir() {
		return f.errorf("is a folder where a file is expected; name the file inside it")
	}
	reader, ok := handle.(io.ReaderAt)
	if !ok || !info.Mode().IsRegular() {
		return f.errorf("can only be read from start to end; save it as an ordinary file")
	}
	f.reader, f.Size = reader, info.Size()
	if connection, ok := handle.(syscall.Conn); ok {
		f.system, _ = connection.SyscallConn() // without it, only Prefetch and View are lost
	}
	if local, ok := handle.(*os.File); ok {
		w, err := newWatch(local)
		if err != nil {
			return f.errorf("cannot be opened: %w", files.Cause(err))
		}
		f.watches = append(f.watches, w)
	}
	return nil
}

// Local reports whether the file is on one of this machine's file systems.
func (f *File) Local() bool { return len(f.watches) > 0 }

// ReadAt fills p from the given offset. It may be called concurrently. A short read is an error that
// names the file, and is never io.EOF. So is a read from a file that has been written to since it was opened.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 || int64(len(p)) > f.Size-offset {
		return 0, f.errorf("%d bytes at offset %d are outside its %d bytes", len(p), offset, f.Size)
	}
	if len(p) == 0 {
		return 0, nil
	}
	n, err := f.reader.ReadAt(p, offset)
	switch {
	case n == len(p):
		f.noteRead(p, offset)
		return n, f.check()
	case err == nil || errors.Is(err, io.EOF):
		return n, f.errorf("has shrunk since it was opened, and lacks byte %d of %d; "+
			"run again once nothing writes to it", offset+int64(n), f.Size)
	default:
		return n, f.errorf("reading %d bytes at offset %d: %w", len(p), offset, files.Cause(err))
	}
}

// View returns a range where the operating system caches it, with no copy, or nil if it cannot. What has
// been viewed counts as the process's memory, and a file that shrinks under a view ends the process, so
// this is only for weights that are used over and over. The result's capacity reaches to the end of the file.
func (f *File) View(offset int64, bytes int) []byte {
	f.mapping.Do(func() {
		// Views pass the checksums by, so those are completed first. Whatever fails here fails ReadAt too.
		if f.system != nil && completeChecksums(context.Background(), f.tensors, 1) == nil {
			// If this fails, mapped stays nil.
			_ = f.system.Control(func(descriptor uintptr) { f.mapped = mapFile(descriptor, f.Size) })
		}
	})
	if offset < 0 || int64(bytes) > int64(len(f.mapped))-offset {
		return nil
	}
	// Asking the system at every view would slow each step of generation.
	if now := time.Now().UnixNano(); now-f.viewsChecked.Load() > int64(time.Millisecond) {
		if f.check() != nil {
			return nil
		}
		f.viewsChecked.Store(now)
	}
	return f.mapped[offset:][:bytes]
}

// DropViews stops what has been viewed from counting as the process's memory. The views stay valid.
func (f *File) DropViews() {
	if f.mapped != nil {
		dropPages(f.mapped)
	}
}

// Prefetch asks the operating system, or whatever streams the file, to start reading a range. It is only advice: it
// does not wait for the data, though it may wait for room in the disk's queue, and it cannot fail.
func (f *File) Prefetch(offset, bytes int64) {
	if offset < 0 || bytes <= 0 || offset >= f.Size {
		return
	}
	end := offset + min(bytes, f.Size-offset)
	if remote, is := f.reader.(interface{ Prefetch(offset, bytes int64) }); is {
		remote.Prefetch(offset, end-offset)
	} else if f.system != nil {
		_ = f.system.Control(func(descriptor uintptr) { adviseRead(descriptor, offset, end) })
	}
}

// errorf returns an error that starts with the file's path.
func (f *File) errorf(format string, arguments ...any) error {
	return fmt.Errorf("%s: %w", f.Path, fmt.Errorf(format, arguments...))
}
