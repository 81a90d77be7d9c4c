package chat

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/moeval/moeval/engine/tokenizer"
)

// replySpans finds each assistant turn from the first-th message on, in the text that was rendered with thinking.
//
// Searching for a reply's text would fail on templates that trim or cut it, and on replies that occur twice. So the
// conversation is rendered again with a placeholder for that one reply, which shows what stands before and after it.
func (c *Template) replySpans(messages []Message, first int, thinking *bool, text string) ([]tokenizer.Span, error) {
	var spans []tokenizer.Span
	placeholder, done := placeholderFor(text), 0
	for i, message := range messages {
		if i < first || message.Role != "assistant" {
			continue
		}
		find := c.replySpan
		if len(message.Calls) > 0 {
			find = c.callSpan
		}
		span, err := find(messages, i, thinking, text, placeholder)
		if err == nil && span.Start < done {
			err = errors.New("it overlaps the reply before it")
		}
		if err != nil {
			return nil, unclear(i, err)
		}
		spans = append(spans, span)
		done = span.End
	}
	return spans, nil
}

func unclear(index int, reason error) error {
	return fmt.Errorf("cannot tell which tokens of message %d the assistant wrote: %w; "+
		"score this conversation as plain text", index+1, reason)
}

// placeholderFor returns a word that a text lacks.
func placeholderFor(text string) string {
	placeholder := "MoevalReply"
	for padding := "X"; strings.Contains(text, placeholder); padding += padding {
		placeholder += padding
	}
	return placeholder
}

// around returns what the template writes before and after the content of a plain reply in some message's place.
func (c *Template) around(
	messages []Message, index int, thinking *bool, placeholder string,
) (before, after string, err error) {
	probe := slices.Clone(messages)
	probe[index] = Message{Role: "assistant", Content: placeholder, Tools: messages[index].Tools}
	rendered, err := c.Render(probe, Options{Thinking: thinking})
	if err != nil {
		return "", "", err
	}
	if count := strings.Count(rendered, placeholder); count != 1 {
		return "", "", fmt.Errorf("the chat template writes its content %d times", count)
	}
	before, after, _ = strings.Cut(rendered, placeholder)
	return before, after, nil
}

func (c *Template) replySpan(
	messages []Message, index int, thinking *bool, text, placeholder string,
) (tokenizer.Span, error) {
	before, after, err := c.around(messages, index, thinking, placeholder)
	if err != nil {
		return tokenizer.Span{}, err
	}
	return c.spanBetween(messages, index, thinking, text, before, after)
}

// spanBetween takes what around returns for a reply without calls.
func (c *Template) spanBetween(
	messages []Message, index int, thinking *bool, text, before, after string,
) (tokenizer.Span, error) {
	if !strings.HasSuffix(text, after) {
		return tokenizer.Span{}, errors.New("what the chat template writes after it depends on its content")
	}
	end := len(text) - len(after)
	start, err := c.replyStart(messages[:index], messages[index], thinking, text[:end], before)
	if err != nil {
		return tokenizer.Span{}, err
	}
	endings, err := c.endings()
	if err != nil {
		return tokenizer.Span{}, err
	}
	ending, err := endings.at(after, index == len(messages)-1)
	return tokenizer.Span{Start: start, End: end + len(ending)}, err
}

// replyStart returns where the assistant takes over in text, which ends with the reply's content.
// before is what precedes the content of a reply that has no reasoning.
func (c *Template) replyStart(history []Message, reply Message, thinking *bool, text, before string) (int, error) {
	thinks := reply.Reasoning != "" || strings.Contains(strings.ToLower(reply.Content), "think")
	if strings.HasPrefix(text, before) {
		if !thinks {
			return len(before), nil
		}
		// The generation prompt may open the reasoning for the model. Some histories have no such prompt.
		prompt, err := c.Render(history, Options{AddGenerationPrompt: true, Thinking: thinking})
		if err == nil && strings.HasPrefix(text, strings.TrimRightFunc(prompt, unicode.IsSpace)) {
			return max(len(before), len(commonPrefix(text, prompt))), nil
		}
		return len(before), nil
	}

	isEmpty := strings.TrimSpace(reply.Content+reply.Reasoning) == ""
	if isEmpty && text == strings.TrimRightFunc(before, unicode.IsSpace) {
		return len(text), nil // an empty reply, for which the template leaves out the space before the content
	}

	// Reasoning has taken the place of an empty block, or calls that of an answer's header. So the reply starts where
	// the generation prompt ends.
	changed := errors.New("what the chat template writes before it depends on its content")
	if !thinks && len(reply.Calls) == 0 {
		return 0, changed
	}
	prompt, err := c.Render(history, Options{AddGenerationPrompt: true, Thinking: thinking})
	if err != nil {
		return 0, err
	}
	earlier, err := c.Render(history, Options{Thinking: thinking})
	if err != nil {
		return 0, err
	}
	turn, start := len(commonPrefix(prompt, earlier)), len(commonPrefix(text, prompt))
	if start <= turn || len(commonPrefix(text, before)) <= turn {
		return 0, changed
	}
	return start, nil
}

// commonPrefix returns the whole characters with which both texts begin.
func commonPrefix(a, b string) string {
	size := 0
	for size < min(len(a), len(b)) && a[size] == b[size] {
		size++
	}
	for size > 0 && size < len(a) && !utf8.RuneStart(a[size]) {
		size--
	}
	return a[:size]
}
