package datasets

import (
	"cmp"
	"fmt"
	"slices"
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

	Calls []Call // an assistant's
	// CallID and Name say which call a tool's message answers.
	CallID, Name string
	// Tools are on a chat's first message: the definition of each, as JSON in OpenAI's form.
	Tools []string
}

// Size is the bytes of its texts.
func (m Message) Size() int {
	size := len(m.Content) + len(m.Reasoning) + len(m.CallID) + len(m.Name)
	for _, call := range m.Calls {
		size += len(call.ID) + len(call.Name) + len(call.Arguments)
	}
	for _, tool := range m.Tools {
		size += len(tool)
	}
	return size
}

var roleColumns = []string{"role", "from", "speaker"}

var roles = map[string]string{
	"system": "system", "developer": "developer",
	"user": "user", "human": "user", "prompter": "user",
	"assistant": "assistant", "gpt": "assistant", "chatgpt": "assistant", "model": "assistant",
	"bot": "assistant", "ai": "assistant", "bard": "assistant", "bing": "assistant",
	"tool": "tool", "function": "tool", "observation": "tool", "ipython": "tool",
	"tool_response": "tool", "function_response": "tool",
	"function_call": calling, "tool_call": calling,
}

// calling is the role of a message whose content is an assistant's calls.
const calling = "call"

// chatOf reads a row's messages from one of its cells, and adds the system prompt and the tools that stand beside them.
func chatOf(row rows.Row, chat rows.Cell) ([]Message, error) {
	tools, err := toolItems(row)
	if err != nil {
		return nil, err
	}
	chat.Value = chat.Ordered()
	if arePadded(tools) {
		rows.MarkPadded(tools)
		rows.MarkPadded(chat.Value)
	}
	messages, err := messagesOf(chat)
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	cell, _ := row.Get("system", "system_prompt")
	system, err := cell.Text()
	if err != nil {
		return nil, err
	}
	if system != "" && messages[0].Role != "system" {
		messages = slices.Insert(messages, 0, Message{Role: "system", Content: system})
	}
	messages[0].Tools, err = definitionsOf(tools)
	return messages, err
}

func messagesOf(cell rows.Cell) ([]Message, error) {
	if cell.Err != nil {
		return nil, cell.Err
	}
	list, isList := cell.Ordered().([]any)
	if !isList {
		return nil, fmt.Errorf(`%q must be a JSON list of {"role", "content"}, but is %s`,
			cell.Column, rows.Show(cell.Value))
	}
	messages := make([]Message, 0, len(list))
	for i, value := range list {
		message, continues, err := messageOf(parsed(value))
		if err != nil {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		}
		if last := len(messages) - 1; continues && last >= 0 && messages[last].Role == "assistant" {
			messages[last].Calls = append(messages[last].Calls, message.Calls...)
		} else {
			messages = append(messages, message)
		}
	}
	linkResults(messages)
	return messages, nil
}

// messageOf also reports whether the message only adds calls to any turn of the assistant just before it.
func messageOf(value any) (message Message, continues bool, err error) {
	object, _ := rows.Object(value)
	turn := rows.Fields{Row: object}
	for _, column := range []string{"tool_calls", "function_call"} {
		if cell, _ := turn.Get(column); message.Calls == nil {
			message.Calls, err = callsOf(cell.Value)
			turn.Fail(cmp.Or(cell.Err, err))
		}
	}
	content, hasContent := turn.Get("content", "value", "text", "parts")
	if turn.Err == nil && (!turn.Has(roleColumns...) || !hasContent && message.Calls == nil) {
		return Message{}, false, fmt.Errorf(`needs "role" and "content", but is %s`, rows.Show(value))
	}
	role := turn.Text(roleColumns...)
	message.Role = roles[strings.ToLower(strings.TrimSpace(role))]
	switch {
	case message.Role == "":
		turn.Fail(fmt.Errorf("unknown role %s; use system, user, assistant or tool", rows.Show(role)))
	case message.Role == calling && message.Calls == nil:
		message, err = callingMessage(content.Value)
		message.Reasoning = cmp.Or(reasoningOf(&turn), message.Reasoning)
		return message, message.Reasoning == "", cmp.Or(turn.Err, err)
	case message.Role == calling:
		message.Role = "assistant"
	case message.Role != "assistant" && message.Calls != nil:
		turn.Fail(fmt.Errorf("only the assistant calls tools, but its role is %s", rows.Show(role)))
	case message.Role == "tool":
		message.CallID, message.Name = turn.Text("tool_call_id", "call_id"), turn.Text("name", "tool_name")
	}
	message.Reasoning = reasoningOf(&turn)
	turn.Fail(message.addContent(content))
	return message, false, turn.Err
}

func reasoningOf(turn *rows.Fields) string {
	for _, column := range []string{"reasoning_content", "reasoning", "thinking"} {
		if reasoning := turn.Text(column); reasoning != "" {
			return reasoning
		}
	}
	details, _ := turn.Get("reasoning_details")
	return detailedReasoning(details)
}

func (m *Message) addContent(content rows.Cell) (err error) {
	parts, isList := content.Value.([]any)
	switch {
	case m.Role == "tool" && isData(content.Value):
		m.Content = rows.JSON(content.Value)
		return content.Err
	case content.Value == nil && m.Reasoning == "" && m.Calls == nil && m.Role != "tool":
		return fmt.Errorf("%q is null; fill it in or remove the chat", content.Column)
	case isList:
		return m.addParts(parts)
	}
	m.Content, err = content.Text()
	return err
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
