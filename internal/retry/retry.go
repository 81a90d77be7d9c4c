// Package retry repeats an attempt, with pauses that grow or that a server has asked for.
package retry

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

// Again is the error by which an attempt asks for another.
type Again struct{ Pause time.Duration }

func (a Again) Error() string { return "to be tried again in " + a.Pause.String() }

// Do calls attempt until it returns anything but Again. Once the context has ended, its error replaces any other.
func Do(ctx context.Context, attempt func() error) error {
	for {
		err := attempt()
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		again, isAgain := errors.AsType[Again](err)
		if !isAgain {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(again.Pause):
		}
	}
}

// Backoff gives pauses that double.
type Backoff struct {
	First, Longest time.Duration
	// Jitter shortens each by up to a quarter, so that requests which failed together do not come back together.
	Jitter bool
}

// Pause is the next one after some retries. What a server has asked for, unless that is nil, takes its place.
func (b Backoff) Pause(retries int, asked *time.Duration) time.Duration {
	if asked != nil {
		return min(*asked, b.Longest)
	}
	pause := min(b.First<<min(retries, 10), b.Longest)
	if b.Jitter {
		pause -= rand.N(pause/4 + 1)
	}
	return pause
}

// ParseAfter reads the value of a Retry-After header, in seconds or as a date. Anything else gives nil.
func ParseAfter(value string) *time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return new(time.Duration(seconds) * time.Second)
	}
	if date, err := http.ParseTime(value); err == nil {
		return new(max(0, time.Until(date)))
	}
	return nil
}
