package engine

import (
	"iter"
	"slices"
	"sync"

	"github.com/moeval/moeval/engine/chat"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/tokenizer"
)

// text is a tokenizer with its chat template.
type text struct {
	*tokenizer.Tokenizer
	template func() (*chat.Template, error)
	replies  *llm.Replies
}

func newText(t *tokenizer.Tokenizer) text {
	own := text{Tokenizer: t, template: sync.OnceValues(func() (*chat.Template, error) { return chat.New(t) })}
	own.replies = llm.NewReplies(func(messages []llm.Message, header bool, thinks *bool) (string, error) {
		return own.renderChat(messages, chat.Options{AddGenerationPrompt: header, Thinking: thinks})
	})
	return own
}

// NewStream implements llm.Streamer.
func (t text) NewStream(plain bool) llm.TextStream { return t.Tokenizer.NewStream(plain) }

func (t text) HasChatTemplate() bool { return t.ChatTemplate() != "" }

func (t text) EncodeChat(messages []llm.Message) ([]int32, []bool, error) {
	return t.encodeRendering(llm.Rendering{Messages: messages})
}

func (t text) EncodePrompt(prompt llm.Prompt) ([]int32, error) {
	rendered, err := t.render(prompt)
	if err != nil {
		return nil, err
	}
	if err := t.replies.CheckPrompt(prompt); err != nil {
		return nil, err
	}
	ids, err := t.Encode(rendered)
	if err != nil {
		return nil, err
	}
	return t.WithOneBOS(ids), nil
}

func (t text) OpensThinking(prompt llm.Prompt) bool {
	rendered, err := t.render(prompt)
	return err == nil && llm.ThinkingOpen(rendered)
}

func (t text) DecodePlain(ids []int32) string {
	return t.Decode(slices.DeleteFunc(slices.Clone(ids), func(id int32) bool {
		return t.IsControl(id) && !llm.IsThinkingMarker(string(t.Piece(id)), func(marker string) bool {
			return t.LeadingMarker(marker) == marker
		})
	}))
}

func (t text) render(prompt llm.Prompt) (string, error) {
	if len(prompt.Messages) == 0 {
		return prompt.Text, nil
	}
	options := chat.Options{AddGenerationPrompt: true, Thinking: prompt.Thinking, Effort: prompt.Effort}
	return t.renderChat(prompt.Messages, options)
}

// stopTokens adds the template's end of turn to the ids that the model's files list. A template that
// cannot be run adds nothing: it is reported when a conversation needs it.
func (t text) stopTokens() []int32 {
	ids := t.StopTokens()
	if template, err := t.template(); err == nil {
		if id, found := template.EndOfTurn(); found {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// EncodeReplies implements llm.Tokenizer.
func (t text) EncodeReplies(messages []llm.Message) iter.Seq2[llm.Chat, error] {
	return t.replies.Encode(messages, t.encodeRendering)
}

func (t text) renderChat(messages []llm.Message, options chat.Options) (string, error) {
	template, err := t.template()
	if err != nil {
		return "", err
	}
	return template.Render(messages, options)
}

func (t text) encodeRendering(rendering llm.Rendering) (ids []int32, scored []bool, err error) {
	template, err := t.template()
	if err != nil {
		return nil, nil, err
	}
	switch messages := rendering.Messages; {
	case rendering.Written != "":
		return template.EncodeWritten(messages, rendering.Thinks, rendering.Written)
	case rendering.LastOnly:
		return template.EncodeLast(messages, rendering.Thinks)
	default:
		return template.Encode(messages)
	}
}
