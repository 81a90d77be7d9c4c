package chat

import (
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/moeval/moeval/engine/tokenizer"
)

// ErrRewritten is wrapped by the error for a reply with calls that the template writes otherwise once later messages
// follow. EncodeLast can still take the conversation up to it.
var ErrRewritten = errors.New("the chat template rewrites it once other messages follow")

// callSpan finds a reply that has calls, in the text of the whole conversation.
//
// No placeholder can stand for such a reply, since the results after it depend on its calls. So it is found where it
// is the last message, and the whole text must then have the same words in its place.
func (c *Template) callSpan(
	messages []Message, index int, thinking *bool, text, placeholder string,
) (tokenizer.Span, error) {
	own, span, err := c.lastSpan(messages[:index+1], thinking, placeholder)
	if err != nil || strings.HasPrefix(text, own[:span.End]) {
		return span, err
	}
	// The two texts differ before the reply's end. Its first call's arguments are a point that both have.
	probe := slices.Clone(messages)
	probe[index].Calls = slices.Clone(probe[index].Calls)
	probe[index].Calls[0].Arguments = `{"` + placeholder + `": 0}`
	otherOwn, ownErr := c.Render(probe[:index+1], Options{Thinking: thinking})
	otherText, textErr := c.Render(probe, Options{Thinking: thinking})
	if err := errors.Join(ownErr, textErr); err != nil {
		return tokenizer.Span{}, err
	}
	shift := len(commonPrefix(text, otherText)) - len(commonPrefix(own, otherOwn))
	moved := tokenizer.Span{Start: span.Start + shift, End: span.End + shift}
	if moved.Start < 0 || moved.End > len(text) || text[moved.Start:moved.End] != own[span.Start:span.End] {
		return tokenizer.Span{}, ErrRewritten
	}
	return moved, nil
}

// lastSpan renders a conversation that has calls and ends with a reply, and finds that reply.
func (c *Template) lastSpan(
	messages []Message, thinking *bool, placeholder string,
) (text string, span tokenizer.Span, err error) {
	last := len(messages) - 1
	text, err = c.Render(messages, Options{Thinking: thinking})
	if err != nil {
		return "", span, err
	}
	before, after, err := c.around(messages, last, thinking, placeholder)
	if err != nil {
		return "", span, err
	}
	answers := len(messages[last].Calls) == 0
	if answers || !strings.HasPrefix(text, before) {
		text, before = c.asPrompted(messages[:last], thinking, text, before)
	}
	if answers {
		span, err = c.spanBetween(messages, last, thinking, text, before, after)
		return text, span, err
	}
	span.End, err = c.callsEnd(text, after)
	if err != nil {
		return "", span, err
	}
	span.Start, err = c.callsStart(messages, thinking, text[:span.End], before)
	return text, span, err
}

// asPrompted gives two renderings of a history with a reply the history that the model is prompted with. They differ
// for gpt-oss, whose template drops the reasoning of calls once the answer stands, though the model still had it.
func (c *Template) asPrompted(history []Message, thinking *bool, text, before string) (string, string) {
	prompt, promptErr := c.Render(history, Options{AddGenerationPrompt: true, Thinking: thinking})
	earlier, earlierErr := c.Render(history, Options{Thinking: thinking})
	header, extends := strings.CutPrefix(prompt, earlier)
	turn := strings.LastIndex(before, header)
	if promptErr != nil || earlierErr != nil || !extends || header == "" || turn < 0 ||
		len(commonPrefix(before, earlier)) >= turn {
		return text, before
	}
	if reply, rewritten := strings.CutPrefix(text, before[:turn]); rewritten {
		text = earlier + reply
	}
	return text, earlier + before[turn:]
}

// callsEnd takes what follows the content of a plain last reply. Calls may end in a token of their own, but what the
// template writes after that is the same.
func (c *Template) callsEnd(text, after string) (int, error) {
	endings, err := c.endings()
	if err != nil {
		return 0, err
	}
	ending, err := endings.at(after, true)
	return len(strings.TrimRightFunc(strings.TrimSuffix(text, after[len(ending):]), unicode.IsSpace)), err
}

// callsStart is replyStart for a last message that has calls.
func (c *Template) callsStart(messages []Message, thinking *bool, text, before string) (int, error) {
	last := len(messages) - 1
	start, err := c.replyStart(messages[:last], messages[last], thinking, text, before)
	parting := c.markerStart(before, len(commonPrefix(text, before)))
	switch {
	case err == nil:
		start = c.markerStart(before, start)
	case c.onlyMarkers(before[parting:]): // which announce content, and give way to those of calls
		start = parting
	default:
		return 0, err
	}
	if start >= len(text) {
		return 0, errors.New("the chat template writes nothing of it")
	}
	return start, nil
}

// markerStart moves an offset that lies within an added token back to that token's start.
func (c *Template) markerStart(text string, offset int) int {
	const longestMarker = 64
	for at := max(offset-longestMarker, 0); at < min(offset, len(text)); at++ {
		if at+len(c.tokenizer.LeadingMarker(text[at:])) > offset {
			return at
		}
	}
	return offset
}

// onlyMarkers reports whether a text has nothing but added tokens and white space.
func (c *Template) onlyMarkers(text string) bool {
	for strings.TrimSpace(text) != "" {
		spaced, _ := c.firstMarker(text)
		if spaced == "" {
			return false
		}
		text = text[len(spaced):]
	}
	return true
}

func hasCalls(messages []Message) bool {
	return slices.ContainsFunc(messages, func(message Message) bool { return len(message.Calls) > 0 })
}
