package hub

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
)

// view shows some files of a snapshot, cached or not, as a file system.
type view struct {
	ctx      context.Context
	snapshot *snapshot
	files    map[string]fs.FileInfo
	streamed map[string]*streamedFile // those that are read through a pager
}

func (s *snapshot) view(ctx context.Context, files []string) (*view, error) {
	v := &view{ctx, s, map[string]fs.FileInfo{}, map[string]*streamedFile{}}
	for _, file := range files {
		if information, err := os.Stat(s.path(file)); err == nil && s.has(file) {
			v.files[file] = information
			continue
		}
		found, err := s.describe(ctx, file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		v.files[file] = (&tar.Header{Name: file, Size: found.Size, Mode: 0o444}).FileInfo()
	}
	return v, nil
}

func (v *view) Open(name string) (fs.File, error) {
	information, streamed := v.files[name], v.streamed[name]
	switch {
	case information == nil:
		return v.openFolder(name)
	case streamed != nil:
		return remoteFile{io.NewSectionReader(streamed, 0, streamed.size), information, streamed}, nil
	case v.snapshot.has(name):
		return os.Open(v.snapshot.path(name))
	}
	ranges := &rangeReader{ctx: v.ctx, source: &source{snapshot: v.snapshot, file: name}, size: information.Size()}
	return remoteFile{io.NewSectionReader(ranges, 0, ranges.size), information, nil}, nil
}

func (v *view) openFolder(name string) (fs.File, error) {
	prefix := name + "/"
	if name == "." {
		prefix = ""
	}
	children := map[string]fs.FileInfo{}
	for file, information := range v.files {
		if rest, inside := strings.CutPrefix(file, prefix); inside {
			child, _, isFolder := strings.Cut(rest, "/")
			if isFolder {
				information = folderInfo(child)
			}
			children[child] = information
		}
	}
	if len(children) == 0 {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	folder := &viewFolder{information: folderInfo(name)}
	for _, child := range slices.Sorted(maps.Keys(children)) {
		folder.entries = append(folder.entries, fs.FileInfoToDirEntry(children[child]))
	}
	return folder, nil
}

func folderInfo(name string) fs.FileInfo {
	return (&tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o555}).FileInfo()
}

// remoteFile is a file of a view that is not in the cache.
type remoteFile struct {
	*io.SectionReader
	information fs.FileInfo
	streamed    *streamedFile // nil if only its header is wanted
}

func (f remoteFile) Stat() (fs.FileInfo, error) { return f.information, nil }
func (f remoteFile) Close() error               { return nil }

func (f remoteFile) Prefetch(offset, bytes int64) {
	if f.streamed != nil {
		f.streamed.Prefetch(offset, bytes)
	}
}

type viewFolder struct {
	information fs.FileInfo
	entries     []fs.DirEntry // those not yet read
}

func (f *viewFolder) Stat() (fs.FileInfo, error) { return f.information, nil }
func (f *viewFolder) Close() error               { return nil }

func (f *viewFolder) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: f.information.Name(), Err: fs.ErrInvalid}
}

func (f *viewFolder) ReadDir(count int) ([]fs.DirEntry, error) {
	if count > 0 && len(f.entries) == 0 {
		return nil, io.EOF
	}
	if count <= 0 || count > len(f.entries) {
		count = len(f.entries)
	}
	entries := f.entries[:count:count]
	f.entries = f.entries[count:]
	return entries, nil
}

// Bounds, in bytes, on how much a short read fetches.
const (
	minWindow = 32 << 10
	maxWindow = 4 << 20
)

// rangeReader reads a file on the Hub. A header is parsed in many short reads, so it keeps a window of the
// file, which doubles while the reads run on from it.
type rangeReader struct {
	ctx    context.Context
	source *source
	size   int64

	mutex  sync.Mutex
	start  int64 // the window's offset in the file
	window []byte
}

// ReadAt fills buffer. It sits behind an io.SectionReader, which keeps reads inside the file.
func (r *rangeReader) ReadAt(buffer []byte, offset int64) (int, error) {
	if len(buffer) >= maxWindow {
		if err := r.source.fill(r.ctx, buffer, offset); err != nil {
			return 0, err
		}
		return len(buffer), nil
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for done := 0; done < len(buffer); {
		position, end := offset+int64(done), r.start+int64(len(r.window))
		if position < r.start || position >= end {
			length := max(minWindow, len(buffer)-done)
			if position == end {
				length = max(length, min(2*len(r.window), maxWindow))
			}
			window := make([]byte, min(int64(length), r.size-position))
			if err := r.source.fill(r.ctx, window, position); err != nil {
				return done, err
			}
			r.start, r.window = position, window
		}
		done += copy(buffer[done:], r.window[position-r.start:])
	}
	return len(buffer), nil
}
