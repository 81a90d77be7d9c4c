package hub

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
)

// source is one file on the Hub, from which ranges are read.
type source struct {
	snapshot *snapshot
	file     string
	streamed bool // it is read in many ranges, so a server that ignores them is of no use
	// storage is the address on another host to which the Hub sent the last request. Going there at once spares
	// the Hub's rate limit, until its signature expires.
	storage       atomic.Pointer[url.URL]
	ignoresRanges atomic.Bool // the server has sent the whole file in place of a range
}

// mostSkipped is how much of a file may be thrown away to stream from a server that ignores ranges.
const mostSkipped = 64 << 20

// fill reads len(buffer) bytes from an offset.
func (s *source) fill(ctx context.Context, buffer []byte, offset int64) error {
	// Exactly len(buffer) bytes are written, so the bytes.Buffer never moves out of buffer.
	if err := s.copyRange(ctx, bytes.NewBuffer(buffer[:0]), offset, offset+int64(len(buffer))); err != nil {
		return fmt.Errorf("%s: %s: %w", s.snapshot.name, s.file, err)
	}
	return nil
}

// copyRange writes bytes [start, end) to output, each once, carrying on after a lost connection.
func (s *source) copyRange(ctx context.Context, output io.Writer, start, end int64) error {
	client, buffer := s.snapshot.client, make([]byte, min(end-start, 128<<10))
	for start < end {
		err := client.retry(ctx, maxAttempts, func() error {
			body, stop, err := s.open(ctx, start, end)
			if err != nil {
				return err
			}
			defer func() { _ = body.Close() }()
			for before := start; start < stop; {
				count, readErr := body.Read(buffer[:min(int64(len(buffer)), stop-start)])
				if _, err := output.Write(buffer[:count]); err != nil {
					return err
				}
				start += int64(count)
				if readErr != nil && start < stop {
					cause := fmt.Errorf("cut off at byte %d: %w", start, readErr)
					return transient{error: cause, progressed: start > before}
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// open asks for as much of [start, end) as one request may. The body has the bytes from start up to stop.
func (s *source) open(ctx context.Context, start, end int64) (body io.ReadCloser, stop int64, err error) {
	stop = min(end, start+s.snapshot.client.longest)
	response, err := s.send(ctx, fmt.Sprintf("bytes=%d-%d", start, stop-1))
	if err != nil {
		return nil, 0, err
	}
	switch {
	case response.StatusCode == http.StatusPartialContent:
		if !strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", start)) {
			err = errors.New("the server sent other bytes than those asked for: check any mirror or proxy")
		}
	case s.streamed && start > mostSkipped:
		err = errors.New("the server ignores requests for ranges, which --stream needs: check any mirror or proxy")
	default: // a server that ignores ranges sends it all
		stop = end
		s.ignoresRanges.Store(true)
		if _, skipErr := io.CopyN(io.Discard, response.Body, start); skipErr != nil {
			err = transient{error: skipErr}
		}
	}
	if err != nil {
		_ = response.Body.Close()
		return nil, 0, err
	}
	return response.Body, stop, nil
}

func (s *source) send(ctx context.Context, byteRange string) (*http.Response, error) {
	client := s.snapshot.client
	if known := s.storage.Load(); known != nil {
		response, err := client.sendTo(ctx, http.MethodGet, known.String(), "", byteRange)
		if passing, is := errors.AsType[transient](err); err == nil || is && !passing.noContact {
			return response, err
		}
		s.storage.CompareAndSwap(known, nil)
	}
	response, err := client.send(ctx, http.MethodGet, s.snapshot.filePath(s.snapshot.commit, s.file), byteRange)
	if err == nil && response.Request.URL.Host != client.endpoint.Host {
		s.storage.Store(response.Request.URL)
	}
	return response, err
}
