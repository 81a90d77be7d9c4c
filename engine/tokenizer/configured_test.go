package tokenizer

import (
	"fmt"
	"slices"
	"testing"
	"testing/fstest"
)

// The ids are those of transformers 5.27.1.
func TestTokensThatOnlyTheConfigurationHas(t *testing.T) {
	const config = "tokenizer_config.json"
	for _, c := range []struct {
		files map[string]string
		text  string
		want  []int32
	}{
		{
			map[string]string{config: `{"added_tokens_decoder": {"10": {"content": "<y>"},
				"9": {"content": "<x>", "special": true}}}`},
			"a<y><x>", []int32{0, 10, 9},
		},
		{
			map[string]string{config: `{"added_tokens_decoder": {"600": {"content": "<x>"}}}`},
			"<x>", []int32{9},
		},
		{
			map[string]string{config: `{"added_tokens_decoder": {"9": {"content": "<x>", "lstrip": true,
				"rstrip": true}}}`},
			"a <x> b", []int32{0, 9, 1},
		},
		{
			map[string]string{config: `{"added_tokens_decoder": {"7": {"content": "<s>", "special": true,
				"rstrip": true}}}`},
			"<s> ab", []int32{7, 3},
		},
		{
			map[string]string{config: `{"added_tokens_decoder": {"9": {"content": "ba", "single_word": true}}}`},
			"ba bab", []int32{9, 2, 1, 3},
		},
		{
			map[string]string{config: `{"added_tokens_decoder": {"9": {"content": "ba"}, "10": {"content": "bb",
				"special": true}}}`},
			"BA BB bb", []int32{9, 2, 1, 1, 2, 10},
		},
		{
			map[string]string{config: `{"added_tokens_decoder": {}}`, "added_tokens.json": `{"ba": 9}`},
			"ba", []int32{1, 0},
		},
		{
			map[string]string{"added_tokens.json": `{"bb": 10, "ba": 9, "<s>": 7}`},
			"bb<s>BA", []int32{10, 7, 9},
		},
		{
			map[string]string{config: `{"pad_token": "<p>", "eos_token": "<e>", "image_token": "<i>",
				"additional_special_tokens": ["<x>", "<s>"]}`},
			"<x><i><p><e><s>", []int32{12, 11, 10, 9, 7},
		},
		{
			map[string]string{"special_tokens_map.json": `{"pad_token": {"content": "<p>", "lstrip": true}}`},
			"a <p>", []int32{0, 9},
		},
		{
			map[string]string{config: `{"eos_token": "b"}`},
			" ab", []int32{2, 0, 1},
		},
	} {
		folder := tiny(`, "normalizer": {"type": "Lowercase"}`)
		for name, content := range c.files {
			folder[name] = &fstest.MapFile{Data: []byte(content)}
		}
		if ids := mustEncode(t, mustFolder(t, folder), c.text); !slices.Equal(ids, c.want) {
			t.Errorf("%v: %q is %v, want %v", c.files, c.text, ids, c.want)
		}
	}
}

func TestOllamasTokenizers(t *testing.T) {
	plain := metadataWith(t, "bytes", object{"tokenizer.ggml.pre": "gpt-4o"})
	want := mustGGUF(t, plain)
	size := want.Size()
	tokens := plain["tokenizer.ggml.tokens"].([]string)[:size]
	types := plain["tokenizer.ggml.token_type"].([]int64)[:size]
	metadata := metadataWith(t, "bytes", object{"general.architecture": "gptoss", "tokenizer.ggml.pre": "default"})
	metadata["tokenizer.ggml.tokens"] = slices.Concat(tokens, []string{"[PAD0]", "[PAD1]"})
	metadata["tokenizer.ggml.token_type"] = slices.Concat(types, []int64{typeUserDefined, typeUserDefined})
	metadata["tokenizer.ggml.eos_token_ids"] = []int64{5, 3, 1 << 40}
	got := mustGGUF(t, metadata)
	if shared, warnings, err := Compare(want, got); shared != size || warnings != nil || err != nil {
		t.Errorf("%d of %d tokens are shared: %v, %v", shared, size, warnings, err)
	}
	if stops := got.StopTokens(); !slices.Equal(stops, []int32{3, 5}) {
		t.Errorf("it stops at %v", stops)
	}
	const text = "self.value = function(x):\n\n\treturn 1000 [PAD0]"
	plain["tokenizer.ggml.pre"] = "default"
	if ids := mustEncode(t, got, text); !slices.Equal(ids, mustEncode(t, want, text)) ||
		slices.Equal(ids, mustEncode(t, mustGGUF(t, plain), text)) {
		t.Errorf("gpt-oss's text is split by another rule, or the rules agree on it: %v", ids)
	}

	// Llama 3 is known by its end of turn, and its own rule adds BOS.
	tokens = slices.Clone(tokens)
	for id := size; id < 128009; id++ {
		tokens = append(tokens, fmt.Sprint("filler", id))
	}
	metadata = metadataWith(t, "bytes", object{"general.architecture": "llama", "tokenizer.ggml.token_type": nil})
	metadata["tokenizer.ggml.tokens"], metadata["tokenizer.ggml.bos_token_id"] = append(tokens, "<|eot_id|>"), int64(0)
	if _, adds := mustGGUF(t, metadata).BOS(); !adds {
		t.Error("Llama 3 gets no BOS")
	}
}
