package server

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/server/servertest"
)

func TestWhoseFaultAReplyIs(t *testing.T) {
	const (
		model     = "unreadable"
		truncated = "truncated"
		retried   = "answered on the second try"
		failed    = "failed"
	)
	failure := func(message string) string { return fmt.Sprintf(`{"error": {"message": %q}}`, message) }
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{500, failure("Failed to parse input at pos 3: kv cache"), model},
		{500, failure("The model produced output that does not match the expected peg-native format"), model},
		{400, failure("Unexpected token 13 while expecting start token 200006"), model},
		{500, failure("[json.exception.type_error.316] invalid UTF-8 byte at index 2"), model},
		{200, `{"choices": [{"text": "", "finish_reason": "content_filter"}]}`, model},
		{200, `{"choices": [{"text": "so so so", "finish_reason": "repetition"}]}`, truncated},
		{200, `{"choices": [{"text": "a"}], "usage": {"completion_tokens": 100}}`, truncated},
		{400, failure("Could not finish the message because max_tokens or model output limit was reached"), truncated},
		{500, failure("Context size has been exceeded."), retried},
		{408, failure("slow"), retried},
		{200, `{"choices": [{"text": "half", "finish_reason": "abort"}]}`, retried},
		{200, `{"choices": [{"text": "", "error": {"code": 503, "message": "restarting"}}]}`, retried},
		{200, `{"choices": [{"message": {"content": null}}]}`, failed},
		{400, failure("Failed to parse messages"), failed},
		{400, failure("request body contains invalid UTF-8"), failed},
		{502, failure("upstream read error: incomplete utf-8 byte sequence"), retried},
		{200, failure("incomplete UTF-8 string"), model},
		{200, `{"choices": [{"error": {"message": "invalid UTF-8 byte"}}]}`, model},
		{200, `{"error": {"message": "upstream", "type": "server_error"}}`, retried},
		{200, `{"error": {"message": "upstream", "code": "503"}}`, retried},
		{200, `{"error": {"message": "slow down", "code": "rate_limit_exceeded"}}`, retried},
		{200, `{"error": {"message": "no", "type": "invalid_request_error"}}`, failed},
		{200, `{"error": {"message": "no", "type": "server_error", "code": "400"}}`, failed},
	} {
		var tries atomic.Int64
		mock := answering(
			t, func(w http.ResponseWriter, _ call) bool { return tries.Add(1) == 1 && raw(w, c.status, c.body) })
		response := generate(t, open(t, mock.URL, llm.Options{Retries: 1}), texts("x")...)[0]
		got := fmt.Sprintf("%+v after %d tries", response, tries.Load())
		switch once := tries.Load() == 1; {
		case once && response.Err != nil:
			got = failed
		case once && response.Unreadable != "":
			got = model
		case once && response.Truncated:
			got = truncated
		case !once && response.Text == "Hello" && !response.Truncated:
			got = retried
		}
		if got != c.want {
			t.Errorf("%s: %s, want %s", c.body, got, c.want)
		}
	}
}

// simulated is a server without a network, for a test whose clock is synctest's. It gives a status and a body.
type simulated func(*http.Request) (int, string)

func (s simulated) RoundTrip(r *http.Request) (*http.Response, error) {
	status, body := s(r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func (s simulated) client(options llm.Options) *Client {
	c := &Client{dialect: VLLM, concurrency: options.Concurrency, Address: Address{base: "http://simulated/v1"}}
	c.transport = newTransport(options.Concurrency, options.Timeout, options.Retries)
	c.http.Transport = s
	return c
}

const hello = `{"choices": [{"text": "Hello", "finish_reason": "stop"}]}`

// work takes some time, unless the client gives up.
func work(r *http.Request, period time.Duration) {
	select {
	case <-time.After(period):
	case <-r.Context().Done():
	}
}

func allAnswered(t *testing.T, responses []llm.Response) {
	t.Helper()
	for index, response := range responses {
		if response.Text != "Hello" {
			t.Errorf("request %d: %+v", index, response)
		}
	}
}

func TestAFullCacheLeavesFewerInFlight(t *testing.T) {
	for _, room := range []int{1, 2, 5} {
		synctest.Test(t, func(t *testing.T) {
			var mutex sync.Mutex
			inFlight, overflows, widest := 0, 0, 0
			c := simulated(func(r *http.Request) (int, string) {
				mutex.Lock()
				before := overflows
				inFlight++
				if inFlight > room {
					overflows++ // which ends every request in flight
				}
				mutex.Unlock()
				work(r, time.Second)
				mutex.Lock()
				defer mutex.Unlock()
				if overflows == before {
					widest = max(widest, inFlight)
				}
				inFlight--
				if overflows > before {
					return 500, `{"error": {"message": "Context size has been exceeded."}}`
				}
				return 200, hello
			}).client(llm.Options{Concurrency: 16})
			allAnswered(t, generate(t, c, texts(make([]string, 40)...)...))
			if 2*widest <= room {
				t.Errorf("with room for %d, at most %d were in flight", room, widest)
			}
		})
	}
}

func TestAnyFaultThatRecursInACrowdLeavesFewerInFlight(t *testing.T) {
	for _, status := range []int{500, 502, 503} {
		synctest.Test(t, func(t *testing.T) {
			var inFlight atomic.Int64
			c := simulated(func(r *http.Request) (int, string) {
				defer inFlight.Add(-1)
				if inFlight.Add(1) > 1 {
					return status, `{"error": {"message": "failed to decode, ret = 1"}}`
				}
				work(r, time.Minute)
				return 200, hello
			}).client(llm.Options{Concurrency: 8, Retries: 1})
			allAnswered(t, generate(t, c, texts(make([]string, 20)...)...))
		})
	}
}

func TestAFaultThatPassesLeavesAsManyInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tries atomic.Int64
		c := simulated(func(r *http.Request) (int, string) {
			first := tries.Add(1) == 1
			work(r, time.Second)
			if first {
				return 502, "bad gateway"
			}
			return 200, hello
		}).client(llm.Options{Concurrency: 8, Retries: 1})
		allAnswered(t, generate(t, c, texts(make([]string, 20)...)...))
		if c.gate.width != 8 {
			t.Errorf("%d may be in flight", c.gate.width)
		}
	})
}

func TestWaitingInTheQueueIsNoTimeOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slot, tries := make(chan struct{}, 1), atomic.Int64{}
		c := simulated(func(r *http.Request) (int, string) {
			tries.Add(1)
			slot <- struct{}{}
			work(r, 50*time.Minute)
			<-slot
			return 200, hello
		}).client(llm.Options{Concurrency: 8})
		allAnswered(t, generate(t, c, texts(make([]string, 12)...)...))
		if tries.Load() != 12 {
			t.Errorf("12 requests took %d tries", tries.Load())
		}
	})
}

func TestTheDefaultTimeOutAllowsForALongResponse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := simulated(func(r *http.Request) (int, string) {
			work(r, 131072*time.Second/10)
			return 200, hello
		})
		long := llm.Request{MaxTokens: 131072}
		allAnswered(t, generate(t, slow.client(llm.Options{Concurrency: 1}), long))
		given := slow.client(llm.Options{Concurrency: 1, Timeout: time.Hour})
		mentions(t, generate(t, given, long)[0].Err, "no answer within 1h")
	})
}

func TestRequestsThatSlowEachOtherAreRetriedApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var inFlight atomic.Int64
		c := simulated(func(r *http.Request) (int, string) {
			inFlight.Add(1)
			defer inFlight.Add(-1)
			work(r, time.Second)
			work(r, time.Duration(inFlight.Load())*25*time.Minute)
			return 200, hello
		}).client(llm.Options{Concurrency: 8})
		allAnswered(t, generate(t, c, texts(make([]string, 8)...)...))
	})
}

// counting is a server that takes each word for a token, and keeps so many of a prompt.
func counting(t *testing.T, keep func(words, limit int) int) *servertest.Mock {
	return servertest.Start(t, config{Intercept: func(w http.ResponseWriter, c call) bool {
		if !c.Generates() {
			return false
		}
		kept := keep(len(strings.Fields(c.Prompt))+5, c.MaxTokens)
		if kept < 0 {
			return servertest.Fail(w, 400, "too long")
		}
		return raw(
			w, 200,
			fmt.Sprintf(
				`{"choices": [{"text": "Hello", "finish_reason": "stop"}], "usage": {"prompt_tokens": %d}}`, kept),
		)
	}})
}

func TestAPromptThatTheServerCutFails(t *testing.T) {
	const window = 1000
	beyond := func(kept int) func(int, int) int {
		return func(words, _ int) int {
			if words > window {
				return kept
			}
			return words
		}
	}
	inBlocks := func(words, _ int) int {
		if words < window {
			return words
		}
		return window/2 + words%(window/2)
	}
	lengths := []int{10, 495, 700, 790, 990, 1010, 1490, 2200, 5000}
	for name, c := range map[string]struct {
		keep         func(words, limit int) int
		longestWhole int
	}{
		"it keeps half":                  {beyond(window / 2), 990},
		"it keeps the window":            {beyond(window), 990},
		"it leaves room for the reply":   {func(words, limit int) int { return min(words, window-limit) }, 790},
		"it drops whole blocks":          {inBlocks, 990},
		"its template is long":           {func(words, _ int) int { return words + 3000 }, 5000},
		"it refuses":                     {beyond(-1), 990},
		"it cuts nothing":                {func(words, _ int) int { return words }, 5000},
		"its count is always the same":   {func(int, int) int { return 50 }, 5000},
		"it counts two tokens to a word": {func(words, _ int) int { return 2 * words }, 5000},
	} {
		client := open(t, counting(t, c.keep).URL, llm.Options{})
		for _, length := range lengths {
			got := generate(t, client, chat(strings.Repeat("word ", length)))[0]
			if (got.Err == nil) != (length <= c.longestWhole) {
				t.Errorf("%s: %d words gave %+v", name, length, got)
			}
			if got.Err != nil && name != "it refuses" {
				mentions(t, got.Err, "cut the prompt")
			}
		}
	}
}

func TestAPromptOfTheExpectedLengthIsNotAskedAbout(t *testing.T) {
	mock := counting(t, func(words, _ int) int { return words })
	client, r := open(t, mock.URL, llm.Options{}), chat(strings.Repeat("word ", 100))
	r.Tokens = make([]int32, 100)
	before := len(mock.Calls(nil))
	allAnswered(t, generate(t, client, r))
	if requests := len(mock.Calls(nil)) - before; requests != 1 {
		t.Errorf("it took %d requests", requests)
	}
}

func TestAResponseThatPushedItsPromptOutFails(t *testing.T) {
	const window = 1000
	for _, tellsContext := range []bool{true, false} {
		for _, written := range []int{500, 2000} {
			mock := servertest.Start(t, config{Intercept: func(w http.ResponseWriter, c call) bool {
				if c.Path == "/api/ps" && tellsContext {
					return raw(w, 200, `{"models": [{"name": "mock", "context_length": 1000}]}`)
				}
				count := min(written, c.MaxTokens)
				return c.Generates() && raw(w, 200, fmt.Sprintf(`{"system_fingerprint": "fp_ollama",
					"choices": [{"text": %q, "finish_reason": "stop"}],
					"usage": {"prompt_tokens": %d, "completion_tokens": %d}}`,
					strings.Repeat(" so", count), min(len(strings.Fields(c.Prompt)), window), count))
			}})
			r := chat(strings.Repeat("word ", 100))
			r.MaxTokens = 5000
			if got := generate(t, open(t, mock.URL, llm.Options{}), r)[0]; (got.Err != nil) != (written > window) {
				t.Errorf("%d tokens, with the context told (%v): %v", written, tellsContext, got.Err)
			}
		}
	}
}
