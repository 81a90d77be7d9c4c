package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// failure is a try that went wrong. Its message is one line, without the key.
type failure struct {
	status     int // 0 if there was no answer
	message    string
	transient  bool // another try may succeed
	timedOut   bool
	retryAfter *time.Duration
}

func (f *failure) Error() string { return f.message }

func hasStatus(err error, statuses ...int) bool {
	fault, ok := errors.AsType[*failure](err)
	return ok && slices.Contains(statuses, fault.status)
}

// absent reports whether a server has no such route, or does not take such a request there.
func absent(err error) bool {
	return hasStatus(err, http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed,
		http.StatusUnprocessableEntity, http.StatusNotImplemented)
}

// problem is an error body: nested under "error" as an object or a text, flat, or FastAPI's.
type problem struct {
	Object, Message, Type string
	Code                  any
	Error, Detail         json.RawMessage
}

// readProblem returns what a body says went wrong, and the status that it gives that, if any.
func readProblem(body []byte) (message string, status int, found bool) {
	p, found := parseProblem(body)
	code, _ := p.Code.(float64)
	return p.Message, int(code), found
}

func parseProblem(body []byte) (p problem, found bool) {
	_ = json.Unmarshal(body, &p) // a member of another type stays empty
	if found = p.Object == "error"; p.Error != nil && string(p.Error) != "null" {
		nested := p.Error
		if found = true; json.Unmarshal(nested, &p.Message) != nil {
			_ = json.Unmarshal(nested, &p)
		}
	}
	if p.Message == "" && json.Unmarshal(p.Detail, &p.Message) != nil {
		p.Message = string(p.Detail)
	}
	return p, found
}

func (t *transport) read(response *http.Response, body []byte, reply any) *failure {
	status := response.StatusCode
	message, inner, found := readProblem(body)
	if status == http.StatusOK && !found {
		if err := json.Unmarshal(body, reply); err != nil {
			return &failure{status: status, message: "the reply is not the JSON expected: " + t.quote(err.Error())}
		}
		return nil
	}
	if status == http.StatusOK && inner >= 400 && inner < 600 {
		status = inner // a gateway that had already begun its reply
	}
	fault := &failure{
		status:    status,
		message:   fmt.Sprintf("HTTP %d: %s", status, t.quote(cmp.Or(message, string(body), http.StatusText(status)))),
		transient: status == http.StatusTooManyRequests || status >= 500 && status != http.StatusNotImplemented,
	}
	// What a server says of a refused key often quotes a part of it.
	if refused := status == http.StatusUnauthorized || status == http.StatusForbidden; refused && t.key == "" {
		fault.message = fmt.Sprintf("HTTP %d: the server wants an API key; put it in MOEVAL_API_KEY", status)
	} else if refused {
		fault.message = fmt.Sprintf("HTTP %d: the server refuses the API key in %s", status, t.keyName)
	}
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 31); err == nil {
		fault.retryAfter = new(time.Duration(seconds) * time.Second)
	}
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
	line := []rune(strings.Join(strings.Fields(t.redact(text)), " "))
	if len(line) > longest {
		return string(line[:longest]) + "…"
	}
	return string(line)
}
