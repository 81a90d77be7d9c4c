package engine

import (
	"sync"

	"github.com/moeval/moeval/engine/internal/chat"
	"github.com/moeval/moeval/engine/internal/tokenizer"
	"github.com/moeval/moeval/internal/engine/lineup"
)

// text is a tokenizer with its chat template, which is compiled only if a chat needs it.
type text struct {
	*tokenizer.Tokenizer
	template func() (*chat.Template, error)
}

func newText(t *tokenizer.Tokenizer) text {
	return text{t, sync.OnceValues(func() (*chat.Template, error) { return chat.New(t) })}
}

func (t text) HasChatTemplate() bool { return t.ChatTemplate() != "" }

func (t text) EncodeChat(messages []lineup.Message) ([]int32, []bool, error) {
	template, err := t.template()
	if err != nil {
		return nil, nil, err
	}
	turns := make([]chat.Message, len(messages))
	for index, message := range messages {
		turns[index] = chat.Message(message)
	}
	return template.Encode(turns)
}
