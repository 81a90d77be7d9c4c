package chat

import "github.com/moeval/moeval/engine/tokenizer"

// Encode returns the ids of the rendered conversation, with one BOS if the template writes it or the tokenizer asks
// for it. assistant marks what the assistant itself would write: its content, its reasoning where the template shows
// it, and its end-of-turn token. A token that straddles the edge of a reply counts as part of it.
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
	text, err := c.Render(messages, Options{Thinking: thinking})
	if err != nil {
		return nil, nil, err
	}
	spans, err := c.replySpans(messages, first, thinking, text)
	if err != nil {
		return nil, nil, err
	}
	return c.encodeMarked(text, spans)
}

// EncodeWritten is EncodeLast for a reply that is given as the model wrote it after the prompt, less its end of turn.
func (c *Template) EncodeWritten(
	history []Message, thinking *bool, written string,
) (ids []int32, reply []bool, err error) {
	prompt, err := c.Render(history, Options{AddGenerationPrompt: true, Thinking: thinking})
	if err != nil {
		return nil, nil, err
	}
	endings, err := c.endings()
	if err != nil {
		return nil, nil, err
	}
	text := prompt + written + endings.last
	return c.encodeMarked(text, []tokenizer.Span{{Start: len(prompt), End: len(text)}})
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
