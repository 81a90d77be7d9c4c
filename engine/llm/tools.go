package llm

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/moeval/moeval/engine/chat"
)

// Call is an assistant's call of a tool.
type Call = chat.Call

// HasTools reports whether a conversation defines tools or calls any.
func HasTools(messages []Message) bool {
	return slices.ContainsFunc(messages, func(m Message) bool { return len(m.Tools)+len(m.Calls) > 0 })
}

// droppedError says what a template leaves out of a conversation's use of tools.
type droppedError struct{ error }

// CheckPrompt returns an error if the template leaves a prompt's tools, calls or results out.
func (r *Replies) CheckPrompt(prompt Prompt) error {
	return r.checkTools(prompt.Messages, len(prompt.Messages), prompt.Thinking)
}

// checkTools returns a droppedError unless the template writes every call and result, the definitions before the
// replies from the first-th message on, and the text beside those replies' calls. If there is no such message, the
// conversation is a prompt.
func (r *Replies) checkTools(messages []Message, first int, thinks *bool) error {
	if !HasTools(messages) && !slices.ContainsFunc(messages, func(m Message) bool { return m.Role == "tool" }) {
		return nil
	}
	var p probe
	marked := slices.Clone(messages)
	for index := range marked {
		p.mark(&marked[index], index+1, index >= first)
	}
	text, err := r.render(marked, first == len(messages), thinks)
	if err != nil {
		return err
	}
	if len(messages[0].Tools) > 0 {
		history := text
		if p.firstReply != "" {
			history, _, _ = strings.Cut(text, p.firstReply)
		}
		if !strings.Contains(history, markedTool) {
			return droppedError{errors.New("the ref's chat template has no place for the definitions of tools: " +
				`put them in the system message and remove "tools", or use a model that was made for tools`)}
		}
	}
	for _, part := range p.parts {
		if !strings.Contains(text, part.word) {
			return droppedError{fmt.Errorf("the ref's chat template drops %s", part.what)}
		}
	}
	return nil
}

const markedTool = "MoevalTool"

// probe gives the parts of a conversation words of their own, by which they are found in its rendering.
type probe struct {
	parts      []markedPart
	firstReply string // a word in the first reply that is scored
}

// markedPart has what a message says of it, with advice.
type markedPart struct{ word, what string }

func (p *probe) word(format string, arguments ...any) string {
	word := fmt.Sprint("MoevalPart", len(p.parts), "z")
	p.parts = append(p.parts, markedPart{word, fmt.Sprintf(format, arguments...)})
	return word
}

// mark changes a message, whose number counts from 1.
func (p *probe) mark(message *Message, number int, scored bool) {
	if len(message.Tools) > 0 {
		message.Tools = append(slices.Clip(message.Tools), chat.Definition(markedTool))
	}
	if message.Role == "tool" {
		message.Content += p.word("the tool's result in message %d: "+
			"give it as a user's message, or use a model that was made for tools", number)
	}
	message.Calls = slices.Clone(message.Calls)
	for index := range message.Calls {
		what := "the tool call in message %[2]d: write it into the content, or use a model that was made for tools"
		if index > 0 {
			what = "call %d of message %d: give each call a message of its own"
		}
		call := &message.Calls[index]
		call.Name = p.word(what, index+1, number)
		call.Arguments = `{"a": "` + p.word(what, index+1, number) + `"}`
	}
	if scored && len(message.Calls) > 0 && strings.TrimSpace(withoutReasoning(*message).Content) != "" {
		message.Content += p.word("the text beside the tool call in message %d: take that text out", number)
	}
	if !scored || message.Role != "assistant" || p.firstReply != "" {
		return
	}
	p.firstReply = "MoevalFirstReply"
	if len(message.Calls) > 0 {
		p.firstReply = message.Calls[0].Name
	} else {
		message.Content += p.firstReply
	}
}

// withoutReasoning returns a reply with neither its field nor its tags.
func withoutReasoning(reply Message) Message {
	reply.Reasoning = ""
	if found, _ := findInline(reply.Content); found.marks[1] != "" {
		reply.Content = strings.TrimLeftFunc(found.answer, unicode.IsSpace)
	}
	return reply
}
