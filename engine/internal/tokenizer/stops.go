package tokenizer

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
)

// StopTokens returns the ids at which the model's files say that generation ends, ascending.
func (t *Tokenizer) StopTokens() []int32 {
	ids := slices.DeleteFunc(append(slices.Clone(t.stops), t.eos), func(id int32) bool { return id < 0 })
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

// stopSpellings are the tokens that chat models of the Qwen, Llama 3 and gpt-oss families list in
// generation_config.json. The converter keeps only one of such a list.
var stopSpellings = []string{"<|endoftext|>", "<|end_of_text|>", "<|eot_id|>", "<|eom_id|>", "<|return|>", "<|call|>"}

func (keys *ggufKeys) stops(t *Tokenizer) (ids []int32) {
	for _, key := range []string{"eot_token_id", "eom_token_id"} {
		if id := value(keys, "tokenizer.ggml."+key, int64(none)); id >= 0 && id < int64(t.Size()) {
			ids = append(ids, int32(id))
		}
	}
	for _, token := range t.vocabulary.added {
		// SmolLM2 keeps <|endoftext|> as its unknown token, and does not stop at it.
		if t.chatTemplate != "" && slices.Contains(stopSpellings, token.text) && token.text != t.specialTexts["unk_token"] {
			ids = append(ids, token.id)
		}
	}
	return ids
}
