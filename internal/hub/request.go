package hub

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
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
	for failures := 0; ; {
		err := attempt()
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		var passing transient
		if !errors.As(err, &passing) {
			return err
		}
		if passing.progressed {
			failures = 0
			continue
		}
		wait := c.backOff << failures
		if passing.wait != nil {
			wait = *passing.wait
		}
		if failures++; failures >= limit || wait > maxWait {
			return c.unreachable(passing)
		}
		if err := sleep(ctx, wait); err != nil {
			return err
		}
	}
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

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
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
	return c.sendTo(ctx, method, c.endpoint.String()+path, c.token, byteRange)
}

func (c *Client) sendTo(ctx context.Context, method, address, token, byteRange string) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		cancel(nil)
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
	watchdog := time.AfterFunc(c.stall, func() { cancel(fmt.Errorf("silent for %v", c.stall)) })
	response, err := c.http.Do(request)
	watchdog.Stop()
	if err != nil {
		cancel(nil)
		return nil, transient{error: withoutAddress(err), noContact: noContact(err)}
	}
	response.Body = &watchedBody{response.Body, watchdog, c.stall, cancel}
	if response.StatusCode >= 400 {
		_ = response.Body.Close()
		return nil, c.statusError(response)
	}
	return response, nil
}

// withoutAddress drops the URL from an error: a storage server's is long and carries a signature.
func withoutAddress(err error) error {
	if addressed := (*url.Error)(nil); errors.As(err, &addressed) {
		return addressed.Err
	}
	return err
}

func noContact(err error) bool {
	var network *net.OpError
	var certificate *tls.CertificateVerificationError
	return errors.As(err, &certificate) || errors.As(err, &network) && (network.Op == "dial" || network.Op == "proxyconnect")
}

// watchedBody cancels its request when one read takes longer than stall.
type watchedBody struct {
	body     io.ReadCloser
	watchdog *time.Timer
	stall    time.Duration
	cancel   context.CancelCauseFunc
}

func (b *watchedBody) Read(buffer []byte) (int, error) {
	b.watchdog.Reset(b.stall)
	defer b.watchdog.Stop()
	return b.body.Read(buffer)
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.body.Close()
}

// statusError says what a refusal means and what to do. The server's own words are left out, since they
// may repeat the token.
func (c *Client) statusError(response *http.Response) error {
	status, code := response.StatusCode, response.Header.Get("X-Error-Code")
	refused := status == http.StatusUnauthorized || status == http.StatusForbidden
	switch {
	case status == http.StatusTooManyRequests:
		return transient{error: errors.New("HTTP 429, too many requests: try later, or set HF_TOKEN"), wait: askedWait(response.Header)}
	case status == http.StatusRequestTimeout, status >= 500:
		return transient{error: fmt.Errorf("HTTP %d", status), wait: askedWait(response.Header)}
	case code == "GatedRepo" && c.token == "":
		return errors.New("the repository is gated: accept its terms on its Hub page, then set HF_TOKEN")
	case code == "GatedRepo":
		return errors.New("the repository is gated and your token has no access: accept its terms on its Hub page, and check HF_TOKEN")
	case code == "RevisionNotFound":
		return failure{"no such revision on the Hub: check the branch, tag or commit", ErrNotFound}
	case code == "EntryNotFound":
		return failure{"no such file on the Hub", ErrNotFound}
	case refused && response.Request.URL.Host != c.endpoint.Host:
		return fmt.Errorf("%s, where the Hub keeps the file, refused access (HTTP %d): check that your network allows that host", response.Request.URL.Host, status)
	case status == http.StatusNotFound, status == http.StatusUnauthorized && c.token == "":
		// Without a token, the Hub answers 401 for a repository that does not exist.
		return failure{fmt.Sprintf("not found on the Hub (HTTP %d): check the name; a private repository needs HF_TOKEN", status), ErrNotFound}
	case status == http.StatusUnauthorized:
		return errors.New("the Hub did not accept your token (HTTP 401): check the name, and HF_TOKEN or the saved token")
	case status == http.StatusForbidden:
		return fmt.Errorf("%s refused access (HTTP 403): check the name, and that HF_TOKEN may read this repository", c.endpoint.Host)
	}
	return fmt.Errorf("%s answered HTTP %d", response.Request.URL.Host, status)
}

var rateLimitReset = regexp.MustCompile(`;\s*t=(\d+)`)

// askedWait reads Retry-After, in seconds or as a date, or else the reset time in the Hub's RateLimit header.
func askedWait(header http.Header) *time.Duration {
	value := header.Get("Retry-After")
	if match := rateLimitReset.FindStringSubmatch(header.Get("RateLimit")); value == "" && match != nil {
		value = match[1]
	}
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return new(time.Duration(seconds) * time.Second)
	}
	if date, err := http.ParseTime(value); err == nil {
		return new(max(0, time.Until(date)))
	}
	return nil
}

// outage remembers a failed first contact, so that a run which needs several things waits for it once.
type outage struct {
	err   error
	until time.Time
}

// contact is retry for the first request about a repository. It soon gives up when no connection can be
// made, and at once when the cache can stand in.
func (c *Client) contact(ctx context.Context, cached bool, attempt func() error) error {
	if c.offline {
		return failure{"HF_HUB_OFFLINE is set", ErrUnreachable}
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
		if passing := (transient{}); errors.As(err, &passing) && passing.noContact && ctx.Err() == nil {
			if unconnected++; unconnected == 2 {
				err = c.unreachable(err)
				c.outage.Store(&outage{err, time.Now().Add(30 * time.Second)})
			}
		}
		return err
	})
}
