package hub

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"
)

// view shows some files of a snapshot, cached or not, as a file system.
type view struct {
	ctx      context.Context
	snapshot *snapshot
	sizes    map[string]int64
}

func (s *snapshot) view(ctx context.Context, files []string) (*view, error) {
	sizes := map[string]int64{}
	for _, file := range files {
		if information, err := os.Stat(s.path(file)); err == nil && s.has(file) {
			sizes[file] = information.Size()
			continue
		}
		found, err := s.describe(ctx, file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		sizes[file] = found.Size
	}
	return &view{ctx, s, sizes}, nil
}

func (v *view) Open(name string) (fs.File, error) {
	size, isFile := v.sizes[name]
	if !isFile {
		return v.openFolder(name)
	}
	information := fileInfo{path.Base(name), size, 0o444}
	if !v.snapshot.has(name) {
		remote := &rangeReader{ctx: v.ctx, source: &source{snapshot: v.snapshot, file: name}, size: size}
		return &viewFile{io.NewSectionReader(remote, 0, size), information, nil}, nil
	}
	local, err := os.Open(v.snapshot.path(name))
	if err != nil {
		return nil, err
	}
	return &viewFile{io.NewSectionReader(local, 0, size), information, local}, nil
}

func (v *view) openFolder(name string) (fs.File, error) {
	prefix := name + "/"
	if name == "." {
		prefix = ""
	}
	children := map[string]fileInfo{}
	for file, size := range v.sizes {
		if rest, inside := strings.CutPrefix(file, prefix); inside {
			child, _, isFolder := strings.Cut(rest, "/")
			children[child] = fileInfo{child, size, 0o444}
			if isFolder {
				children[child] = folderInfo(child)
			}
		}
	}
	if len(children) == 0 {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	folder := &viewFolder{information: folderInfo(path.Base(name))}
	for _, child := range slices.Sorted(maps.Keys(children)) {
		folder.entries = append(folder.entries, fs.FileInfoToDirEntry(children[child]))
	}
	return folder, nil
}

type viewFile struct {
	*io.SectionReader
	information fileInfo
	local       *os.File // nil if the file is read from the Hub
}

func (f *viewFile) Stat() (fs.FileInfo, error) { return f.information, nil }

func (f *viewFile) Close() error {
	if f.local == nil {
		return nil
	}
	return f.local.Close()
}

type viewFolder struct {
	information fileInfo
	entries     []fs.DirEntry // those not yet read
}

func (f *viewFolder) Stat() (fs.FileInfo, error) { return f.information, nil }
func (f *viewFolder) Close() error               { return nil }

func (f *viewFolder) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: f.information.name, Err: fs.ErrInvalid}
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

type fileInfo struct {
	name string
	size int64
	mode fs.FileMode
}

func folderInfo(name string) fileInfo { return fileInfo{name, 0, fs.ModeDir | 0o555} }

func (i fileInfo) Name() string       { return i.name }
func (i fileInfo) Size() int64        { return i.size }
func (i fileInfo) Mode() fs.FileMode  { return i.mode }
func (i fileInfo) ModTime() time.Time { return time.Time{} }
func (i fileInfo) IsDir() bool        { return i.mode.IsDir() }
func (i fileInfo) Sys() any           { return nil }
