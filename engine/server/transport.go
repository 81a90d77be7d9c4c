package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/internal/retry"
	"github.com/moeval/moeval/internal/secrets"
)

const (
	firstPause, longestPause = 500 * time.Millisecond, time.Minute
	largestReply             = 1 << 30
	// After deadAfter requests in a row have spent their retries, each further one gets a single try,
	// until one is answered.
	deadAfter = 3
	// tokensPerTimeout is how much of a response the default time-out allows for: under 5 tokens a second.
	tokensPerTimeout = 16384
)

// transport sends JSON, with the key, time-outs and retries.
type transport struct {
	http         *http.Client
	key, keyName string
	secrets      secrets.Set   // the key, in its spellings
	timeout      time.Duration // 0 for the default
	retries      int
	pause        time.Duration // before the first retry
	gate         *gate
	answered     atomic.Pointer[time.Time] // when the model last finished one of our requests

	// The requests that have failed, and those that have timed out, since the server last answered.
	failures, silences atomic.Int64
	// hungAfter such silences, nothing more is sent: even a single try costs a whole time-out.
	hungAfter int64
}

func newTransport(concurrency int, timeout time.Duration, retries int) *transport {
	connections := http.DefaultTransport.(*http.Transport).Clone()
	connections.MaxIdleConnsPerHost = concurrency
	// Servers drop an idle connection after 5 s, and a request sent on it at that moment is lost.
	connections.IdleConnTimeout = 2 * time.Second
	return &transport{
		http:    &http.Client{Transport: connections, CheckRedirect: checkRedirect},
		timeout: timeout, retries: retries, pause: firstPause, hungAfter: int64(max(8, 2*concurrency)),
		gate: newGate(concurrency),
	}
}

// checkRedirect is stricter than net/http, which lets the key follow to a subdomain or another port.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	if len(earlier) >= 5 || next.Method != earlier[0].Method {
		return http.ErrUseLastResponse
	}
	for _, hop := range earlier {
		if hop.URL.Scheme != next.URL.Scheme || hop.URL.Host != next.URL.Host {
			next.Header.Del("Authorization")
		}
	}
	return nil
}

type request struct {
	url  string
	body object // nil for GET
	// A probe has a short time-out, is not repeated if nothing listens, and says nothing of the server's health.
	probe bool
	once  bool // no retries
	// tokens is the most that the model may generate. If it is above 0, the request waits its turn at the gate.
	tokens int
}

// call decodes the server's answer into reply.
func (t *transport) call(ctx context.Context, r request, reply any) error {
	backoff := retry.Backoff{First: t.pause, Longest: longestPause, Jitter: true}
	var tries, retried int
	var timedOutAlone, serverFailed bool
	return retry.Do(ctx, func() error {
		tries++
		fault, narrowed := t.tryInTurn(ctx, r, reply, serverFailed)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if fault == nil || fault.status != 0 && !fault.transient {
			t.failures.Store(0)
			t.silences.Store(0)
		}
		if fault == nil {
			return nil
		}
		serverFailed = serverFailed || fault.ofServer()
		if fault.timedOut && !r.probe && !timedOutAlone {
			t.silences.Add(1)
		}
		mayRetry := retried < t.retries && !r.once
		busy := fault.status == http.StatusTooManyRequests
		switch {
		case narrowed:
			return retry.Again{} // it was our own doing, and costs no retry
		case fault.timedOut && mayRetry && !r.probe && !timedOutAlone && t.silences.Load() <= deadAfter:
			retried++
			timedOutAlone = true
			return retry.Again{}
		case fault.transient && mayRetry && (busy || t.failures.Load() < deadAfter):
			pause := backoff.Pause(retried, fault.retryAfter)
			retried++
			return retry.Again{Pause: pause}
		case fault.transient && !r.probe && !busy:
			t.failures.Add(1)
		}
		if tries > 1 {
			fault.message += fmt.Sprintf(" (tried %d times)", tries)
		}
		return fault
	})
}

// tryInTurn also reports whether the try's failure has narrowed the gate. serverFailed says that an earlier try met
// a fault of the server's: if that recurs, others in flight may be its cause, whatever the server's words.
func (t *transport) tryInTurn(ctx context.Context, r request, reply any, serverFailed bool) (*failure, bool) {
	if r.tokens == 0 {
		return t.try(ctx, r, reply), false
	}
	turn, err := t.gate.enter(ctx)
	if err != nil {
		return &failure{message: err.Error()}, false
	}
	fault := t.try(ctx, r, reply)
	if fault == nil || fault.unreadable {
		t.answered.Store(new(time.Now()))
	}
	recurs := fault != nil && serverFailed && fault.ofServer()
	crowded := fault != nil && (fault.cacheFull || fault.timedOut || recurs) && ctx.Err() == nil
	return fault, t.gate.leave(turn, crowded)
}

// patience is how long a request waits for a silent server.
func (t *transport) patience(r request) time.Duration {
	switch {
	case r.probe:
		return min(cmp.Or(t.timeout, probeTimeout), probeTimeout)
	case t.timeout > 0:
		return t.timeout
	}
	return llm.DefaultTimeout * time.Duration(max(1, (r.tokens+tokensPerTimeout-1)/tokensPerTimeout))
}

// watch cancels a try once its patience is spent. A request that makes the model work may be waiting in the
// server's queue, so its time begins anew whenever another is answered.
func (t *transport) watch(ctx context.Context, cancel func(), r request) {
	for left := t.patience(r); left > 0; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(left):
		}
		left = 0
		if answered := t.answered.Load(); answered != nil && r.tokens > 0 {
			left = t.patience(r) - time.Since(*answered)
		}
	}
	cancel()
}

func (t *transport) try(ctx context.Context, r request, reply any) *failure {
	if silences := t.silences.Load(); silences >= t.hungAfter {
		return &failure{message: fmt.Sprintf("not sent, since %d requests in a row had no answer in time", silences)}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go t.watch(ctx, cancel, r)
	var sent []byte
	if r.body != nil {
		var err error
		sent, err = json.Marshal(r.body)
		if err != nil {
			return &failure{message: t.quote(err.Error())}
		}
	}
	got, err := t.roundTrip(ctx, r.url, sent, largestReply)
	if errors.Is(err, errTooLong) {
		return &failure{status: got.status, message: err.Error()}
	}
	if err == nil {
		return t.read(got, reply)
	}
	if ctx.Err() != nil {
		return &failure{message: fmt.Sprintf("no answer within %v", t.patience(r)), timedOut: true}
	}
	if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "dial" {
		return &failure{message: "the server cannot be reached: " + t.quote(err.Error()), transient: !r.probe}
	}
	return &failure{message: "the connection failed: " + t.quote(err.Error()), transient: true}
}

var errTooLong = errors.New("the reply is longer")

type answer struct {
	status int // 0 if none began
	header http.Header
	body   []byte
}

// roundTrip gets a URL if the body is nil, and else posts to it.
func (t *transport) roundTrip(ctx context.Context, location string, body []byte, largest int64) (answer, error) {
	outgoing, err := http.NewRequestWithContext(ctx, http.MethodGet, location, bytes.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	outgoing.Header.Set("User-Agent", "moeval")
	if body != nil {
		outgoing.Method = http.MethodPost
		outgoing.Header.Set("Content-Type", "application/json")
	}
	if t.key != "" {
		outgoing.Header.Set("Authorization", "Bearer "+t.key)
	}
	response, err := t.http.Do(outgoing)
	if wrapped, failed := errors.AsType[*url.Error](err); failed {
		return answer{}, wrapped.Err // the only kind that Do returns
	}
	defer func() { _ = response.Body.Close() }() // all that matters has been read
	got := answer{status: response.StatusCode, header: response.Header}
	if response.ContentLength <= largest {
		got.body, err = io.ReadAll(io.LimitReader(response.Body, largest+1))
	}
	if max(response.ContentLength, int64(len(got.body))) > largest {
		err = fmt.Errorf("%w than %d MiB, which is the limit", errTooLong, largest>>20)
	}
	return got, err
}
