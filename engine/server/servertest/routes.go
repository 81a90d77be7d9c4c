package servertest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/engine/llm"
)

func (m *Mock) route(w http.ResponseWriter, call Call) {
	dialect := m.config.Dialect
	var reply object
	refusal := "the request is malformed"
	switch route := dialect + " " + call.Path; {
	case call.Path == "/v1/models":
		reply = m.models()
	case route == "llama-server /props":
		reply = object{"default_generation_settings": object{"n_ctx": m.config.Context}}
	case route == "sglang /get_model_info":
		reply = object{"model_path": m.config.Models[0], "is_generation": true}
	case route == "vllm /version":
		reply = object{"version": "0.0.0"}
	case route == "llama-server /apply-template":
		reply = object{"prompt": m.config.Tokenizer.Decode(m.promptIDs(call))}
	case call.Path == "/tokenize" && dialect != "openai":
		reply = m.tokenize(call)
	case call.Path == "/detokenize" && dialect != "openai":
		key := map[string]string{"vllm": "prompt", "sglang": "text", "llama-server": "content"}[dialect]
		reply = object{key: m.config.Tokenizer.Decode(call.Tokens)}
	case route == "sglang /generate":
		reply = m.scoreNative(call)
	case call.Path == "/v1/completions" || call.Path == "/v1/chat/completions":
		reply, refusal = m.complete(call)
	default:
		write(w, http.StatusNotFound, object{"detail": "Not Found"})
		return
	}
	if reply == nil {
		m.refuse(w, http.StatusBadRequest, refusal)
		return
	}
	write(w, http.StatusOK, reply)
}

func (m *Mock) models() object {
	list := []object{}
	for _, name := range m.config.Models {
		entry := object{"id": name, "object": "model", "owned_by": "someone"}
		switch m.config.Dialect {
		case "vllm", "sglang":
			entry["owned_by"], entry["max_model_len"] = m.config.Dialect, m.config.Context
		case "llama-server":
			entry["owned_by"], entry["meta"] = "llamacpp", object{"n_vocab": m.config.Tokenizer.Size()}
		}
		if m.config.Anonymous {
			entry["owned_by"] = "someone"
		}
		list = append(list, entry)
	}
	return object{"object": "list", "data": list}
}

// promptIDs is nil if the prompt cannot be encoded.
func (m *Mock) promptIDs(call Call) (ids []int32) {
	if json.Unmarshal(call.RawPrompt, &ids) != nil {
		ids, _ = m.config.Tokenizer.EncodePrompt(llm.Prompt{
			Messages: call.Messages, Text: call.Prompt, Thinking: call.Switches.Thinking, Effort: call.Switches.Effort,
		})
	}
	return ids
}

func (m *Mock) tokenize(call Call) object {
	text, special := call.Prompt, call.AddSpecialTokens == nil || *call.AddSpecialTokens
	if m.config.Dialect == "llama-server" {
		text, special = call.Content, call.AddSpecial
	}
	ids, err := m.config.Tokenizer.Encode(text)
	if bos, add := m.config.Tokenizer.BOS(); add && special {
		ids = slices.Insert(ids, 0, bos)
	}
	if call.Messages != nil && call.JSON["add_generation_prompt"] == false {
		ids, _, err = m.config.Tokenizer.EncodeChat(call.Messages)
	} else if call.Messages != nil {
		ids = m.promptIDs(call)
	}
	if err != nil || call.Messages != nil && m.config.Dialect != "vllm" {
		return nil
	}
	return object{"tokens": ids, "count": len(ids)}
}

func (m *Mock) complete(call Call) (reply object, refusal string) {
	dialect, prompt := m.config.Dialect, m.promptIDs(call)
	switch {
	case !slices.Contains(m.config.Models, call.Model):
		return nil, "no such model"
	case len(prompt) >= m.config.Context,
		(dialect == "vllm" || dialect == "sglang") && len(prompt)+call.MaxTokens > m.config.Context:
		return nil, "this model's maximum context length is " + strconv.Itoa(m.config.Context) + " tokens"
	case call.PromptLogprobs != nil && dialect == "openai":
		return nil, "unrecognised request argument: prompt_logprobs"
	}
	var written Reply
	if call.Generates() {
		written = m.config.Reply(call)
	}
	text, ids, finish := m.cut(written.Text, min(call.MaxTokens, m.config.Context-len(prompt)), call.Stop)
	choice := object{"index": 0, "finish_reason": finish, "text": text}
	usage := object{"prompt_tokens": len(prompt), "completion_tokens": len(ids)}
	reply = object{"choices": []object{choice}, "usage": usage}
	idsKey := "token_ids"
	if call.Messages != nil {
		message := object{"role": "assistant", "content": text}
		if text == "" {
			message["content"] = nil
		}
		if written.Reasoning != "" {
			message[cmp.Or(map[string]string{"vllm": "reasoning"}[dialect], "reasoning_content")] = written.Reasoning
		}
		delete(choice, "text")
		choice["message"] = message
		if dialect == "sglang" {
			idsKey = "response_token_ids"
		}
	}
	switch {
	case dialect == "llama-server" && call.JSON["n_probs"] != nil:
		var entries []object
		for _, id := range ids {
			entries = append(entries, object{"id": id, "prob": 1})
		}
		if finish == "stop" && text != written.Text {
			entries = entries[:len(entries)-1] // the stop text's token
		}
		choice["logprobs"] = object{"content": entries}
	case (dialect == "vllm" || dialect == "sglang") && call.JSON["return_token_ids"] == true:
		choice[idsKey] = ids
	}
	if dialect == "vllm" && call.PromptLogprobs != nil && m.config.LogProbabilities != nil {
		choice["prompt_logprobs"] = m.promptLogprobs(prompt, *call.PromptLogprobs)
	}
	return reply, ""
}

// cut ends a text token by token, as servers do: at a stop text wherever it begins.
func (m *Mock) cut(whole string, limit int, stops []string) (text string, ids []int32, finish string) {
	ids, _ = m.config.Tokenizer.Encode(whole)
	for count := 1; count <= min(len(ids), limit) && len(stops) > 0; count++ {
		text = m.config.Tokenizer.Decode(ids[:count])
		for _, stop := range stops {
			if before, _, found := strings.Cut(text, stop); found {
				return before, ids[:count], "stop"
			}
		}
	}
	if len(ids) > limit {
		return m.config.Tokenizer.Decode(ids[:limit]), ids[:limit], "length"
	}
	return whole, ids, "stop"
}

// ranked returns all ids, the likeliest first.
func ranked(logProbabilities []float64) []int {
	ids := make([]int, len(logProbabilities))
	for id := range ids {
		ids[id] = id
	}
	slices.SortStableFunc(ids, func(a, b int) int { return cmp.Compare(logProbabilities[b], logProbabilities[a]) })
	return ids
}

// promptLogprobs rounds to float32, as scoreNative does and the servers do.
func (m *Mock) promptLogprobs(prompt []int32, top int) []object {
	positions := []object{nil}
	for index, distribution := range m.config.LogProbabilities(prompt) {
		entries := object{}
		for rank, id := range ranked(distribution) {
			if rank < top || id == int(prompt[index+1]) {
				rounded := float64(float32(distribution[id]))
				entries[strconv.Itoa(id)] = object{"logprob": rounded, "rank": rank + 1, "decoded_token": ""}
			}
		}
		positions = append(positions, entries)
	}
	return positions
}

func (m *Mock) scoreNative(call Call) object {
	prompt := call.InputIDs
	if len(prompt) == 0 || len(prompt) >= m.config.Context-6 { // as its scheduler has it
		return nil
	}
	asked := call.JSON["return_logprob"] == true && call.JSON["logprob_start_len"] == 0.0
	if m.config.LogProbabilities == nil || !asked {
		return object{"text": "", "meta_info": object{}}
	}
	own, top := []any{[]any{nil, prompt[0], nil}}, []any{nil}
	for index, distribution := range m.config.LogProbabilities(prompt) {
		entry := func(id int) any { return []any{float64(float32(distribution[id])), id, nil} }
		var likeliest []any
		for _, id := range ranked(distribution)[:min(call.TopLogprobsNum, len(distribution))] {
			likeliest = append(likeliest, entry(id))
		}
		own = append(own, entry(int(prompt[index+1])))
		top = append(top, likeliest)
	}
	return object{"text": "", "meta_info": object{"input_token_logprobs": own, "input_top_logprobs": top}}
}
