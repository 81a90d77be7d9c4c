package engine

import (
	"iter"

	"github.com/moeval/moeval/engine/chat"
	"github.com/moeval/moeval/engine/llm"
)

// EncodeReplies implements llm.Tokenizer.
func (t text) EncodeReplies(messages []llm.Message) iter.Seq2[llm.Chat, error] {
	return t.replies.Encode(messages, t.encodeRendering)
}

func (t text) renderChat(messages []llm.Message, header bool, thinks *bool) (string, error) {
	template, err := t.template()
	if err != nil {
		return "", err
	}
	return template.Render(turns(messages), chat.Options{AddGenerationPrompt: header, Thinking: thinks})
}

func (t text) encodeRendering(rendering llm.Rendering) (ids []int32, scored []bool, err error) {
	template, err := t.template()
	if err != nil {
		return nil, nil, err
	}
	switch messages := turns(rendering.Messages); {
	case rendering.Written != "":
		return template.EncodeWritten(messages[:len(messages)-1], rendering.Thinks, rendering.Written)
	case rendering.LastOnly:
		return template.EncodeLast(messages, rendering.Thinks)
	default:
		return template.Encode(messages)
	}
}
