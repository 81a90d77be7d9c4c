package tokenizer

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const addsBOS = `{"type": "TemplateProcessing", "special_tokens": {"<s>": {"ids": [7]}},
	"single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}]}`

func TestFolderSettings(t *testing.T) {
	const config, legacy = "tokenizer_config.json", "special_tokens_map.json"
	for _, c := range []struct {
		members string
		files   map[string]string
		want    string // BOS, EOS, special texts, template
	}{
		{"", nil, "-1 false -1 false map[] "},
		{"", map[string]string{config: "\uFEFF" +
			`{"bos_token": {"content": "<s>"}, "eos_token": "</s>", "pad_token": null,
			"add_bos_token": true, "model_max_length": Infinity, "chat_template": "A"}`},
			"7 true 8 false map[bos_token:<s> eos_token:</s>] A"},
		{`, "post_processor": {"type": "ByteLevel"}`,
			map[string]string{config: `{"bos_token": "<s>", "eos_token": "</s>", "add_eos_token": true}`},
			"7 false 8 true map[bos_token:<s> eos_token:</s>] "},
		{"", map[string]string{config: `{"bos_token": null, "add_bos_token": true}`}, "-1 false -1 false map[] "},
		{`, "post_processor": {"type": "Sequence", "processors": [{"type": "ByteLevel"}, ` + addsBOS + `]}`,
			map[string]string{config: `{"add_bos_token": false, "chat_template": "A"}`, "chat_template.jinja": "B"},
			"7 true -1 false map[bos_token:<s>] B"},
		{`, "post_processor": {"type": "RobertaProcessing", "cls": ["<s>", 7], "sep": ["</s>", 8]}`,
			map[string]string{"chat_template.json": `{"chat_template": "C"}`},
			"7 true 8 true map[bos_token:<s> eos_token:</s>] C"},
		{"", map[string]string{legacy: `{"eos_token": "ab"}`, config: `{"eos_token": "</s>",
			"chat_template": [{"name": "tool_use", "template": "D"}, {"name": "default", "template": "E"}]}`},
			"-1 false 3 false map[eos_token:ab] E"},
		{"", map[string]string{
			legacy: `{"eos_token": "ab"}`, config: `{"eos_token": "</s>", "added_tokens_decoder": {}}`,
		},
			"-1 false 8 false map[eos_token:</s>] "},
	} {
		folder := tiny(c.members)
		for name, content := range c.files {
			folder[name] = &fstest.MapFile{Data: []byte(content)}
		}
		tokenizer := mustFolder(t, folder)
		bos, addBOS := tokenizer.BOS()
		eos, addEOS := tokenizer.EOS()
		got := fmt.Sprintf("%d %t %d %t %v %s",
			bos, addBOS, eos, addEOS, tokenizer.SpecialTexts(), tokenizer.ChatTemplate())
		if got != c.want {
			t.Errorf("%v:\n got %s\nwant %s", c.files, got, c.want)
		}
	}
}

func TestAddedTokensTakeTheNextFreeIDs(t *testing.T) {
	// The library gives these ids, not the file's.
	tokenizer := mustFolder(t, tiny(`, "added_tokens": [{"id": 600, "content": "<x>"}, {"id": 7, "content": "<y>"},
		{"id": 9, "content": "ab"}]`))
	if ids := mustEncode(t, tokenizer, "<x><y>ab"); !slices.Equal(ids, []int32{7, 8, 3}) || tokenizer.Size() != 9 {
		t.Errorf("got %v of %d", ids, tokenizer.Size())
	}
}

func TestBrokenFolders(t *testing.T) {
	_, err := FromFolder(fstest.MapFS{"vocab.json": {}})
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("no tokenizer.json: got %v", err)
	}
	wantError(t, "no tokenizer.json", err, "tokenizer.json", "copy it")
	for _, c := range [][3]string{
		{"tokenizer.json", "version https://git-lfs.github.com/spec/v1\n", "LFS pointer"},
		{"tokenizer.json", `{"model": {"vocab": {"a`, "download it again"},
		{"tokenizer.json", `null`, "no vocab"},
		{"tokenizer_config.json", `{"eos`, "download it again"},
		{"tokenizer_config.json", `{"added_tokens_decoder": ["<x>"]}`, "added_tokens_decoder"},
		{"added_tokens.json", `{"<x>": "nine"}`, "no whole number"},
		{"tokenizer_config.json", `{"chat_template": 3}`, "neither a string"},
	} {
		folder := tiny("")
		folder[c[0]] = &fstest.MapFile{Data: []byte(c[1])}
		_, err := FromFolder(folder)
		wantError(t, c[1], err, c[0], c[2])
	}
}

func TestUnknownSettingsAreRefusedByName(t *testing.T) {
	pattern := func(source string) string {
		return fmt.Sprintf(`"pre_tokenizer": {"type": "Split", "pattern": {"Regex": %q}}`, source)
	}
	for members, want := range map[string]string{
		`"model": {"type": "Unigram"}`:                                                 "Unigram",
		`"model": {"dropout": 0.1}`:                                                    "dropout",
		`"model": {"end_of_word_suffix": "</w>"}`:                                      "end_of_word_suffix",
		`"model": {"continuing_subword_prefix": "##"}`:                                 "continuing_subword_prefix",
		`"model": {"merges": ["b a"]}`:                                                 `merge 0 ("b" + "a")`,
		`"model": {"merges": [["a", "b", "c"]]}`:                                       "merge 0 is not a pair",
		`"model": {"vocab": {"a": -1}}`:                                                "not a table",
		`"model": {"vocab": {"a": 0, "b": 0}, "merges": []}`:                           `id 0 is both "a" and "b"`,
		`"model": {"vocab": {"a": 2000000000}, "merges": []}`:                          "id 2000000000",
		`"normalizer": {"type": "Sequence", "normalizers": [{"type": "Precompiled"}]}`: "Precompiled",
		`"pre_tokenizer": {"type": "UnicodeScripts"}`:                                  "UnicodeScripts",
		`"pre_tokenizer": {"type": "Punctuation", "behavior": "Sideways"}`:             "Sideways",
		`"post_processor": {"type": "Mystery"}`:                                        "Mystery",
		`"post_processor": ` + strings.Replace(addsBOS, "[7]", "[7, 8]", 1):            "2 tokens before",
		`"post_processor": ` + strings.Replace(addsBOS, "[7]", "[70]", 1):              "id 70",
		pattern(`[\p{L}&&\p{Han}]`):                                                    "&&",
		pattern(`[a[^b]]`):                                                             "inside a class",
		pattern(`[[:alpha:]]`):                                                         "inside a class",
		pattern(`\h+`):                                                                 `\h`,
		pattern(`(?m:.)`):                                                              "(?m:",
		pattern(`\p{Nonesuch}`):                                                        "Nonesuch",

		`"pre_tokenizer": {"type": "Metaspace", "prepend_scheme": "often", "add_prefix_space": true}`: "often",
	} {
		_, err := FromFolder(tiny(", " + members))
		wantError(t, members, err, "tokenizer.json", want)
	}
	_, err := mustFolder(t, tiny(`, "model": {"unk_token": "<unk>"}`)).Encode("c")
	wantError(t, "absent unknown token", err, `"<unk>"`)
}

func TestBrokenGGUF(t *testing.T) {
	for _, c := range []struct {
		base, key string
		value     any
		want      string
	}{
		{"bytes", "model", nil, "no tokenizer"},
		{"bytes", "model", "t5", `"t5"`},
		{"bytes", "tokens", nil, "tokenizer.ggml.tokens"},
		{"bytes", "tokens", []int64{1}, "is []int64, not []string"},
		{"bytes", "token_type", []int64{1}, "1 entries"},
		{"bytes", "merges", nil, "merges is missing"},
		{"bytes", "merges", []string{"q qq"}, "merge 0"},
		{"bytes", "add_bos_token", "yes", "add_bos_token is string"},
		{"bytes", "add_eos_token", true, "eos_token_id"},
		{"pieces", "bos_token_id", int64(1 << 40), "bos_token_id"},
		{"pieces", "scores", []float64{1}, "1 entries"},
	} {
		change := object{"tokenizer.ggml.pre": "qwen2"}
		change["tokenizer.ggml."+c.key] = c.value
		_, err := FromGGUF(metadataWith(t, c.base, change))
		wantError(t, c.key, err, c.want)
	}
}

func TestGGUFWithoutKnownPreTokenizerComparesButDoesNotEncode(t *testing.T) {
	for name, want := range map[any]string{nil: "is missing", "mystery": `"mystery" is not supported`} {
		file := mustGGUF(t, metadataWith(t, "bytes", object{"tokenizer.ggml.pre": name}))
		if _, _, err := Compare(named(t, "qwen2"), file); err != nil {
			t.Error(err)
		}
		_, err := file.Encode("text")
		wantError(t, want, err, "tokenizer.ggml.pre "+want)
	}
}

func TestEveryFamilyLoads(t *testing.T) {
	seen := map[string]bool{}
	for _, family := range families {
		for _, name := range strings.Fields(family.names) {
			if seen[name] {
				t.Errorf("%s is in two families", name)
			}
			seen[name] = true
		}
		tokenizer := mustGGUF(t,
			metadataWith(t, "bytes", object{"tokenizer.ggml.pre": strings.Fields(family.names)[0]}))
		const text = "It's 12345 東京,\n\n  done."
		if got := tokenizer.Decode(mustEncode(t, tokenizer, text)); got != text {
			t.Errorf("%s: got %q", family.names, got)
		}
	}
}
