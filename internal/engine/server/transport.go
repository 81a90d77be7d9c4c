package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"
)

const (
	firstPause, longestPause = 500 * time.Millisecond, time.Minute
	largestReply             = 1 << 30
	// After deadAfter requests in a row have spent their retries, each further one gets a single try,
	// until one is answered.
	deadAfter = 3
)

// transport sends JSON, with the key, time-outs and retries.
type transport struct {
	http         *http.Client
	key, keyName string
	timeout      time.Duration
	retries      int
	pause        time.Duration // before the first retry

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
	}
}

// findKey lets an empty MOEVAL_API_KEY keep OpenAI's key from a server that should not see it.
func (t *transport) findKey() {
	for _, t.keyName = range []string{"MOEVAL_API_KEY", "OPENAI_API_KEY"} {
		if key, set := os.LookupEnv(t.keyName); set {
			t.key = strings.TrimSpace(key)
			return
		}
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
}

// call decodes the server's answer into reply.
func (t *transport) call(ctx context.Context, r request, reply any) error {
	if silences := t.silences.Load(); silences >= t.hungAfter {
		return fmt.Errorf("not sent, since %d requests in a row had no answer within %v", silences, t.timeout)
	}
	for try := 0; ; try++ {
		fault := t.try(ctx, r, reply)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case fault == nil || fault.status != 0 && !fault.transient:
			t.failures.Store(0)
			t.silences.Store(0)
			if fault == nil {
				return nil
			}
			return fault
		case fault.transient && try < t.retries && !r.once && (fault.status == http.StatusTooManyRequests || t.failures.Load() < deadAfter):
			pause := min(t.pause<<min(try, 10), longestPause)
			// Requests that failed together should not come back together.
			if pause -= rand.N(pause/4 + 1); fault.retryAfter != nil {
				pause = min(*fault.retryAfter, longestPause)
			}
			select {
			case <-time.After(pause):
			case <-ctx.Done():
				return ctx.Err()
			}
			continue
		case r.probe || fault.status == http.StatusTooManyRequests:
		case fault.timedOut:
			t.silences.Add(1)
		default:
			t.failures.Add(1)
		}
		if try > 0 {
			fault.message += fmt.Sprintf(" (tried %d times)", try+1)
		}
		return fault
	}
}

func (t *transport) try(ctx context.Context, r request, reply any) *failure {
	timeout := t.timeout
	if r.probe {
		timeout = min(timeout, probeTimeout)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	outgoing, err := t.prepare(ctx, r)
	if err != nil {
		return &failure{message: t.quote(err.Error())}
	}
	var body []byte
	response, err := t.http.Do(outgoing)
	if err == nil {
		if response.ContentLength <= largestReply {
			body, err = io.ReadAll(io.LimitReader(response.Body, largestReply+1))
		}
		_ = response.Body.Close() // all that matters has been read
		if max(response.ContentLength, int64(len(body))) > largestReply {
			return &failure{status: response.StatusCode, message: fmt.Sprintf("the reply is longer than %d MiB, which is the limit", largestReply>>20)}
		}
	}
	if err == nil {
		return t.read(response, body, reply)
	}
	if ctx.Err() != nil {
		return &failure{message: fmt.Sprintf("no answer within %v", timeout), timedOut: true}
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "dial" {
		return &failure{message: "the server cannot be reached: " + t.quote(err.Error()), transient: !r.probe}
	}
	return &failure{message: "the connection failed: " + t.quote(err.Error()), transient: true}
}

func (t *transport) prepare(ctx context.Context, r request) (*http.Request, error) {
	method, body := http.MethodGet, []byte(nil)
	if r.body != nil {
		var err error
		if body, err = json.Marshal(r.body); err != nil {
			return nil, err
		}
		method = http.MethodPost
	}
	return t.newRequest(ctx, method, r.url, body)
}

func (t *transport) newRequest(ctx context.Context, method, location string, body []byte) (*http.Request, error) {
	outgoing, err := http.NewRequestWithContext(ctx, method, location, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	outgoing.Header.Set("User-Agent", "moeval")
	if body != nil {
		outgoing.Header.Set("Content-Type", "application/json")
	}
	if t.key != "" {
		outgoing.Header.Set("Authorization", "Bearer "+t.key)
	}
	return outgoing, nil
}
