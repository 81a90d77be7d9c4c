package hub

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"time"

	"github.com/moeval/moeval/internal/retry"
)

// denial is the Hub's refusal to show a repository. An expired login gets one too, so a cached copy may stand in.
type denial struct {
	error
	status int
}

func (d denial) Unwrap() error { return d.error }

// statusError says what a refusal means and what to do. The server's own words are left out, since they
// may repeat the token.
func (c *Client) statusError(response *http.Response) error {
	status, code, host := response.StatusCode, response.Header.Get("X-Error-Code"), response.Request.URL.Host
	refused := status == http.StatusUnauthorized || status == http.StatusForbidden
	switch {
	case status == http.StatusTooManyRequests:
		cause := errors.New("HTTP 429, too many requests: try later, or set HF_TOKEN")
		return transient{error: cause, wait: askedWait(response)}
	case status == http.StatusRequestTimeout, status >= 500:
		return transient{error: fmt.Errorf("HTTP %d", status), wait: askedWait(response)}
	case code == "RevisionNotFound":
		return failure{"no such revision on the Hub: check the branch, tag or commit", ErrNotFound}
	case code == "EntryNotFound":
		return failure{"no such file on the Hub", ErrNotFound}
	case refused && code != "GatedRepo" && host != c.endpoint.Host:
		return fmt.Errorf("%s, where the Hub keeps the file, refused access (HTTP %d): "+
			"check that your network allows that host", host, status)
	case refused, status == http.StatusNotFound:
		return denial{c.explainDenial(status, code == "GatedRepo"), status}
	}
	return fmt.Errorf("%s answered HTTP %d", host, status)
}

func (c *Client) explainDenial(status int, gated bool) error {
	token := "HF_TOKEN"
	if isOn(noTokenVariable) {
		token += ", without " + noTokenVariable
	}
	switch {
	case gated && c.token == "":
		return errors.New("the repository is gated: accept its terms on its Hub page, then set " + token)
	case gated:
		return errors.New("the repository is gated and your token has no access: " +
			"accept its terms on its Hub page, and check HF_TOKEN")
	case status == http.StatusNotFound, status == http.StatusUnauthorized && c.token == "":
		// Without a token, the Hub answers 401 for a repository that does not exist.
		advice := "check the name; a private repository needs " + token
		return failure{fmt.Sprintf("not found on the Hub (HTTP %d): %s", status, advice), ErrNotFound}
	case status == http.StatusUnauthorized:
		return errors.New("the Hub did not accept your token (HTTP 401): " +
			"check the name and HF_TOKEN, or renew an expired login with `hf auth login`")
	}
	return fmt.Errorf("%s refused access (HTTP 403): check the name, and that HF_TOKEN may read this repository",
		c.endpoint.Host)
}

// The Hub sends RateLimit with any answer: the requests that remain, and the seconds until the count starts again.
var exhaustedLimit = regexp.MustCompile(`;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+)`)

// askedWait reads the time until a rate limit that has run out is reset, or else Retry-After, in seconds or as a date.
func askedWait(response *http.Response) *time.Duration {
	value := response.Header.Get("Retry-After")
	match := exhaustedLimit.FindStringSubmatch(response.Header.Get("RateLimit"))
	if match != nil && response.StatusCode == http.StatusTooManyRequests {
		value = match[1]
	}
	return retry.ParseAfter(value)
}
