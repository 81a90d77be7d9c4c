package hub

import (
	"context"
	"io/fs"
	"maps"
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
	v := headers.(*view)
	for file, information := range v.files {
		if v.snapshot.has(file) {
			continue
		}
		from := &source{snapshot: v.snapshot, file: file, streamed: true}
		v.streamed[file] = &streamedFile{s.pager, s.ctx, information.Size(), from.fill}
		s.Outgrown = !s.pager.reserve(information.Size()) || s.Outgrown
	}
	version := v.snapshot.version(slices.Collect(maps.Keys(v.files)))
	return Streamed{Files: v, Main: main, Version: version, Remote: len(v.streamed) > 0}, nil
}
