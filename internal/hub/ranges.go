package hub

import (
	"context"
	"fmt"
	"sync"
)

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
		if err := r.fill(buffer, offset); err != nil {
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
			if err := r.fill(window, position); err != nil {
				return done, err
			}
			r.start, r.window = position, window
		}
		done += copy(buffer[done:], r.window[position-r.start:])
	}
	return len(buffer), nil
}

func (r *rangeReader) fill(buffer []byte, offset int64) error {
	if err := r.source.fill(r.ctx, buffer, offset); err != nil {
		return fmt.Errorf("%s: %s: %w", r.source.snapshot.name, r.source.file, err)
	}
	return nil
}
