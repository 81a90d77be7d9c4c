package server

import (
	"cmp"
	"encoding/json"
	"fmt"
)

// message is the assistant's turn in a reply.
type message struct {
	Role             string
	Content          content
	Reasoning        *string
	ReasoningContent *string `json:"reasoning_content"`
	Refusal          string
	ToolCalls        []any `json:"tool_calls"`
	FunctionCall     any   `json:"function_call"`
}

func (m *message) reasoning() string {
	none := new("")
	return cmp.Or(*cmp.Or(m.ReasoningContent, none), *cmp.Or(m.Reasoning, none), m.Content.thinking)
}

// hasThinking reports whether the server has set a thinking apart, though it may be empty.
func (m *message) hasThinking() bool { return m.Reasoning != nil || m.ReasoningContent != nil }

// declines reports whether the model wrote something else in place of an answer.
func (m *message) declines() bool {
	return m.Refusal != "" || m.Content.refuses || len(m.ToolCalls) > 0 || m.FunctionCall != nil
}

// content is a message's text, which some servers give in parts.
type content struct {
	text, thinking string
	given          bool // there is a text, though it may be empty
	null           bool
	refuses        bool
}

func (c *content) UnmarshalJSON(data []byte) error {
	c.null = string(data) == "null"
	if c.null {
		return nil
	}
	var parts []json.RawMessage
	if json.Unmarshal(data, &parts) != nil {
		parts = []json.RawMessage{data}
	}
	for _, part := range parts {
		if err := c.add(part); err != nil {
			return err
		}
	}
	return nil
}

// add refuses a part that may hold the answer in a form that it does not know.
func (c *content) add(data []byte) error {
	var part struct {
		Type     string
		Text     *string
		Thinking any
	}
	if json.Unmarshal(data, &part.Text) != nil {
		part.Text = nil
		if err := json.Unmarshal(data, &part); err != nil {
			return err
		}
	}
	switch part.Type {
	case "", "text", "output_text":
		if part.Text != nil {
			c.text, c.given = c.text+*part.Text, true
			return nil
		}
	case "thinking", "reasoning", "reasoning_text", "redacted_thinking":
		c.thinking += *cmp.Or(part.Text, new("")) + textIn(part.Thinking)
		return nil
	case "refusal", "tool_use":
		c.refuses = true
		return nil
	default:
		if part.Text == nil { // such as a citation
			return nil
		}
	}
	return fmt.Errorf("a part of the response, of the type %q, cannot be read", part.Type)
}

// textIn reads a thinking, which is a text or a list of parts.
func textIn(value any) (text string) {
	switch value := value.(type) {
	case string:
		return value
	case map[string]any:
		return textIn(value["text"])
	case []any:
		for _, part := range value {
			text += textIn(part)
		}
	}
	return text
}
