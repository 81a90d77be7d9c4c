package retry

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"
)

func TestDoEndsWithTheFirstOtherError(t *testing.T) {
	attempts := 0
	err := Do(t.Context(), func() error {
		attempts++
		if attempts < 3 {
			return Again{}
		}
		return io.EOF
	})
	if attempts != 3 || !errors.Is(err, io.EOF) {
		t.Errorf("%d attempts ended with %v", attempts, err)
	}
}

func TestACancelledContextEndsThePause(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	err := Do(ctx, func() error {
		go cancel()
		return Again{Pause: time.Hour}
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestPausesDoubleUpToTheLongest(t *testing.T) {
	steady := Backoff{First: time.Second, Longest: time.Minute}
	jittered := Backoff{First: time.Second, Longest: time.Minute, Jitter: true}
	for retries, want := range map[int]time.Duration{0: time.Second, 3: 8 * time.Second, 99: time.Minute} {
		if got := steady.Pause(retries, nil); got != want {
			t.Errorf("after %d retries: %v, want %v", retries, got, want)
		}
		seen := map[time.Duration]bool{}
		for range 20 {
			got := jittered.Pause(retries, nil)
			seen[got] = true
			if got < want*3/4 || got > want {
				t.Errorf("after %d retries, with jitter: %v", retries, got)
			}
		}
		if len(seen) == 1 {
			t.Errorf("after %d retries there is no jitter", retries)
		}
	}
	for header, want := range map[string]time.Duration{
		"0": 0, "7": 7 * time.Second, "3600": time.Minute, "Mon, 02 Jan 2006 15:04:05 GMT": 0,
	} {
		if got := jittered.Pause(5, ParseAfter(header)); got != want {
			t.Errorf("Retry-After %s: %v, want %v", header, got, want)
		}
	}
}
