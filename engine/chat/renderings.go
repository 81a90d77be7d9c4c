package chat

import "github.com/moeval/moeval/engine/tokenizer"

// Encode returns the ids of the rendered conversation, with one BOS if the template writes it or the tokenizer asks
// for it. assistant marks what the assistant itself would write: its content, its reasoning where the template shows
// it, its calls, and its end-of-turn token. A token that straddles the edge of a reply counts as part of it.
//
// As in transformers, the text of a special token stands for that token inside a message too.
func (c *Template) Encode(messages []Message) (ids []int32, assistant []bool, err error) {
	return c.encodeFrom(messages, 0, nil)
}

// EncodeLast is Encode for a conversation that ends with a reply, which alone is marked.
func (c *Template) EncodeLast(messages []Message, thinking *bool) (ids []int32, reply []bool, err error) {
	return c.encodeFrom(messages, len(messages)-1, thinking)
}

// encodeFrom marks the replies from the first-th message on.
func (c *Template) encodeFrom(messages []Message, first int, thinking *bool) (ids []int32, marked []bool, err error) {
	c, err = c.chosenFor(messages)
	if err != nil {
		return nil, nil, err
	}
	text, err := c.Render(messages, Options{Thinking: thinking})
	if err != nil {
		return nil, nil, err
	}
	if first == len(messages)-1 && hasCalls(messages) && messages[first].Role == "assistant" {
		text, span, err := c.lastSpan(messages, thinking, placeholderFor(text))
		if err != nil {
			return nil, nil, unclear(first, err)
		}
		return c.encodeMarked(text, []tokenizer.Span{span})
	}
	spans, err := c.replySpans(messages, first, thinking, text)
	if err != nil {
		return nil, nil, err
	}
	return c.encodeMarked(text, spans)
}

// EncodeWritten is EncodeLast for a reply that is given as the model wrote it after the prompt, less its end of turn.
// If the last message has calls, written is only what precedes its content.
func (c *Template) EncodeWritten(
	messages []Message, thinking *bool, written string,
) (ids []int32, reply []bool, err error) {
	c, err = c.chosenFor(messages)
	if err != nil {
		return nil, nil, err
	}
	prompt, err := c.Render(messages[:len(messages)-1], Options{AddGenerationPrompt: true, Thinking: thinking})
	if err != nil {
		return nil, nil, err
	}
	rest, err := c.afterWritten(messages, thinking, placeholderFor(prompt))
	if err != nil {
		return nil, nil, err
	}
	text := prompt + written + rest
	return c.encodeMarked(text, []tokenizer.Span{{Start: len(prompt), End: len(text)}})
}

func (c *Template) afterWritten(messages []Message, thinking *bool, placeholder string) (string, error) {
	if len(messages[len(messages)-1].Calls) == 0 {
		endings, err := c.endings()
		return endings.last, err
	}
	text, span, err := c.lastSpan(messages, thinking, placeholder)
	if err != nil {
		return "", err
	}
	return text[span.Start:span.End], nil
}

// encodeMarked gives a text one BOS, and marks the tokens that lie in some spans of it.
func (c *Template) encodeMarked(text string, spans []tokenizer.Span) (ids []int32, marked []bool, err error) {
	ids, marked, err = c.tokenizer.EncodeSpans(text, spans)
	if err != nil {
		return nil, nil, err
	}
	// Only the front changes.
	marked = append([]bool{false}, marked...)
	ids = c.tokenizer.WithOneBOS(ids)
	return ids, marked[len(marked)-len(ids):], nil
}
