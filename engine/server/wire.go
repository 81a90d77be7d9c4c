package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"
)

// largestOnWire bounds a reply that is kept, and so a stream that never ends.
const largestOnWire = 64 << 20

// Wire sends requests to a server that is itself under test: each exactly once, on a connection of its own, and
// with no redirect followed.
type Wire struct {
	Address
	transport *transport
}

// Exchange is a request and what came back, without the key.
type Exchange struct {
	Method, URL, Request string
	Status               int // 0 if no answer began
	Reply                string
	Err                  error // why there is no reply, or not all of it
	Seconds              float64
}

// NewWire reads a server's URL, and sends nothing.
func NewWire(name string) (*Wire, error) {
	if !Is(name) {
		return nil, errors.New("a server's URL starts with http:// or https://")
	}
	address, err := Parse(name)
	if err != nil {
		return nil, err
	}
	t := newTransport(1, 0, 0)
	t.http.Transport.(*http.Transport).DisableKeepAlives = true
	t.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	t.findKey(address)
	return &Wire{address, t}, nil
}

// Model is the name after # in the URL, if any.
func (w *Wire) Model() string { return w.model }

// Root is the URL of the server's own routes.
func (w *Wire) Root() string { return w.root }

// Send gets a route if the body is nil, and else posts to it. Routes under /v1 are OpenAI's.
func (w *Wire) Send(ctx context.Context, route string, body []byte) Exchange {
	e := Exchange{Method: http.MethodGet, URL: w.root + route, Request: string(body)}
	if rest, standard := strings.CutPrefix(route, "/v1"); standard {
		e.URL = w.base + rest
	}
	if body != nil {
		e.Method = http.MethodPost
	}
	start := time.Now()
	got, err := w.transport.roundTrip(ctx, e.URL, body, largestOnWire)
	e.Seconds = time.Since(start).Seconds()
	e.Status, e.Reply = got.status, string(got.body)
	// A stand-in such as "x" or "none", which servers without keys are given, also occurs in honest replies.
	if len(w.transport.key) >= 8 || e.Status != http.StatusOK {
		e.Reply = w.transport.redact(e.Reply)
	}
	if err != nil {
		e.Err = cmp.Or(context.Cause(ctx), err)
	}
	return e
}
