package server

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/moeval/moeval/engine/llm"
)

// Generate implements llm.Generator. The server renders and tokenises each prompt itself.
func (c *Client) Generate(
	ctx context.Context, requests []llm.Request, progress func(tokens int),
	done func(index int, response llm.Response) error,
) error {
	if err := c.tokenizer.failed(); err != nil {
		return err // a prompt may have been made from a text that never came
	}
	tokens := 0
	return each(ctx, len(requests), c.concurrency, func(ctx context.Context, index int) func() error {
		response, err := c.respond(ctx, requests[index])
		var changed error
		if err != nil {
			response = llm.Response{Err: err}
		} else {
			changed = c.CheckWeights(ctx) // before the response can be saved as that of the first weights
		}
		return func() error {
			if changed != nil {
				return changed
			}
			tokens += response.CompletionTokens
			if progress != nil {
				progress(tokens)
			}
			return done(index, response)
		}
	})
}

// each does some pieces of work at a time. The functions that they return are called one at a time, and
// none after the first error or a cancellation.
func each(
	ctx context.Context, count, concurrency int, work func(ctx context.Context, index int) (finish func() error),
) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var next atomic.Int64
	var turn sync.Mutex
	var group sync.WaitGroup
	for range min(count, concurrency) {
		group.Go(func() {
			for index := int(next.Add(1)) - 1; index < count && ctx.Err() == nil; index = int(next.Add(1)) - 1 {
				finish := work(ctx, index)
				turn.Lock()
				if ctx.Err() == nil {
					if err := finish(); err != nil {
						cancel(err)
					}
				}
				turn.Unlock()
			}
		})
	}
	group.Wait()
	return context.Cause(ctx)
}

// exchange makes one request for a response. Stop means there whatever the server takes it to.
func (c *Client) exchange(ctx context.Context, sent request) (*completion, error) {
	reply := &completion{native: c.native}
	return reply, c.call(ctx, sent, reply)
}

// complete is exchange, but a failure that is the model's own doing becomes its response.
func (c *Client) complete(ctx context.Context, r llm.Request) (llm.Response, error) {
	reply, err := c.exchange(ctx, c.request(r))
	fault, failed := errors.AsType[*failure](err)
	switch {
	case failed && fault.unreadable:
		return llm.Response{Unreadable: fault.message}, nil
	case failed && limitReached.MatchString(fault.message):
		return llm.Response{Truncated: true}, nil
	case err != nil:
		return llm.Response{}, err
	}
	// A stop text may have left nothing. respond then asks again without it.
	if reply.hollow && !reply.Truncated && !mayHaveStoppedEarly(reply.Response, r.Stop) {
		return llm.Response{}, malformed("the reply holds no response, and does not show that the model wrote none")
	}
	if reply.unexplained {
		// Ollama gives no reason when it ends a response that repeats itself.
		reply.Truncated = c.dialect == Ollama || reply.CompletionTokens >= r.MaxTokens
	}
	return reply.Response, nil
}
