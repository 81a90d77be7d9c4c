package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/server/servertest"
)

type (
	config = servertest.Config
	call   = servertest.Call
)

func TestMain(m *testing.M) {
	if err := errors.Join(os.Unsetenv("MOEVAL_API_KEY"), os.Unsetenv("OPENAI_API_KEY")); err != nil {
		panic(err)
	}
	m.Run()
}

func open(t *testing.T, name string, options llm.Options) *Client {
	t.Helper()
	c, err := Open(t.Context(), name, options)
	if err != nil {
		t.Fatal(err)
	}
	c.pause = time.Millisecond
	return c
}

func mentions(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want an error with %q", err, phrase)
		}
	}
}

func texts(prompts ...string) (requests []llm.Request) {
	for _, prompt := range prompts {
		requests = append(requests, llm.Request{Prompt: llm.Prompt{Text: prompt}, MaxTokens: 100})
	}
	return requests
}

func generate(t *testing.T, c *Client, requests ...llm.Request) []llm.Response {
	t.Helper()
	responses, count := make([]llm.Response, len(requests)), 0
	err := c.Generate(t.Context(), requests, nil, func(index int, response llm.Response) error {
		responses[index] = response
		count++
		return nil
	})
	if err != nil || count != len(requests) {
		t.Fatalf("%d of %d responses: %v", count, len(requests), err)
	}
	return responses
}

func completes(c call) bool { return c.Path == "/v1/completions" }

// answering starts a mock whose completions go through a handler first.
func answering(t *testing.T, handle func(http.ResponseWriter, call) bool) *servertest.Mock {
	return servertest.Start(t, config{Dialect: VLLM, Intercept: func(w http.ResponseWriter, c call) bool {
		return completes(c) && handle(w, c)
	}})
}

func raw(w http.ResponseWriter, status int, body string) bool {
	w.WriteHeader(status)
	fmt.Fprint(w, body)
	return true
}

func TestParse(t *testing.T) {
	for name, want := range map[string]Address{
		"http://host:8000/v1":                  {"http://host:8000/v1", "http://host:8000", ""},
		"HTTP://host:8000":                     {"http://host:8000/v1", "http://host:8000", ""},
		"https://host/a/v1/#org/name@2%":       {"https://host/a/v1", "https://host/a", "org/name@2%"},
		"http://[::1]:80/v1/chat/completions#": {"http://[::1]:80/v1", "http://[::1]:80", ""},
	} {
		if got, err := Parse(name); got != want || err != nil || !Is(name) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	for name, phrase := range map[string]string{
		"http://user:secret@host/v1": "credentials", "http://secret@host/v1": "credentials",
		"http://user:1#secret@host/v1": "credentials",
		"http://user:sec/secret@host":  "credentials", "http://host/v1?key=secret": "no query",
		"http://host:secret/v1": "cannot be read",
		"http://":               "cannot be read", "http://localhost/v1": "its port", "http://127.0.0.1/v1": "its port",
	} {
		_, err := Parse(name)
		mentions(t, err, phrase)
		if strings.Contains(fmt.Sprint(err), "secret") {
			t.Errorf("%v repeats the secret", err)
		}
	}
}

func TestDialects(t *testing.T) {
	for _, dialect := range servertest.Dialects {
		for _, anonymous := range []bool{false, true} {
			c := open(t, servertest.Start(t, config{Dialect: dialect, Anonymous: anonymous, Context: 777}).URL,
				llm.Options{})
			tells := dialect != OpenAI
			if c.Dialect() != dialect || c.Model() != "mock" || (c.Context() == 777) != tells ||
				(c.Tokenizer() != nil) != tells {
				t.Errorf("%s, anonymous %v: got %s, %s, context %d",
					dialect, anonymous, c.Dialect(), c.Model(), c.Context())
			}
		}
	}
}

func TestModelName(t *testing.T) {
	mock := servertest.Start(t, config{Models: []string{"org/b", "a"}})
	_, err := Open(t.Context(), mock.URL, llm.Options{})
	mentions(t, err, "several", "a, org/b")
	_, err = Open(t.Context(), mock.URL+"#c", llm.Options{})
	mentions(t, err, "does not serve", "a, org/b")
	generate(t, open(t, mock.URL+"#org/b", llm.Options{}), texts("x")...)
	if got := mock.Calls(completes)[0].JSON["model"]; got != "org/b" {
		t.Errorf("asked for %v", got)
	}

	unlisted := servertest.Start(t, config{Intercept: func(w http.ResponseWriter, c call) bool {
		return c.Path == "/v1/models" && raw(w, 404, "")
	}})
	_, err = Open(t.Context(), unlisted.URL, llm.Options{})
	mentions(t, err, "after #")
	if got := generate(t, open(t, unlisted.URL+"#mock", llm.Options{}), texts("x")...)[0]; got.Text != "Hello" {
		t.Errorf("got %+v", got)
	}
}

func TestOpenFailsOnADeadServer(t *testing.T) {
	_, err := Open(t.Context(), servertest.Start(t,
		config{Intercept: func(w http.ResponseWriter, _ call) bool { return servertest.Drop(w) }}).URL, llm.Options{})
	mentions(t, err, "connection failed")

	var stopped string
	t.Run("until it stops", func(t *testing.T) { stopped = servertest.Start(t, config{}).URL })
	_, err = Open(t.Context(), stopped, llm.Options{Retries: 1000})
	mentions(t, err, stopped, "cannot be reached")
}

func TestKey(t *testing.T) {
	for _, dialect := range servertest.Dialects {
		t.Run(dialect, func(t *testing.T) {
			url := servertest.Start(t,
				config{Dialect: dialect, Key: "right-secret", Intercept: func(w http.ResponseWriter, c call) bool {
					return c.Prompt == "echo" &&
						servertest.Fail(w, 400, "bad request from "+c.Header.Get("Authorization"))
				}}).URL
			_, err := Open(t.Context(), url, llm.Options{})
			mentions(t, err, "wants an API key")

			t.Setenv("OPENAI_API_KEY", "right-secret\n")
			got := generate(t, open(t, url, llm.Options{}), texts("x", "echo")...)
			mentions(t, got[1].Err, "Bearer [key]")
			if got[0].Text != "Hello" {
				t.Errorf("got %+v", got[0])
			}

			t.Setenv("MOEVAL_API_KEY", "wrong-secret")
			_, err = Open(t.Context(), url, llm.Options{})
			mentions(t, err, "refuses the API key in MOEVAL_API_KEY")
			if strings.Contains(fmt.Sprint(err), "secret") {
				t.Errorf("%v repeats the key", err)
			}
			t.Setenv("MOEVAL_API_KEY", "")
			_, err = Open(t.Context(), url, llm.Options{})
			mentions(t, err, "wants an API key")
		})
	}
}

func TestKeyStaysWithItsHost(t *testing.T) {
	t.Setenv("MOEVAL_API_KEY", "secret")
	other := servertest.Start(t, config{})
	mock := answering(t, func(w http.ResponseWriter, c call) bool {
		if c.URL.RawQuery == "" {
			target := map[string]string{"away": other.URL + "/completions", "here": "/v1/completions?moved"}[c.Prompt]
			http.Redirect(w, c.Request, target, http.StatusTemporaryRedirect)
		}
		return c.URL.RawQuery == ""
	})
	for _, got := range generate(t, open(t, mock.URL, llm.Options{}), texts("away", "here")...) {
		if got.Text != "Hello" {
			t.Errorf("got %+v", got)
		}
	}
	if sent := other.Calls(nil)[0].Header.Get("Authorization"); sent != "" {
		t.Errorf("the other server got %q", sent)
	}
	sent := mock.Calls(func(c call) bool { return c.URL.RawQuery == "moved" })[0].Header.Get("Authorization")
	if sent != "Bearer secret" {
		t.Errorf("the same server got %q", sent)
	}
}

func TestRetries(t *testing.T) {
	for status, tries := range map[int]int{0: 3, 429: 3, 500: 3, 503: 3, 400: 1, 404: 1} {
		for _, failures := range []int64{2, 100} {
			var count atomic.Int64
			mock := answering(t, func(w http.ResponseWriter, _ call) bool {
				return count.Add(1) <= failures &&
					(status == 0 && servertest.Drop(w) || servertest.Fail(w, status, "trouble"))
			})
			got := generate(t, open(t, mock.URL, llm.Options{Retries: 2}), texts("x")...)[0]
			succeeds := int(failures) < tries
			if int(count.Load()) != tries || (got.Err == nil) != succeeds || (got.Text == "Hello") != succeeds {
				t.Errorf("status %d, %d failures: %d tries gave %+v", status, failures, count.Load(), got)
			}
		}
	}
}

func TestDeadServerCostsOneTryEach(t *testing.T) {
	mock := answering(t, func(w http.ResponseWriter, c call) bool { return c.Prompt == "dead" && servertest.Drop(w) })
	c := open(t, mock.URL, llm.Options{Retries: 4, Concurrency: 1})
	responses := generate(t, c, texts(strings.Fields(strings.Repeat("dead ", 20)+"alive dead")...)...)
	// Three spend their retries, seventeen get one try, and after an answer the retries are back.
	if got := len(mock.Calls(completes)); got != 3*5+17+1+5 {
		t.Errorf("%d tries", got)
	}
	for index, response := range responses {
		if (response.Err == nil) != (index == 20) {
			t.Errorf("%d: got %+v", index, response)
		}
	}
}

func TestHungServerIsGivenUp(t *testing.T) {
	mock := answering(t, func(_ http.ResponseWriter, c call) bool { return servertest.Hang(c) })
	c := open(t, mock.URL, llm.Options{Retries: 4, Concurrency: 1})
	c.timeout = 10 * time.Millisecond
	for index, response := range generate(t, c, texts(make([]string, 12)...)...) {
		want := "not sent"
		if index < 8 {
			want = "no answer within 10ms"
		}
		mentions(t, response.Err, want)
	}
	if got := len(mock.Calls(completes)); got > 8+3 { // the first three are tried twice
		t.Errorf("%d tries", got)
	}
}

func TestFaultyReplies(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{400, `{"error": {"message": "too\nlong", "code": "context"}}`, "HTTP 400: too long"},
		{400, `{"object": "error", "message": "flat", "code": 400}`, "HTTP 400: flat"},
		{400, `{"error": "a text"}`, "HTTP 400: a text"},
		{404, `{"detail": "Not Found"}`, "HTTP 404: Not Found"},
		{502, "<html>" + strings.Repeat("x", 1000), "xxx…"},
		{200, `{"error": {"message": "late", "code": 503}}`, "HTTP 503: late"},
		{200, `{"choices": []}`, "no response"},
		{200, `{"choices": [{}]}`, "no response"},
		{200, `{"choices": [{"text": "half", "finish_reason": "abort"}]}`, "broke the response off"},
		{200, `{"choices": [{"message": {}}]}`, "no reason"},
		{200, `{"choices": [{"text": "", "finish_reason": null}]}`, "no reason"},
		{200, `{"choices": [{"text": "half", "finish_reason": "gremlins"}]}`, "unknown reason: gremlins"},
		{200, `{"choices": [{"text": "half", "finish_reason": "stop", "error": {"message": "gone"}}]}`,
			"HTTP 502: gone"},
		{200, `{"choices": [{"te`, "not the JSON"},
	} {
		mock := answering(t, func(w http.ResponseWriter, _ call) bool { return raw(w, c.status, c.body) })
		got := generate(t, open(t, mock.URL, llm.Options{}), texts("x")...)[0]
		mentions(t, got.Err, c.want)
		if got.Text != "" {
			t.Errorf("got %+v", got)
		}
	}
}

func TestConcurrency(t *testing.T) {
	var active, most atomic.Int64
	full := make(chan struct{})
	release := sync.OnceFunc(func() { close(full) })
	mock := answering(t, func(http.ResponseWriter, call) bool {
		now := active.Add(1)
		defer active.Add(-1)
		if now >= 3 {
			most.Store(max(most.Load(), now))
			release()
		}
		<-full
		return false
	})
	c, tokens, finished := open(t, mock.URL, llm.Options{Concurrency: 3, Timeout: 20 * time.Second}), 0, 0
	err := c.Generate(t.Context(), texts(make([]string, 30)...), func(count int) { tokens = count },
		func(_ int, response llm.Response) error {
			finished++
			return response.Err
		})
	release()
	if err != nil || most.Load() != 3 || finished != 30 || tokens != 30*len("Hello") {
		t.Errorf("%d at once, %d finished, %d tokens: %v", most.Load(), finished, tokens, err)
	}
}

func TestStoppingEarly(t *testing.T) {
	mock := answering(t, func(_ http.ResponseWriter, c call) bool { return c.Prompt == "slow" && servertest.Hang(c) })
	c, full := open(t, mock.URL, llm.Options{Concurrency: 2}), errors.New("the disk is full")
	for _, want := range []error{full, context.Canceled} {
		ctx, cancel := context.WithCancel(t.Context())
		calls := 0
		err := c.Generate(ctx, texts("slow", "quick", "slow", "quick"), nil, func(int, llm.Response) error {
			calls++
			if errors.Is(want, full) {
				return full
			}
			cancel()
			return nil
		})
		// An interrupted request is no failed one.
		cancel()
		if !errors.Is(err, want) || calls != 1 {
			t.Errorf("got %v after %d responses", err, calls)
		}
	}
}
