package hub

import (
	"bytes"
	"context"
	"io"
)

const (
	// streams is the number of connections of a download. The Hub's storage gives each far less than a fast line
	// carries.
	streams = 8
	// streamBytes are fetched by one of them at a time, and wait in memory for those before them.
	streamBytes = 8 << 20
)

// copyInStreams is copyRange over several connections. Bytes still reach output in order, so that an unfinished file
// is a beginning, from which the Python client can resume too.
func (s *source) copyInStreams(ctx context.Context, output io.Writer, start, end int64) error {
	// The first range goes alone: it finds the storage's address, and whether the server takes ranges at all.
	size := s.snapshot.client.streamBytes
	next := min(start+size, end)
	if err := s.copyRange(ctx, output, start, next); err != nil {
		return err
	}
	if s.ignoresRanges.Load() {
		return s.copyRange(ctx, output, next, end)
	}

	type stream struct {
		bytes.Buffer
		done chan error
	}
	var running []*stream
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		for _, one := range running {
			<-one.done
		}
	}()
	begin := func(one *stream) {
		from, to := next, min(next+size, end)
		one.Grow(int(to - from))
		go func() { one.done <- s.copyRange(ctx, one, from, to) }()
		running, next = append(running, one), to
	}
	for next < end && len(running) < streams {
		begin(&stream{done: make(chan error, 1)})
	}
	for len(running) > 0 {
		oldest := running[0]
		running = running[1:]
		fetchErr := <-oldest.done
		// What came before a failure is kept for the next attempt.
		if _, err := oldest.WriteTo(output); err != nil {
			return err
		}
		if fetchErr != nil {
			return fetchErr
		}
		if next < end {
			begin(oldest)
		}
	}
	return nil
}
