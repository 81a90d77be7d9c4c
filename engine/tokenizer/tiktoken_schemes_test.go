package tokenizer

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// schemeGolden is written by tools/tokenizer_schemes.py.
type schemeGolden struct {
	ModelType  string
	Config     json.RawMessage
	Ranks      int
	Texts      []string
	IDs, Plain string
}

// folder fills the small table up to the publisher's size, with tokens that no text has.
func (g schemeGolden) folder(t testing.TB, name string) fstest.MapFS {
	table := readGolden[tiktokenGolden](t, "tiktoken").Table
	data := []byte(table)
	for rank := strings.Count(table, "\n"); rank < g.Ranks; rank++ {
		data = base64.StdEncoding.AppendEncode(data, []byte{0xFF, byte(rank >> 16), byte(rank >> 8), byte(rank)})
		data = fmt.Appendf(data, " %d\n", rank)
	}
	return fstest.MapFS{
		name: {Data: data}, "tokenizer_config.json": {Data: g.Config},
		"config.json": {Data: fmt.Appendf(nil, `{"model_type": %q}`, g.ModelType)},
	}
}

func TestSchemesGiveTiktokensIDs(t *testing.T) {
	texts := readGolden[[]string](t, "texts")
	for index, golden := range readGolden[[]schemeGolden](t, "schemes") {
		t.Run(golden.ModelType, func(t *testing.T) {
			name := []string{"tokenizer.model", "tiktoken.model", "own.tiktoken"}[index%3]
			tokenizer := mustFolder(t, golden.folder(t, name))
			goldenCase{IDs: golden.IDs, Plain: golden.Plain}.check(t, tokenizer, slices.Concat(texts, golden.Texts))
			isMetas := strings.Contains(string(golden.Config), "<|begin_of_text|>")
			if bos, add := tokenizer.BOS(); add != isMetas || add && bos != 900 {
				t.Errorf("BOS %d (%t)", bos, add)
			}
		})
	}
}

func TestSchemeIsNeverGuessed(t *testing.T) {
	const meta = `"added_tokens_decoder": {"900": {"content": "<|begin_of_text|>"}`
	for _, c := range []struct{ modelType, config, want string }{
		{"", `{}`, `tokenizer_class "" and model_type ""`},
		{"llama", `{"tokenizer_class": "XgenTokenizer"}`, `"XgenTokenizer" and model_type "llama"`},
		{"llama", `{"added_tokens_decoder": {"900": {"content": "<|endoftext|>"}}}`, `model_type "llama"`},
		{"mystery", `{` + meta + `}}`, `model_type "mystery"`},
		{"llama", `{` + meta + `}}`, `eos_token "<|end_of_text|>" has no id`},
		{"llama", `{` + meta + `, "5": {"content": "<x>"}}}`, "id 5 is"},
		{"qwen4_moe", `{"tokenizer_class": "QWenTokenizer"}`, "900 tokens, but QWenTokenizer has 151643"},
		{"chatglm", `{"tokenizer_class": "ChatGLM4Tokenizer"}`, "added_tokens_decoder is missing"},
	} {
		_, err := FromFolder(schemeGolden{ModelType: c.modelType, Config: []byte(c.config)}.folder(t, "own.tiktoken"))
		wantError(t, c.config, err, "own.tiktoken", c.want)
	}
	_, err := FromFolder(fstest.MapFS{"a.tiktoken": {}, "._a.tiktoken": {}, "b.tiktoken": {}})
	wantError(t, "two tables", err, "(a.tiktoken, b.tiktoken)")
}
