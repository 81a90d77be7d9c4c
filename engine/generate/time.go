package generate

import (
	"context"
	"time"

	"github.com/moeval/moeval/engine/llm"
)

// Time answers a request twice, and returns how long each step took the second time: the prompt's, then each
// further token's. By then the weights that it needs have been read and packed, if they can stay so.
func (e *Engine) Time(ctx context.Context, request llm.Request) (steps []time.Duration, err error) {
	p, err := e.planStage([]llm.Request{request}, 0) // a plan for one response has the second wait
	if err != nil {
		return nil, err
	}
	last, finished := time.Now(), 0
	timed := false
	err = newScheduler(e, []llm.Request{request, request}).follow(ctx, p, func(int) {
		if timed {
			steps = append(steps, time.Since(last))
		}
		last, timed = time.Now(), finished > 0
	}, func(int, llm.Response) error {
		finished++
		return nil
	})
	return steps, err
}
