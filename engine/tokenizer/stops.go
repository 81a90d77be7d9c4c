package tokenizer

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
)

// StopTokens returns the ids at which the model's files say that generation ends, ascending. A folder's
// eos_token counts only if its settings name no id: Kimi's is not the token that ends a turn.
func (t *Tokenizer) StopTokens() []int32 {
	ids := slices.Clone(t.stops)
	if len(ids) == 0 {
		ids = []int32{t.eos}
	}
	ids = slices.DeleteFunc(ids, func(id int32) bool { return id < 0 })
	slices.Sort(ids)
	return slices.Compact(ids)
}

// readStops returns the first eos_token_id that a folder gives. As in transformers, config.json's does not count
// beside generation_config.json's: it is often a stale default.
func readStops(folder fs.FS) ([]int32, error) {
	for _, name := range []string{"generation_config.json", "config.json"} {
		members, err := readObject(folder, name)
		if err != nil {
			return nil, err
		}
		var wrapped map[string]json.RawMessage
		_ = json.Unmarshal(members["text_config"], &wrapped) // only a multimodal model has it
		for _, value := range []json.RawMessage{members["eos_token_id"], wrapped["eos_token_id"]} {
			if value == nil || string(value) == "null" {
				continue
			}
			ids := make([]int32, 1)
			if json.Unmarshal(value, &ids[0]) != nil && json.Unmarshal(value, &ids) != nil {
				return nil, fmt.Errorf("%s: eos_token_id is neither a token id nor a list of them; correct it", name)
			}
			return ids, nil
		}
	}
	return nil, nil
}

// gemmaStops are what Gemma's generation_config.json lists, and what llama.cpp knows by their spelling.
var gemmaStops = []string{"<eos>", "<end_of_turn>", "<turn|>", "<|tool_response>"}

// stops returns all that GGUF keeps. Of a list in generation_config.json, llama.cpp's converter takes one id at most,
// and Ollama's all.
func (keys *ggufKeys) stops(t *Tokenizer) []int32 {
	ids := []int32{t.eos}
	stated := []int64{
		value(keys, "tokenizer.ggml.eot_token_id", int64(none)),
		value(keys, "tokenizer.ggml.eom_token_id", int64(none)),
	}
	for _, id := range append(stated, value[[]int64](keys, "tokenizer.ggml.eos_token_ids", nil)...) {
		if id >= 0 && id < int64(t.Size()) {
			ids = append(ids, int32(id))
		}
	}
	if t.vocabulary.piece(t.bos) == gemmaBOS {
		for _, token := range t.vocabulary.added {
			if slices.Contains(gemmaStops, token.text) {
				ids = append(ids, token.id)
			}
		}
	}
	return ids
}
