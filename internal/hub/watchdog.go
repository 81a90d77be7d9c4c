package hub

import (
	"context"
	"fmt"
	"io"
	"time"
)

// watchdog follows the silences of one request: it tells of one that grows long, and then cancels the request.
type watchdog struct {
	stall         time.Duration
	notice, limit *time.Timer
	cancel        context.CancelCauseFunc
}

// noticeShare is the part of the longest silence after which the user is told: 5 of 30 seconds.
const noticeShare = 6

// watch returns the context for a request to a host, whose first silence starts now.
func (c *Client) watch(ctx context.Context, host string) (context.Context, *watchdog) {
	ctx, cancel := context.WithCancelCause(ctx)
	left := c.stall - c.stall/noticeShare
	return ctx, &watchdog{
		stall: c.stall, cancel: cancel,
		notice: time.AfterFunc(c.stall/noticeShare, func() {
			c.announce(ctx, left, "%s is slow to answer; waiting up to %v more", host, left.Round(time.Second))
		}),
		limit: time.AfterFunc(c.stall, func() { cancel(fmt.Errorf("silent for %v", c.stall)) }),
	}
}

func (w *watchdog) start() {
	w.notice.Reset(w.stall / noticeShare)
	w.limit.Reset(w.stall)
}

func (w *watchdog) stop() {
	w.notice.Stop()
	w.limit.Stop()
}

// release ends the request.
func (w *watchdog) release() {
	w.stop()
	w.cancel(nil)
}

// watchedBody has each read watched.
type watchedBody struct {
	body io.ReadCloser
	*watchdog
}

func (b watchedBody) Read(buffer []byte) (int, error) {
	b.start()
	defer b.stop()
	return b.body.Read(buffer)
}

func (b watchedBody) Close() error {
	defer b.release()
	return b.body.Close()
}
