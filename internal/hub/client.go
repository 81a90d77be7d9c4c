// Package hub downloads models and data files from the Hugging Face Hub. It keeps them in the cache
// layout of the Python client, huggingface_hub, so that either one finds what the other fetched.
package hub

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

var (
	// ErrNotFound marks a repository, revision or file that the Hub does not have.
	ErrNotFound = errors.New("not found on the Hub")
	// ErrUnreachable marks a Hub that gave no usable answer, or that HF_HUB_OFFLINE rules out.
	ErrUnreachable = errors.New("the Hub cannot be reached")
)

// Progress is told how many bytes of a file have arrived. Files come one at a time, and a file that
// is already cached is not reported.
type Progress func(file string, done, total int64)

// Client talks to one Hub and keeps one cache. It is safe for concurrent use.
type Client struct {
	endpoint *url.URL
	token    string
	cache    string
	offline  string // the variable that rules out the network, or ""
	progress Progress
	setupErr error // a fault in the environment, reported on first use

	http        *http.Client
	stall       time.Duration // the longest silence allowed before or within a response
	backOff     time.Duration // the first wait between attempts; it doubles
	longest     int64         // the most bytes asked for in one request
	streamBytes int64         // the constant, but in tests
	symlink     func(target, link string) error
	outage      atomic.Pointer[outage]
	// anonymous is set once the Hub has refused the token, and answered the same request without it.
	anonymous atomic.Bool
}

// longestRange keeps requests far below the hundreds of gigabytes at which the Hub's storage may answer HTTP 400.
const longestRange = 256 << 20

// noTokenVariable keeps the Python client from sending any token that its caller did not pass.
const noTokenVariable = "HF_HUB_DISABLE_IMPLICIT_TOKEN"

// New returns a client set up from the variables that the Python client reads: HF_ENDPOINT, HF_TOKEN (else the token
// file), HF_HUB_DISABLE_IMPLICIT_TOKEN, HF_HOME, HF_HUB_CACHE, HF_HUB_OFFLINE (else TRANSFORMERS_OFFLINE) and
// HF_HUB_DOWNLOAD_TIMEOUT. progress may be nil.
func New(progress Progress) *Client {
	if progress == nil {
		progress = func(string, int64, int64) {}
	}
	c := &Client{
		token:       token(),
		cache:       cacheFolder(),
		offline:     offlineVariable(),
		progress:    progress,
		stall:       30 * time.Second,
		backOff:     500 * time.Millisecond,
		longest:     longestRange,
		streamBytes: streamBytes,
		symlink:     os.Symlink,
	}
	if seconds, err := strconv.ParseInt(variable("HF_HUB_DOWNLOAD_TIMEOUT"), 10, 32); err == nil && seconds > 0 {
		c.stall = time.Duration(seconds) * time.Second
	}
	c.endpoint, c.setupErr = endpoint()
	if c.cache == "" {
		c.setupErr = errors.New("no home folder to keep downloads in: set HF_HOME")
	}
	c.http = &http.Client{
		CheckRedirect: c.checkRedirect,
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			TLSHandshakeTimeout: 20 * time.Second,
			MaxIdleConnsPerHost: 4 * fetchers,
			IdleConnTimeout:     30 * time.Second,
			DisableCompression:  true, // ranges and checksums are of the stored bytes
		},
	}
	return c
}

// variable returns the first of the environment variables that is set.
func variable(names ...string) string {
	for _, name := range names {
		if value := strings.TrimSpace(os.Getenv(name)); value != "" {
			return value
		}
	}
	return ""
}

func isOn(name string) bool {
	return slices.Contains([]string{"1", "on", "yes", "true"}, strings.ToLower(variable(name)))
}

func offlineVariable() string {
	name := "HF_HUB_OFFLINE"
	if variable(name) == "" {
		name = "TRANSFORMERS_OFFLINE"
	}
	if !isOn(name) {
		return ""
	}
	return name
}

var variablePattern = regexp.MustCompile(`\$(\w+|\{[^}]*\})`)

// expand resolves a leading "~", $NAME and ${NAME}, which job files and container settings leave as they are.
// As in the Python client, a variable that is not set stays in the path.
func expand(path string) string {
	return variablePattern.ReplaceAllStringFunc(expandHome(path), func(reference string) string {
		if value, set := os.LookupEnv(strings.Trim(reference, "${}")); set {
			return value
		}
		return reference
	})
}

func expandHome(path string) string {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, path[1:])
}

// inHome returns the path of name under HF_HOME, or "" if there is no such folder.
func inHome(name string) string {
	if home := variable("HF_HOME"); home != "" {
		return expand(home + "/" + name)
	}
	if cache := variable("XDG_CACHE_HOME"); cache != "" {
		return expand(cache + "/huggingface/" + name)
	}
	return expandHome("~/.cache/huggingface/" + name)
}

func cacheFolder() string {
	if folder := variable("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"); folder != "" {
		return expand(folder)
	}
	return inHome("hub")
}

// Cache is the folder that downloads are kept in.
func (c *Client) Cache() string { return c.cache }

func token() string {
	if isOn(noTokenVariable) {
		return ""
	}
	if value := variable("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"); value != "" {
		return value
	}
	path := cmp.Or(expand(variable("HF_TOKEN_PATH")), inHome("token"))
	content, _ := os.ReadFile(path) // no file means no token
	return strings.TrimSpace(string(content))
}

func endpoint() (*url.URL, error) {
	address := cmp.Or(variable("HF_ENDPOINT"), "https://huggingface.co")
	parsed, err := url.Parse(strings.TrimRight(address, "/"))
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("HF_ENDPOINT is not an address such as https://huggingface.co")
	}
	return parsed, nil
}
