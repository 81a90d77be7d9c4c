// Package server is the client of OpenAI-compatible servers: vLLM, SGLang, llama-server, Ollama and any other.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/moeval/moeval/engine/llm"
)

// The dialects.
const (
	VLLM        = "vllm"
	SGLang      = "sglang"
	LlamaServer = "llama-server"
	Ollama      = "ollama"
	OpenAI      = "openai"
)

const (
	chatRoute        = "/chat/completions"
	completionsRoute = "/completions"

	// probeTimeout bounds the questions that a server answers at once.
	probeTimeout = 30 * time.Second
)

// object is a request's body.
type object = map[string]any

// Client is one model of one server. It implements llm.Server.
type Client struct {
	Address
	*transport
	name        string // as the user gave it
	concurrency int

	dialect    string
	context    int
	vocabulary int        // 0 if the server does not say
	tokenizer  *Tokenizer // nil if it has none to ask
	native     bool       // it is Ollama, and its own routes can be reached
	told       []telling  // of its weights, when it was opened

	// What Open and Negotiate have found out about its requests.
	limitKey       string          // the name of the most tokens in a chat's response
	unsent         map[string]bool // members that it refuses
	thinksByEffort bool            // thinking is switched by reasoning_effort, and not in the template's arguments
	thinksByMode   bool            // those arguments must include thinking_mode

	verdicts sync.Map // by promptKey: whether the server cut that prompt
}

// Open finds out what a server is and which model is meant. It fails if the server cannot be reached or
// refuses the key. The client's tokenizer works for as long as ctx lasts.
func Open(ctx context.Context, name string, options llm.Options) (*Client, error) {
	address, err := Parse(name)
	if err != nil {
		return nil, err
	}
	if options.Concurrency < 0 || options.Timeout < 0 || options.Retries < 0 {
		return nil, errors.New("a server's concurrency, time-out and retries must not be below 0")
	}
	c := &Client{Address: address, name: name, concurrency: cmp.Or(options.Concurrency, llm.DefaultConcurrency)}
	c.transport = newTransport(c.concurrency, options.Timeout, options.Retries)
	c.limitKey, c.unsent = "max_tokens", map[string]bool{}
	c.findKey(address)
	err = c.identify(ctx)
	if err == nil {
		c.askOfWeights(ctx)
		err = c.findTokenizer(ctx)
	}
	if err := cmp.Or(ctx.Err(), err); err != nil {
		c.http.CloseIdleConnections()
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return c, nil
}

// Dialect is one of the constants.
func (c *Client) Dialect() string { return c.dialect }

// Model is the server's name for the model.
func (c *Client) Model() string { return c.model }

// Context is the most tokens that a prompt and its response may have together; 0 if the server does not say.
func (c *Client) Context() int { return c.context }

// Tokenizer is nil if the server has no such endpoints.
func (c *Client) Tokenizer() *Tokenizer { return c.tokenizer }

// Close drops the connections. It returns any failure that the tokenizer had no way to report.
func (c *Client) Close() error {
	c.http.CloseIdleConnections()
	return c.tokenizer.failed()
}

// listed is an entry of /v1/models.
type listed struct {
	ID          string
	OwnedBy     string `json:"owned_by"`
	MaxModelLen int    `json:"max_model_len"`
	Meta        struct {
		Vocabulary int `json:"n_vocab"`
	}
}

func (c *Client) identify(ctx context.Context) error {
	var listing struct{ Data []listed }
	err := c.call(ctx, request{url: c.base + "/models", probe: true}, &listing)
	switch {
	case absent(err) && c.model == "":
		return fmt.Errorf("it lists no models (%w)\ncheck that the URL ends in /v1, or name the model after #", err)
	case err != nil && !absent(err):
		return err
	}
	entry, err := c.choose(listing.Data)
	if err != nil {
		return err
	}
	c.model, c.context, c.vocabulary = entry.ID, entry.MaxModelLen, entry.Meta.Vocabulary
	c.dialect = dialectOfOwner[entry.OwnedBy]
	if err := c.probe(ctx); err != nil {
		return err
	}
	switch c.dialect {
	case "", Ollama:
		return c.greet(ctx)
	case SGLang:
		c.fitToCache(ctx)
	}
	return nil
}

// propertiesURL is llama-server's route for its settings.
func (c *Client) propertiesURL() string { return c.root + "/props?model=" + url.QueryEscape(c.model) }

// serverInfoURLs are the names of SGLang's route for its settings, the newest first.
func (c *Client) serverInfoURLs() []string {
	return []string{c.root + "/server_info", c.root + "/get_server_info"}
}

// fitToCache lowers SGLang's context to what its cache holds, which it does not list with the model.
func (c *Client) fitToCache(ctx context.Context) {
	var reply struct {
		Longest int `json:"max_req_input_len"`
	}
	for _, location := range c.serverInfoURLs() {
		if c.call(ctx, request{url: location, probe: true}, &reply) == nil {
			break
		}
	}
	held := reply.Longest + sglangReserve
	if reply.Longest <= 0 || c.context > 0 && held >= c.context {
		return
	}
	// The cache's size differs a little between starts, and a run must resume with the same context.
	const step = 1024
	c.context = cmp.Or(held/step*step, held)
}

// dialectOfOwner goes by owned_by in the list of models. Ollama gives the model's namespace there.
var dialectOfOwner = map[string]string{"vllm": VLLM, "sglang": SGLang, "llamacpp": LlamaServer, "library": Ollama}

// choose refuses a name that the server does not list, since some would answer with another model.
func (c *Client) choose(models []listed) (listed, error) {
	var names []string
	for _, entry := range models {
		if entry.ID == c.model || c.model == "" && len(models) == 1 {
			return entry, nil
		}
		names = append(names, entry.ID)
	}
	slices.Sort(names)
	const shown = 20
	if len(names) > shown {
		names = append(names[:shown], fmt.Sprintf("and %d more", len(names)-shown))
	}
	switch list := c.redact(strings.Join(names, ", ")); {
	case len(models) == 0 && c.model != "":
		return listed{ID: c.model}, nil
	case len(models) == 0:
		return listed{}, errors.New("it lists no models: name one after #")
	case c.model == "":
		return listed{}, fmt.Errorf("it serves several models: name one after #\n%s", list)
	default:
		return listed{}, fmt.Errorf("it does not serve that model, only:\n%s", list)
	}
}

// probe asks for the routes that only one kind of server has, unless the list of models has settled it.
func (c *Client) probe(ctx context.Context) error {
	if c.dialect == "" || c.dialect == LlamaServer {
		var properties struct {
			Settings *struct {
				Context int `json:"n_ctx"` // of one slot
			} `json:"default_generation_settings"`
			Slots int `json:"total_slots"`
		}
		err := c.call(ctx, request{url: c.propertiesURL(), probe: true, once: c.dialect == ""}, &properties)
		if err == nil && properties.Settings != nil {
			c.dialect, c.context = LlamaServer, properties.Settings.Context
			c.gate.narrow(cmp.Or(max(properties.Slots, 0), c.concurrency)) // more would only wait in its queue
		} else if c.dialect == LlamaServer && err != nil && !absent(err) {
			return err // it lists its models to anyone, so this is where it refuses a key
		}
	}
	for _, sign := range []struct{ dialect, route, key string }{
		{SGLang, "/model_info", "model_path"}, {SGLang, "/get_model_info", "model_path"}, {VLLM, "/version", "version"},
	} {
		// Many servers have a /version, but vLLM's list of models gives a length too.
		if c.dialect != "" || sign.dialect == VLLM && c.context == 0 {
			continue
		}
		var reply object
		err := c.call(ctx, request{url: c.root + sign.route, probe: true, once: true}, &reply)
		if err == nil && reply[sign.key] != nil {
			c.dialect = sign.dialect
		}
	}
	if c.dialect == "" && c.listsAsOllama(ctx) {
		c.dialect = Ollama
	}
	return nil
}

// greeting is a prompt that costs a server next to nothing.
var greeting = llm.Prompt{Messages: []llm.Message{{Role: "user", Content: "Hello"}}}

// greet asks a server for one token. Of an unknown one, only a real request shows whether it takes the key, and
// under which name it takes a response's limit.
func (c *Client) greet(ctx context.Context) error {
	c.dialect = cmp.Or(c.dialect, OpenAI)
	var reply struct {
		Build string `json:"system_fingerprint"`
	}
	ask := func(limitKey string) error {
		body := object{"model": c.model, "messages": messages(greeting.Messages), limitKey: 1}
		return c.call(ctx, request{url: c.base + chatRoute, body: body, probe: true, once: true}, &reply)
	}
	err := ask(c.limitKey)
	switch {
	case hasStatus(err, http.StatusUnauthorized, http.StatusForbidden):
		return err
	case reply.Build == "fp_ollama" || c.dialect == Ollama:
		c.dialect = Ollama
		c.openOllama(ctx)
	case refuses(err):
		// OpenAI's reasoning models take only this name, which many other servers would pass over in silence.
		const newer = "max_completion_tokens"
		if strings.Contains(err.Error(), newer) || !refuses(ask(newer)) {
			c.limitKey = newer
		}
	}
	return nil
}
