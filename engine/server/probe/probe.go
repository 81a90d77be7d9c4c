// Package probe puts questions to a server that is under test, in its dialect, and reads the evidence in its
// replies. It never retries, since a first try may have warmed a cache, and it judges nothing.
package probe

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/moeval/moeval/engine/server"
	"github.com/moeval/moeval/internal/secrets"
)

// The dialects. Unknown is any other OpenAI-compatible server.
const (
	Llaminar    = "llaminar"
	LlamaServer = server.LlamaServer
	VLLM        = server.VLLM
	SGLang      = server.SGLang
	Unknown     = server.OpenAI
)

// Dialects are those that a user can name.
var Dialects = []string{Llaminar, LlamaServer, VLLM, SGLang}

const chatRoute = "/v1/chat/completions"

// Object is a JSON object.
type Object = map[string]any

// Exchange is a request and its reply.
type Exchange = server.Exchange

// ErrTimeout is wrapped by the error of whatever was not done in time, and ErrConnection by that of a request
// whose connection failed.
var (
	ErrTimeout    = errors.New("timed out")
	ErrConnection = errors.New("the connection failed")
)

// Refusal is a server's error.
type Refusal struct {
	Status        int
	Type, Message string
	Described     bool // the body is an error in JSON
}

func (r *Refusal) Error() string {
	if r.Status == http.StatusUnauthorized || r.Status == http.StatusForbidden {
		return fmt.Sprintf("HTTP %d: the server wants its API key in MOEVAL_API_KEY", r.Status)
	}
	return fmt.Sprintf("HTTP %d: %s", r.Status, Excerpt(cmp.Or(r.Message, http.StatusText(r.Status))))
}

// Excerpt makes a server's words fit for a message.
func Excerpt(text string) string {
	const longest = 200
	line := []rune(strings.Join(strings.Fields(text), " "))
	if len(line) > longest {
		return string(line[:longest]) + "…"
	}
	return string(line)
}

// Client is one server. It is not safe for concurrent use.
type Client struct {
	Dialect string // empty until Identify, unless it is known
	Window  int    // the context length that the server reports; 0 if it does not
	Timeout time.Duration
	// Keep is given each exchange before it is read.
	Keep func(Exchange)
	// Secrets are taken out of every exchange.
	Secrets *secrets.Set

	wire  *server.Wire
	model string
}

// New reads a server's URL, and sends nothing.
func New(location string) (*Client, error) {
	wire, err := server.NewWire(location)
	if err != nil {
		return nil, err
	}
	return &Client{wire: wire, model: wire.Model(), Secrets: &secrets.Set{}}, nil
}

// Root is the server's URL.
func (c *Client) Root() string { return c.wire.Root() }

// Name is the same for two clients of one model on one server.
func (c *Client) Name() string {
	return strings.Replace(c.Root(), "//localhost", "//127.0.0.1", 1) + "#" + c.wire.Model()
}

// Host is the server's machine.
func (c *Client) Host() string {
	location, _ := url.Parse(c.wire.Root()) // NewWire has parsed it
	return location.Hostname()
}

// WithTimeout returns a context whose cause says what was not done in time.
func WithTimeout(ctx context.Context, limit time.Duration, what string) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w: %s within %v", ErrTimeout, what, limit))
}

func (c *Client) send(ctx context.Context, route string, body []byte) (Exchange, error) {
	ctx, cancel := WithTimeout(ctx, c.Timeout, "no whole answer")
	defer cancel()
	exchange := c.exchange(ctx, route, body)
	c.Keep(exchange)
	return exchange, trouble(ctx, exchange)
}

// exchange hides the secrets before anything reads the reply, since an excerpt could cut one in two.
func (c *Client) exchange(ctx context.Context, route string, body []byte) Exchange {
	e := c.wire.Send(ctx, route, body)
	e.URL, e.Request, e.Err = c.Secrets.Hide(e.URL), c.Secrets.Hide(e.Request), c.Secrets.HideError(e.Err)
	if body != nil && e.Status == http.StatusOK { // the model's own words, which are to be judged
		e.Reply = c.Secrets.Hide(e.Reply)
	} else { // an error, or the server's account of itself, which may list its settings
		e.Reply = c.Secrets.HideReply(e.Reply)
	}
	return e
}

func trouble(ctx context.Context, exchange Exchange) error {
	if exchange.Err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	} else if exchange.Err != nil {
		return fmt.Errorf("%w: %s", ErrConnection, Excerpt(exchange.Err.Error()))
	}
	problem, found := server.ReadProblem([]byte(exchange.Reply))
	if exchange.Status != http.StatusOK || found {
		described := found || problem.Message != ""
		return &Refusal{exchange.Status, problem.Type, cmp.Or(problem.Message, exchange.Reply), described}
	}
	return nil
}

// call gets a route, or posts a body to it, and decodes the reply.
func (c *Client) call(ctx context.Context, route string, body Object, reply any) (seconds float64, err error) {
	var text []byte
	if body != nil {
		text, err = json.Marshal(body)
		if err != nil {
			return 0, err
		}
	}
	exchange, err := c.send(ctx, route, text)
	if err != nil {
		return 0, err
	}
	if err := json.Unmarshal([]byte(exchange.Reply), reply); err != nil {
		return 0, fmt.Errorf("%w: %s", errMalformed, Excerpt(err.Error()))
	}
	return exchange.Seconds, nil
}

var errMalformed = errors.New("the reply is not the JSON expected")

// absent reports whether an error only shows that a server lacks a route.
func absent(err error) bool {
	refusal, refused := errors.AsType[*Refusal](err)
	return refused && slices.Contains(server.AbsentStatuses, refusal.Status) || errors.Is(err, errMalformed)
}

// SendBroken posts a text to the chat route as it is. It returns nil if the server takes it.
func (c *Client) SendBroken(ctx context.Context, text string) error {
	_, err := c.send(ctx, chatRoute, []byte(text))
	return err
}

// SendEmpty posts a chat without messages. It returns nil if the server takes it.
func (c *Client) SendEmpty(ctx context.Context) error {
	text, _ := json.Marshal(c.named(Object{"max_tokens": 8})) // of a number and a string
	return c.SendBroken(ctx, string(text))
}

// named adds the model to a body. Llaminar's are sent as the manifest has them.
func (c *Client) named(body Object) Object {
	if c.model != "" && (c.Dialect != Llaminar || c.wire.Model() != "") {
		body["model"] = c.model
	}
	return body
}
