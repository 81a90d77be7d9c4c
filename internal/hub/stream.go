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
)

// Streamer reads models where they are, through one piece of memory.
type Streamer struct {
	// Outgrown says that the models do not all fit in that memory, so that what is read twice comes twice.
	Outgrown bool

	client *Client
	pager  *pager
	ctx    context.Context
	stop   context.CancelFunc
}

// NewStreamer may use some bytes of memory, and reads under ctx until Close.
func (c *Client) NewStreamer(ctx context.Context, bytes int64) *Streamer {
	s := &Streamer{client: c, pager: newPager(bytes)}
	s.ctx, s.stop = context.WithCancel(ctx)
	return s
}

// Close ends all reading.
func (s *Streamer) Close() { s.stop() }

// Streamed is a model that is read where it is.
type Streamed struct {
	// Files have a method Prefetch(offset, bytes int64), unless they are in the cache.
	Files   fs.FS
	Main    string // as Client.Headers gives it
	Version string // as in Local
	Remote  bool   // not all the files are in the cache
}

// Model is Client.Headers for reading weights too.
func (s *Streamer) Model(name Name) (Streamed, error) {
	headers, main, err := s.client.Headers(s.ctx, name)
	if err != nil {
		return Streamed{}, err
	}
	v := streamedView{headers.(*view), map[string]*streamedFile{}}
	for file, size := range v.sizes {
		if v.snapshot.has(file) {
			continue
		}
		from := &source{snapshot: v.snapshot, file: file, streamed: true}
		fetch := func(ctx context.Context, buffer []byte, offset int64) error {
			if err := from.fill(ctx, buffer, offset); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		}
		v.remote[file] = &streamedFile{s.pager, s.ctx, size, fetch}
		s.Outgrown = !s.pager.reserve(size) || s.Outgrown
	}
	version := v.snapshot.version(slices.Collect(maps.Keys(v.sizes)))
	return Streamed{Files: v, Main: main, Version: version, Remote: len(v.remote) > 0}, nil
}

type streamedView struct {
	*view
	remote map[string]*streamedFile
}

func (v streamedView) Open(name string) (fs.File, error) {
	if file := v.remote[name]; file != nil {
		information := fileInfo{path.Base(name), file.size, 0o444}
		return prefetching{&viewFile{io.NewSectionReader(file, 0, file.size), information, nil}, file.Prefetch}, nil
	}
	if _, isFile := v.sizes[name]; isFile {
		return os.Open(v.snapshot.path(name))
	}
	return v.openFolder(name)
}

type prefetching struct {
	*viewFile
	prefetch func(offset, bytes int64)
}

func (p prefetching) Prefetch(offset, bytes int64) { p.prefetch(offset, bytes) }
