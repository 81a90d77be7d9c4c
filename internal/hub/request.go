package hub

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/moeval/moeval/internal/retry"
)

const (
	// maxAttempts bounds the attempts in a row that bring no new bytes.
	maxAttempts = 7
	// maxWait is the longest Retry-After that is waited out. The Hub's rate limits reset every five minutes.
	maxWait = 6 * time.Minute
)

// failure is an error with a full message of its own that still matches ErrNotFound or ErrUnreachable.
type failure struct {
	message string
	kind    error
}

func (f failure) Error() string { return f.message }
func (f failure) Unwrap() error { return f.kind }

// transient is an error that another attempt may not meet.
type transient struct {
	error
	wait       *time.Duration // what the server asked for, if it did
	noContact  bool           // no connection was made
	progressed bool           // the attempt brought new bytes before it failed
}

// retry calls attempt until it succeeds, fails for good or has failed transiently limit times in a row.
func (c *Client) retry(ctx context.Context, limit int, attempt func() error) error {
	backoff := retry.Backoff{First: c.backOff, Longest: math.MaxInt64}
	failures := 0
	return retry.Do(ctx, func() error {
		err := attempt()
		passing, isTransient := errors.AsType[transient](err)
		if !isTransient || ctx.Err() != nil {
			return err
		}
		if passing.progressed {
			failures = 0
			return retry.Again{}
		}
		wait := backoff.Pause(failures, passing.wait)
		failures++
		if failures >= limit || wait > maxWait {
			return c.unreachable(passing)
		}
		if wait > 0 {
			c.announce(ctx, wait, "%s: %v; trying again in %v", c.endpoint.Host, passing, wait.Round(time.Second/10))
		}
		return retry.Again{Pause: wait}
	})
}

func (c *Client) unreachable(cause error) error {
	return failure{c.redact(fmt.Sprintf("no usable answer from %s (%v)", c.endpoint.Host, cause)), ErrUnreachable}
}

func (c *Client) redact(message string) string {
	if c.token == "" {
		return message
	}
	return strings.ReplaceAll(message, c.token, "***")
}

// checkRedirect keeps the token at the endpoint. net/http alone would pass it to subdomains and other ports.
func (c *Client) checkRedirect(next *http.Request, earlier []*http.Request) error {
	if next.Method == http.MethodHead && next.Response.Header.Get("X-Linked-Size") != "" {
		return http.ErrUseLastResponse // the Hub has described the file; the storage server has nothing to add
	}
	if len(earlier) >= 10 {
		return errors.New("too many redirects")
	}
	if next.URL.Scheme != c.endpoint.Scheme || next.URL.Host != c.endpoint.Host {
		next.Header.Del("Authorization")
	}
	return nil
}

// send makes one request for a path under the endpoint. byteRange is a Range header, or "".
// The response has a status below 400, and reads of its body give up when the server falls silent.
func (c *Client) send(ctx context.Context, method, path, byteRange string) (*http.Response, error) {
	address := c.endpoint.String() + path
	if c.token == "" || c.anonymous.Load() {
		return c.sendTo(ctx, method, address, "", byteRange)
	}
	response, err := c.sendTo(ctx, method, address, c.token, byteRange)
	if denied, is := errors.AsType[denial](err); !is || denied.status != http.StatusUnauthorized {
		return response, err
	}
	// A login from a browser expires, and what is public needs none.
	response, publicErr := c.sendTo(ctx, method, address, "", byteRange)
	if _, passing := errors.AsType[transient](publicErr); passing {
		return nil, publicErr
	} else if publicErr != nil {
		return nil, err
	}
	if !c.anonymous.Swap(true) {
		c.notify(ctx, "%s did not accept your token, which may have expired; going on without it", c.endpoint.Host)
	}
	return response, nil
}

func (c *Client) sendTo(ctx context.Context, method, address, token, byteRange string) (*http.Response, error) {
	response, err := c.do(ctx, method, address, token, byteRange)
	if err == nil && response.StatusCode >= 400 {
		_ = response.Body.Close()
		return nil, c.statusError(response)
	}
	return response, err
}

// do makes a request under a watchdog, which also follows the reads of the response's body.
func (c *Client) do(ctx context.Context, method, address, token, byteRange string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, withoutAddress(err)
	}
	request.Header.Set("User-Agent", "moeval")
	request.Header.Set("Accept-Encoding", "identity")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	if byteRange != "" {
		request.Header.Set("Range", byteRange)
	}
	ctx, watchdog := c.watch(ctx, request.URL.Host)
	response, err := c.http.Do(request.WithContext(ctx))
	if err != nil {
		watchdog.release()
		return nil, transient{error: withoutAddress(err), noContact: noContact(err)}
	}
	watchdog.stop()
	response.Body = watchedBody{response.Body, watchdog}
	return response, nil
}

// withoutAddress drops the URL from an error: a storage server's is long and carries a signature.
func withoutAddress(err error) error {
	if addressed, is := errors.AsType[*url.Error](err); is {
		return addressed.Err
	}
	return err
}

func noContact(err error) bool {
	var network *net.OpError
	var certificate *tls.CertificateVerificationError
	return errors.As(err, &certificate) ||
		errors.As(err, &network) && (network.Op == "dial" || network.Op == "proxyconnect")
}

// outage remembers a failed first contact, so that a run which needs several things waits for it once.
type outage struct {
	err   error
	until time.Time
}

// contact is retry for the first request about a repository. It soon gives up when no connection can be
// made, and at once when the cache can stand in.
func (c *Client) contact(ctx context.Context, cached bool, attempt func() error) error {
	if c.offline != "" {
		return failure{c.offline + " is set", ErrUnreachable}
	}
	if known := c.outage.Load(); known != nil && time.Now().Before(known.until) {
		return known.err
	}
	limit, unconnected := maxAttempts, 0
	if cached {
		limit = 1
	}
	return c.retry(ctx, limit, func() error {
		err := attempt()
		if passing, is := errors.AsType[transient](err); is && passing.noContact && ctx.Err() == nil {
			unconnected++
			if unconnected == 2 {
				err = c.unreachable(err)
				c.outage.Store(&outage{err, time.Now().Add(30 * time.Second)})
			}
		}
		return err
	})
}
