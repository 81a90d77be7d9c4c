package hub

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// listener receives the notices of every client under one context, one at a time.
type listener struct {
	tell  func(text string)
	mutex sync.Mutex
	until time.Time // the end of the last wait that was announced
}

type listenerKey struct{}

// WithNotices returns a context under which a client tells of what the user could not otherwise see: that it is
// waiting, and why, or that it has used something other than what the Hub holds now.
func WithNotices(ctx context.Context, tell func(text string)) context.Context {
	return context.WithValue(ctx, listenerKey{}, &listener{tell: tell})
}

func (c *Client) notify(ctx context.Context, format string, arguments ...any) {
	if l, listening := ctx.Value(listenerKey{}).(*listener); listening {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		l.tell(c.redact(fmt.Sprintf(format, arguments...)))
	}
}

// announce is notify for a wait of some length. Requests that run side by side meet the same trouble together,
// so a wait that ends about when an announced one does is not announced again.
func (c *Client) announce(ctx context.Context, wait time.Duration, format string, arguments ...any) {
	l, listening := ctx.Value(listenerKey{}).(*listener)
	if !listening {
		return
	}
	l.mutex.Lock()
	isNew := time.Now().Add(wait / 2).After(l.until)
	if isNew {
		l.until = time.Now().Add(wait)
	}
	l.mutex.Unlock()
	if isNew {
		c.notify(ctx, format, arguments...)
	}
}
