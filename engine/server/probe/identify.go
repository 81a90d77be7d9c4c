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

	"github.com/moeval/moeval/internal/retry"
)

// AwaitReady asks for the server's health until it is good or the context ends, and at least once. Only the last
// exchange is kept.
func (c *Client) AwaitReady(ctx context.Context, patient bool) error {
	var last Exchange
	var reason error
	backoff := retry.Backoff{First: 10 * time.Millisecond, Longest: 500 * time.Millisecond}
	tries := 0
	final := false
	_ = retry.Do(ctx, func() error { // reason says more than its error
		exchange, err := c.health(ctx)
		refusal, refused := errors.AsType[*Refusal](err)
		denied := refused && (refusal.Status == http.StatusUnauthorized || refusal.Status == http.StatusForbidden)
		final = err == nil || !patient || denied
		if final || ctx.Err() == nil || reason == nil {
			last, reason = exchange, err
		}
		if final {
			return nil
		}
		tries++
		return retry.Again{Pause: backoff.Pause(tries-1, nil)}
	})
	c.Keep(last)
	if cause := context.Cause(ctx); !final && !errors.Is(reason, cause) {
		return fmt.Errorf("%w (%s)", cause, reason.Error())
	}
	return reason
}

func (c *Client) health(ctx context.Context) (Exchange, error) {
	exchange := c.exchange(ctx, "/health", nil)
	if exchange.Status == http.StatusNotFound { // a gateway may pass on OpenAI's routes alone
		exchange = c.exchange(ctx, "/v1/models", nil)
	}
	var body struct{ Status string }
	err := trouble(ctx, exchange)
	if err == nil && json.Unmarshal([]byte(exchange.Reply), &body) == nil &&
		!slices.Contains([]string{"", "ok", "healthy", "ready"}, strings.ToLower(body.Status)) {
		err = fmt.Errorf("its status is %q", Excerpt(body.Status))
	}
	return exchange, err
}

// Identify finds the model's name, the context length, and the dialect if that is not yet known. It generates
// nothing, so the server's caches stay cold.
func (c *Client) Identify(ctx context.Context) error {
	owner, err := c.chooseModel(ctx)
	if err != nil {
		return err
	}
	byOwner := map[string]string{"llamacpp": LlamaServer, "vllm": VLLM, "sglang": SGLang, "llaminar": Llaminar}
	c.Dialect = cmp.Or(c.Dialect, byOwner[owner])
	if c.Dialect == "" || c.Dialect == LlamaServer {
		var properties struct {
			Settings *struct {
				Window int `json:"n_ctx"` // of one slot
			} `json:"default_generation_settings"`
		}
		route := "/props"
		if model := c.wire.Model(); model != "" {
			route += "?model=" + url.QueryEscape(model)
		}
		if _, err := c.call(ctx, route, nil, &properties); err != nil && !absent(err) {
			return err
		} else if properties.Settings != nil {
			c.Dialect, c.Window = LlamaServer, properties.Settings.Window
		}
	}
	for _, sign := range []struct{ dialect, route, key string }{
		{SGLang, "/model_info", "model_path"}, {SGLang, "/get_model_info", "model_path"}, {VLLM, "/version", "version"},
	} {
		// Many servers have a /version, but vLLM's list of models gives a length too.
		if c.Dialect != "" || sign.dialect == VLLM && c.Window == 0 {
			continue
		}
		var reply Object
		if _, err := c.call(ctx, sign.route, nil, &reply); err != nil && !absent(err) {
			return err
		} else if reply[sign.key] != nil {
			c.Dialect = sign.dialect
		}
	}
	c.Dialect = cmp.Or(c.Dialect, Unknown)
	return nil
}

func (c *Client) chooseModel(ctx context.Context) (owner string, err error) {
	var listing struct {
		Data []struct {
			ID      string
			OwnedBy string `json:"owned_by"`
			Window  int    `json:"max_model_len"`
			Parent  any    // of an adapter
		}
	}
	if _, err := c.call(ctx, "/v1/models", nil, &listing); err != nil && !absent(err) {
		return "", err
	}
	var names []string
	for _, entry := range listing.Data {
		if entry.ID == c.model || c.model == "" && entry.Parent == nil {
			names = append(names, entry.ID)
			owner = strings.ToLower(entry.OwnedBy)
			c.Window = entry.Window
		}
	}
	switch {
	case len(names) == 1:
		c.model = names[0]
	case len(names) > 1:
		return "", fmt.Errorf("it serves several models, so name one after # in the URL: %s",
			Excerpt(strings.Join(names, ", ")))
	case len(listing.Data) > 0:
		return "", fmt.Errorf("it does not serve the model %q", c.model)
	}
	return owner, nil
}
