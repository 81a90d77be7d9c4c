package server

import (
	"fmt"
	"iter"
	"slices"

	"github.com/moeval/moeval/engine/llm"
)

// EncodeChat works with vLLM only.
func (t *Tokenizer) EncodeChat(messages []llm.Message) (ids []int32, assistant []bool, err error) {
	return t.encodeRendering(llm.Rendering{Messages: messages})
}

// EncodeReplies works with vLLM only.
func (t *Tokenizer) EncodeReplies(messages []llm.Message) iter.Seq2[llm.Chat, error] {
	return t.replies.Encode(messages, t.encodeRendering)
}

func (t *Tokenizer) chatIDs(messages []llm.Message, header bool, thinks *bool) ([]int32, error) {
	if t.client.dialect != VLLM {
		return nil, fmt.Errorf("%s cannot tokenise a whole chat: "+
			"give plain text with --data, or make one of the models a local one", t.client.name)
	}
	return t.checked(t.render(llm.Prompt{Messages: messages, Thinking: thinks}, header))
}

func (t *Tokenizer) renderChat(messages []llm.Message, header bool, thinks *bool) (string, error) {
	ids, err := t.chatIDs(messages, header, thinks)
	if err != nil {
		return "", err
	}
	return t.Decode(ids), t.failed()
}

// encodeRendering takes the assistant's tokens to be those that change when its reply is replaced, and a special
// token right after them.
func (t *Tokenizer) encodeRendering(rendering llm.Rendering) (ids []int32, scored []bool, err error) {
	messages := rendering.Messages
	ids, err = t.chatIDs(messages, false, rendering.Thinks)
	if err != nil {
		return nil, nil, err
	}
	scored = make([]bool, len(ids))
	for index, message := range messages {
		if message.Role != "assistant" || rendering.LastOnly && index < len(messages)-1 {
			continue
		}
		probe := slices.Clone(messages)
		probe[index] = llm.Message{Role: "assistant", Content: "ǂ"} // a letter that no reply begins or ends with
		other, err := t.chatIDs(probe, false, rendering.Thinks)
		if err != nil {
			return nil, nil, err
		}
		start, end := 0, len(ids)
		for start < min(len(ids), len(other)) && ids[start] == other[start] {
			start++
		}
		for at := len(other); end > start && at > start && ids[end-1] == other[at-1]; at-- {
			end--
		}
		var ending []int32
		if end < len(ids) && specialSpelling.MatchString(t.Decode(ids[end:end+1])) {
			ending = ids[end : end+1]
		}
		if rendering.Written != "" {
			return t.encodeWritten(rendering, ending)
		}
		for position := start; position < end+len(ending); position++ {
			scored[position] = true
		}
	}
	return ids, scored, t.failed()
}

func (t *Tokenizer) encodeWritten(
	rendering llm.Rendering, ending []int32,
) (ids []int32, scored []bool, err error) {
	prompt, err := t.chatIDs(rendering.Messages[:len(rendering.Messages)-1], true, rendering.Thinks)
	if err != nil {
		return nil, nil, err
	}
	reply, err := t.Encode(rendering.Written)
	scored = append(make([]bool, len(prompt)), slices.Repeat([]bool{true}, len(reply)+len(ending))...)
	return slices.Concat(prompt, reply, ending), scored, err
}
