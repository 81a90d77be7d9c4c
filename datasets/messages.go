package datasets

import (
	"errors"
	"fmt"
	"strings"

	"github.com/moeval/moeval/datasets/rows"
)

// Message is one turn of a chat.
type Message struct {
	// Role is "system", "developer", "user", "assistant" or "tool", whatever the file calls it.
	Role    string
	Content string
	// Reasoning is the thinking before Content, where the file keeps the two apart.
	Reasoning string
}

var roleColumns = []string{"role", "from", "speaker"}

var roles = map[string]string{
	"system": "system", "developer": "developer",
	"user": "user", "human": "user", "prompter": "user",
	"assistant": "assistant", "gpt": "assistant", "chatgpt": "assistant", "model": "assistant",
	"bot": "assistant", "ai": "assistant", "bard": "assistant", "bing": "assistant",
	"tool": "tool", "function": "tool", "observation": "tool", "ipython": "tool",
}

func messagesOf(cell rows.Cell) ([]Message, error) {
	if cell.Err != nil {
		return nil, cell.Err
	}
	list, isList := cell.List()
	if !isList {
		return nil, fmt.Errorf(`%q must be a JSON list of {"role", "content"}, but is %s`,
			cell.Column, rows.Show(cell.Value))
	}
	messages := make([]Message, len(list))
	for i, value := range list {
		var err error
		messages[i], err = messageOf(value)
		if err != nil {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		}
	}
	return messages, nil
}

func messageOf(value any) (Message, error) {
	object, _ := rows.Object(value)
	turn := rows.Fields{Row: object}
	if calls, _ := turn.Get("tool_calls", "function_call"); !calls.Empty() {
		return Message{}, errors.New("tool calls cannot be scored; write them into the content, or remove the chat")
	}
	content, hasContent := turn.Get("content", "value", "text", "parts")
	if !turn.Has(roleColumns...) || !hasContent {
		return Message{}, fmt.Errorf(`needs "role" and "content", but is %s`, rows.Show(value))
	}
	role := turn.Text(roleColumns...)
	message := Message{Role: roles[strings.ToLower(strings.TrimSpace(role))]}
	if message.Role == "" {
		turn.Fail(fmt.Errorf("unknown role %s; use system, user, assistant or tool", rows.Show(role)))
	}
	for _, column := range []string{"reasoning_content", "reasoning", "thinking"} {
		if message.Reasoning == "" {
			message.Reasoning = turn.Text(column)
		}
	}
	details, _ := turn.Get("reasoning_details")
	if message.Reasoning == "" {
		message.Reasoning = detailedReasoning(details)
	}
	if content.Value == nil && message.Reasoning == "" {
		turn.Fail(fmt.Errorf("%q is null; fill it in or remove the chat", content.Column))
	}
	if parts, isList := content.Value.([]any); isList {
		turn.Fail(message.addParts(parts))
	} else {
		message.Content = turn.Text(content.Column)
	}
	return message, turn.Err
}

// detailedReasoning joins the texts in OpenRouter's list. Its summaries and encrypted parts are not what the model
// wrote, and have no text.
func detailedReasoning(details rows.Cell) string {
	var reasoning strings.Builder
	parts, _ := details.List()
	for _, value := range parts {
		part, _ := rows.Object(value)
		cell, _ := part.Get("text")
		text, _ := cell.Value.(string)
		reasoning.WriteString(text)
	}
	return reasoning.String()
}

// addParts joins content that is given as parts, with nothing between them, as chat templates do.
func (m *Message) addParts(parts []any) error {
	var content, reasoning strings.Builder
	for _, value := range parts {
		if text, isText := value.(string); isText {
			content.WriteString(text)
			continue
		}
		part, _ := rows.Object(value)
		kindCell, _ := part.Get("type")
		kind, _ := kindCell.Value.(string)
		target, columns := &content, []string{"text"}
		switch kind {
		case "", "text", "input_text", "output_text":
		case "thinking", "reasoning":
			target = &reasoning
			if own, _ := part.Get(kind); !own.Empty() {
				columns = []string{kind}
			}
		default:
			return fmt.Errorf("a part of type %s cannot be scored; keep text only", rows.Show(kind))
		}
		cell, found := part.Get(columns...)
		if !found {
			return fmt.Errorf(`a part needs "text", but is %s`, rows.Show(value))
		}
		text, err := cell.Text()
		if err != nil {
			return err
		}
		target.WriteString(text)
	}
	m.Content, m.Reasoning = content.String(), m.Reasoning+reasoning.String()
	return nil
}
