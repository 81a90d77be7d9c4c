package chat

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"

	"github.com/ardanlabs/jinja"

	"github.com/moeval/moeval/internal/python"
)

// Message is one turn.
type Message struct {
	Role, Content string
	// Reasoning is an assistant's thinking, which the template may show or drop.
	Reasoning string

	Calls []Call // an assistant's
	// CallID and Name say which call a tool's message answers.
	CallID, Name string
	// Tools are on a conversation's first message, so that every start of it has them: the definition of each, as JSON.
	Tools []string
}

// Call is an assistant's call of a tool. Arguments is a JSON object.
type Call struct{ ID, Name, Arguments string }

// callForm is how a template wants a call. The zero form is the one that transformers describes.
type callForm struct {
	nullContent   bool // a message of calls alone has None for its content, as in DeepSeek's first templates
	textArguments bool // they stay JSON
	ids           idForm
}

type idForm int

const (
	ownIDs    idForm = iota
	shortIDs         // nine letters or digits, on which Mistral's templates insist
	namingIDs        // such as functions.search:0, which is all that Kimi K2 writes of a tool's name
)

// findCallForm returns the first form in which the template writes a call, or the usual one if there is none.
func (c *Template) findCallForm() callForm {
	probe := []Message{
		{Role: "user", Content: "MoevalQuestion", Tools: []string{Definition("MoevalTool")}},
		{Role: "assistant", Calls: []Call{{"call_0123456789", "MoevalName", `{"MoevalKey": "MoevalValue"}`}}},
	}
	for _, ids := range []idForm{ownIDs, shortIDs, namingIDs} {
		for _, form := range []callForm{
			{ids: ids}, {ids: ids, nullContent: true},
			{ids: ids, textArguments: true}, {ids: ids, nullContent: true, textArguments: true},
		} {
			text, err := c.render(probe, Options{}, form)
			written := err == nil && strings.Contains(text, "MoevalName") && strings.Contains(text, "MoevalValue")
			// A template that prints a mapping as it is was made for JSON in a string.
			if written && !strings.Contains(text, "{'MoevalKey'") {
				return form
			}
		}
	}
	return callForm{}
}

// Definition is that of a tool which has some name, and all that any template asks for.
func Definition(name string) string {
	return `{"type": "function", "function": {"name": "` + name + `", "description": "A tool.", "parameters": ` +
		`{"type": "object", "properties": {"a": {"type": "string", "description": "A text."}}, "required": ["a"]}}}`
}

var shortID = regexp.MustCompile(`^[A-Za-z0-9]{9}$`)

// of gives the id of a conversation's number-th call, from 0.
func (form idForm) of(call Call, number int) string {
	switch prefix := "functions." + call.Name + ":"; {
	case form == shortIDs && !shortID.MatchString(call.ID):
		digest := sha256.Sum256([]byte(call.ID))
		return hex.EncodeToString(digest[:])[:9]
	case form == namingIDs && !strings.HasPrefix(call.ID, prefix):
		return fmt.Sprint(prefix, number)
	}
	return call.ID
}

// converter makes a template's values of one conversation.
type converter struct {
	callForm
	loaded
	calls    int               // so far
	givenIDs map[string]string // by the calls' own
}

func (c *converter) tools(messages []Message) jinja.Value {
	if len(messages[0].Tools) == 0 {
		return jinja.None()
	}
	return c.load("[" + strings.Join(messages[0].Tools, ",") + "]")
}

func (c *converter) messages(messages []Message) jinja.Value {
	items := make([]jinja.Value, len(messages))
	for i, message := range messages {
		items[i] = c.message(message)
	}
	return jinja.NewList(items)
}

func (c *converter) message(message Message) jinja.Value {
	value := jinja.NewDict()
	fields := value.AsDict()
	fields.Set("role", jinja.NewString(message.Role))
	fields.Set("content", jinja.NewString(message.Content))
	if message.Reasoning != "" {
		// The families disagree on the name.
		for _, name := range []string{"reasoning_content", "reasoning", "thinking"} {
			fields.Set(name, jinja.NewString(message.Reasoning))
		}
	}
	if len(message.Calls) > 0 {
		if c.nullContent && message.Content == "" {
			fields.Set("content", jinja.None())
		}
		var calls []jinja.Value
		for _, call := range message.Calls {
			calls = append(calls, c.call(call))
		}
		fields.Set("tool_calls", jinja.NewList(calls))
	}
	if message.CallID != "" {
		fields.Set("tool_call_id", jinja.NewString(cmp.Or(c.givenIDs[message.CallID], message.CallID)))
	}
	if message.Name != "" {
		fields.Set("name", jinja.NewString(message.Name))
	}
	return value
}

func (c *converter) call(call Call) jinja.Value {
	id := c.ids.of(call, c.calls)
	c.givenIDs[call.ID] = id
	c.calls++
	arguments := call.Arguments
	if c.textArguments {
		arguments = python.JSONString(arguments, false)
	}
	return c.load(fmt.Sprintf(`{"id": %s, "type": "function", "function": {"name": %s, "arguments": %s}}`,
		python.JSONString(id, false), python.JSONString(call.Name, false), arguments))
}
