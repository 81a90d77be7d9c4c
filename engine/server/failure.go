package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/moeval/moeval/internal/retry"
)

// failure is a try that went wrong. Its message is one line, without the key.
type failure struct {
	status     int // 0 if there was no answer
	message    string
	transient  bool // another try may succeed
	timedOut   bool
	cacheFull  bool // fewer requests in flight may succeed
	unreadable bool // the server rejects what the model wrote
	retryAfter *time.Duration
}

func (f *failure) Error() string { return f.message }

func hasStatus(err error, statuses ...int) bool {
	fault, ok := errors.AsType[*failure](err)
	return ok && slices.Contains(statuses, fault.status)
}

// AbsentStatuses say that a server has no such route, or does not take such a request there.
var AbsentStatuses = []int{
	http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusUnprocessableEntity,
	http.StatusNotImplemented,
}

func absent(err error) bool { return hasStatus(err, AbsentStatuses...) }

// hidden is absent for a route beyond OpenAI's, which a proxy may well forbid.
func hidden(err error) bool { return absent(err) || hasStatus(err, http.StatusForbidden) }

// refuses reports whether a server understood a request, and will not take it as it is.
func refuses(err error) bool {
	invalid := hasStatus(err, http.StatusBadRequest, http.StatusUnprocessableEntity)
	return invalid && !limitReached.MatchString(err.Error()) && !unreadable(err)
}

// unreadable reports whether a server rejects what the model wrote.
func unreadable(err error) bool {
	fault, ok := errors.AsType[*failure](err)
	return ok && fault.unreadable
}

// ofServer reports whether a failure has one of the statuses by which a server admits a fault that may pass.
func (f *failure) ofServer() bool { return f.transient && f.status >= http.StatusInternalServerError }

// Statuses do not tell these causes apart, so the servers' words must.
var (
	unreadableOutput = regexp.MustCompile(`(?i)` + strings.Join([]string{
		// llama-server
		`failed to parse (input at pos|tool call)`, `invalid diff`,
		// llama-server and OpenAI
		`the model produced (output|invalid)`,
		// gpt-oss's parser, in vLLM and SGLang
		`harmony ?error`, `unexpected tokens remaining in message header`, `while expecting start token`,
		`while waiting for message header`,
		// Ollama
		`error parsing tool call`, `token repeat limit`,
	}, "|"))
	// brokenText is the model's only if the server itself stumbles on it. Under another status it is the request's,
	// or a proxy's.
	brokenText = regexp.MustCompile(`(?i)(invalid|incomplete) utf-8`)
	fullCache  = regexp.MustCompile(
		`(?i)context size has been exceeded|kv.cache|out of memory|memory slot|queue is full`)
	// OpenAI's reasoning models may answer so, in place of a response that is cut off.
	limitReached = regexp.MustCompile(`(?i)output limit was reached`)
)

// newFailure classifies an error that a server has given, with a status of 200 if it names none.
func (t *transport) newFailure(status int, message string) *failure {
	fault := &failure{status: status, message: fmt.Sprintf("HTTP %d: %s", status, t.quote(message))}
	switch {
	case status == http.StatusTooManyRequests || status == http.StatusRequestTimeout:
		fault.transient = true
	case unreadableOutput.MatchString(message),
		brokenText.MatchString(message) && (status == http.StatusOK || status == http.StatusInternalServerError):
		fault.unreadable = true
	case status >= 500 && status != http.StatusNotImplemented:
		fault.transient, fault.cacheFull = true, fullCache.MatchString(message)
	}
	return fault
}

// judged is a reply that can show a failure though it came with the status 200.
type judged interface {
	// read replaces the reply's content with a body's.
	read(t *transport, body []byte) *failure
}

func (t *transport) decode(body []byte, reply any) *failure {
	if err := json.Unmarshal(body, reply); err != nil {
		return malformed("the reply is not the JSON expected: " + t.quote(err.Error()))
	}
	return nil
}

func malformed(message string) *failure { return &failure{status: http.StatusOK, message: message} }

// Problem is an error body: nested under "error" as an object or a text, flat, or FastAPI's.
type Problem struct {
	Object, Message, Type string
	Code                  any
	Error, Detail         json.RawMessage
}

// The kinds of error that may pass, as a body's type or code names them.
var (
	serverFault = regexp.MustCompile(`(?i)server.?error|^internal|^api_error|overloaded|unavailable|timeout`)
	rateLimit   = regexp.MustCompile(`(?i)rate.?limit`)
)

// status is the one that a problem gives as its code, or else the one that its kind stands for, or 0.
func (p Problem) status() int {
	code := fmt.Sprint(p.Code)
	if status, err := strconv.Atoi(code); err == nil && status >= 400 && status <= 599 {
		return status
	}
	switch {
	case rateLimit.MatchString(p.Type) || rateLimit.MatchString(code):
		return http.StatusTooManyRequests
	case serverFault.MatchString(p.Type) || serverFault.MatchString(code):
		return http.StatusInternalServerError
	}
	return 0
}

// ReadProblem reports whether a body says that something went wrong, in any server's shape.
func ReadProblem(body []byte) (p Problem, found bool) {
	_ = json.Unmarshal(body, &p) // a member of another type stays empty
	found = p.Object == "error"
	if nested := p.Error; nested != nil && string(nested) != "null" {
		found = true
		if json.Unmarshal(nested, &p.Message) != nil {
			_ = json.Unmarshal(nested, &p)
		}
	}
	if p.Message == "" && json.Unmarshal(p.Detail, &p.Message) != nil {
		p.Message = string(p.Detail)
	}
	return p, found
}

func (t *transport) read(got answer, reply any) *failure {
	status, body := got.status, t.secrets.HideInAnswer(got.body)
	problem, found := ReadProblem(body)
	if status == http.StatusOK && !found {
		if own, is := reply.(judged); is {
			return own.read(t, body)
		}
		return t.decode(body, reply)
	}
	if status == http.StatusOK {
		status = cmp.Or(problem.status(), status) // a gateway that had already begun its reply
	}
	fault := t.newFailure(status, cmp.Or(problem.Message, string(body), http.StatusText(status)))
	// What a server says of a refused key often quotes a part of it.
	denied := status == http.StatusUnauthorized || status == http.StatusForbidden
	if denied && t.key == "" {
		fault.message = fmt.Sprintf("HTTP %d: the server wants an API key; put it in MOEVAL_API_KEY", status)
	} else if denied {
		fault.message = fmt.Sprintf("HTTP %d: the server refuses the API key in %s", status, t.keyName)
	}
	fault.retryAfter = retry.ParseAfter(got.header.Get("Retry-After"))
	return fault
}

func (t *transport) redact(text string) string {
	if t.key == "" {
		return text
	}
	return strings.ReplaceAll(text, t.key, "[key]")
}

// quote makes a server's words fit for a message.
func (t *transport) quote(text string) string {
	const longest = 300
	line := []rune(strings.Join(strings.Fields(t.secrets.HideOutput(t.redact(text))), " "))
	if len(line) > longest {
		return string(line[:longest]) + "…"
	}
	return string(line)
}
