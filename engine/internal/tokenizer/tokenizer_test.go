package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"unicode/utf8"
)

func parse(t testing.TB, source string) (value object) {
	t.Helper()
	if err := json.Unmarshal([]byte(source), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func wantError(t *testing.T, label string, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("%s: got %v, want an error with %q", label, err, part)
		}
	}
}

// tiny is a byte-level tokenizer small enough to work by hand, with members added or replaced.
func tiny(members string) fstest.MapFS {
	return fstest.MapFS{"tokenizer.json": {Data: []byte(`{
		"model": {"vocab": {"a": 0, "b": 1, "Ġ": 2, "ab": 3, "Ġab": 4, "\u00c3": 5, "©": 6}, "merges": ["a b", ["Ġ", "ab"]]},
		"added_tokens": [{"id": 7, "content": "<s>", "special": true}, {"id": 8, "content": "</s>", "special": true}],
		"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false}` + members + `}`)}}
}

func TestPiecesAndDecoding(t *testing.T) {
	tokenizer := mustFolder(t, tiny(""))
	if ids := mustEncode(t, tokenizer, "<s>ba abé"); !slices.Equal(ids, []int32{7, 1, 0, 4, 5, 6}) {
		t.Errorf("ids are %v", ids)
	}
	for id, want := range map[int32]string{4: " ab", 5: "\xC3", 8: "</s>", 9: "", -1: ""} {
		if piece := tokenizer.Piece(id); string(piece) != want || (piece == nil) != (want == "") {
			t.Errorf("piece %d is %q, want %q", id, piece, want)
		}
	}
	if text := tokenizer.Decode([]int32{4, 5, 6, 99, 5, 8}); text != " abé\uFFFD</s>" {
		t.Errorf("decoded %q", text)
	}
	_, err := tokenizer.Encode("a\nb\xFF")
	wantError(t, "Latin-1", err, "not UTF-8 at byte 3 (line 2)")
}

func TestDecodeInvertsEncode(t *testing.T) {
	for name, prefix := range map[string]string{"gpt2": "", "legacy": " "} {
		tokenizer := named(t, name)
		for _, text := range readGolden[[]string](t, "texts") {
			// Leave out added tokens, the byte that has no token, and the mark that reads as a space.
			if text = strings.NewReplacer("<", "", "[", "", "alone", "", "ﬁ", "", "\x04", "", "▁", "").Replace(text); text == "" {
				continue
			}
			if got := tokenizer.Decode(mustEncode(t, tokenizer, text)); got != prefix+text {
				t.Fatalf("%s: %+q came back as %+q", name, text, got)
			}
		}
	}
}

func TestLongWords(t *testing.T) {
	// Quadratic merging or matching would take many minutes here.
	for _, name := range []string{"gpt-4o", "metaspace never"} {
		tokenizer := named(t, name)
		for _, unit := range []string{"hello", " ", "東京", "\n", "THE"} {
			text := strings.Repeat(unit, 200_000/len(unit))
			if ids := mustEncode(t, tokenizer, text); tokenizer.Decode(ids) != text || len(ids) >= len(text) {
				t.Errorf("%s: a run of %q gives %d ids, or other text", name, unit, len(ids))
			}
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	texts, c := readGolden[[]string](t, "texts"), readGolden[[]goldenCase](t, "json_cases")[1]
	tokenizer := named(t, c.Name)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() { c.check(t, tokenizer, texts) })
	}
	group.Wait()
}

func TestEncodeSpans(t *testing.T) {
	tokenizer := mustFolder(t, tiny(`, "normalizer": {"type": "NFC"}`))
	text := "e\u0301e\u0301a ab</s>b" // two bytes shorter once normalised
	ids, inside, err := tokenizer.EncodeSpans(text, []Span{{3, 6}, {9, 14}})
	if err != nil || !slices.Equal(ids, []int32{5, 6, 5, 6, 0, 4, 8, 1}) ||
		!slices.Equal(inside, []bool{false, false, true, true, false, true, true, false}) {
		t.Errorf("got %v, %v, %v", ids, inside, err)
	}
	for _, span := range []Span{{-1, 1}, {1, 0}, {0, 2}, {0, 99}} {
		_, _, err := tokenizer.EncodeSpans(text, []Span{span})
		wantError(t, fmt.Sprint(span), err, "not whole characters")
	}
}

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
		{"", map[string]string{config: "\uFEFF" + `{"bos_token": {"content": "<s>"}, "eos_token": "</s>", "pad_token": null,
			"add_bos_token": true, "model_max_length": Infinity, "chat_template": "A"}`},
			"7 false 8 false map[bos_token:<s> eos_token:</s>] A"},
		{`, "post_processor": {"type": "Sequence", "processors": [{"type": "ByteLevel"}, ` + addsBOS + `]}`,
			map[string]string{config: `{"add_bos_token": false, "chat_template": "A"}`, "chat_template.jinja": "B"},
			"7 true -1 false map[bos_token:<s>] B"},
		{`, "post_processor": {"type": "RobertaProcessing", "cls": ["<s>", 7], "sep": ["</s>", 8]}`,
			map[string]string{"chat_template.json": `{"chat_template": "C"}`},
			"7 true 8 true map[bos_token:<s> eos_token:</s>] C"},
		{"", map[string]string{legacy: `{"eos_token": "ab"}`, config: `{"eos_token": "</s>",
			"chat_template": [{"name": "tool_use", "template": "D"}, {"name": "default", "template": "E"}]}`},
			"-1 false 3 false map[eos_token:ab] E"},
		{"", map[string]string{legacy: `{"eos_token": "ab"}`, config: `{"eos_token": "</s>", "added_tokens_decoder": {}}`},
			"-1 false 8 false map[eos_token:</s>] "},
	} {
		folder := tiny(c.members)
		for name, content := range c.files {
			folder[name] = &fstest.MapFile{Data: []byte(content)}
		}
		tokenizer := mustFolder(t, folder)
		bos, addBOS := tokenizer.BOS()
		eos, addEOS := tokenizer.EOS()
		got := fmt.Sprintf("%d %t %d %t %v %s", bos, addBOS, eos, addEOS, tokenizer.SpecialTexts(), tokenizer.ChatTemplate())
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
	_, err := FromFolder(fstest.MapFS{"tokenizer.model": {}})
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("no tokenizer.json: got %v", err)
	}
	wantError(t, "no tokenizer.json", err, "tokenizer.json", "copy it")
	for _, c := range [][3]string{
		{"tokenizer.json", "version https://git-lfs.github.com/spec/v1\n", "LFS pointer"},
		{"tokenizer.json", `{"model": {"vocab": {"a`, "download it again"},
		{"tokenizer.json", `null`, "no vocab"},
		{"tokenizer_config.json", `{"eos`, "download it again"},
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
		`"model": {"type": "Unigram"}`:                                                                "Unigram",
		`"model": {"dropout": 0.1}`:                                                                   "dropout",
		`"model": {"end_of_word_suffix": "</w>"}`:                                                     "end_of_word_suffix",
		`"model": {"continuing_subword_prefix": "##"}`:                                                "continuing_subword_prefix",
		`"model": {"merges": ["b a"]}`:                                                                `merge 0 ("b" + "a")`,
		`"model": {"merges": [["a", "b", "c"]]}`:                                                      "merge 0 is not a pair",
		`"model": {"vocab": {"a": -1}}`:                                                               "not a table",
		`"model": {"vocab": {"a": 0, "b": 0}, "merges": []}`:                                          `id 0 is both "a" and "b"`,
		`"model": {"vocab": {"a": 2000000000}, "merges": []}`:                                         "id 2000000000",
		`"normalizer": {"type": "Sequence", "normalizers": [{"type": "Precompiled"}]}`:                "Precompiled",
		`"pre_tokenizer": {"type": "UnicodeScripts"}`:                                                 "UnicodeScripts",
		`"pre_tokenizer": {"type": "Punctuation", "behavior": "Sideways"}`:                            "Sideways",
		`"pre_tokenizer": {"type": "Metaspace", "prepend_scheme": "often", "add_prefix_space": true}`: "often",
		`"post_processor": {"type": "Mystery"}`:                                                       "Mystery",
		`"post_processor": ` + strings.Replace(addsBOS, "[7]", "[7, 8]", 1):                           "2 tokens before",
		`"post_processor": ` + strings.Replace(addsBOS, "[7]", "[70]", 1):                             "id 70",
		pattern(`[\p{L}&&\p{Han}]`):                                                                   "&&",
		pattern(`[a[^b]]`):                                                                            "inside a class",
		pattern(`[[:alpha:]]`):                                                                        "inside a class",
		pattern(`\h+`):                                                                                `\h`,
		pattern(`(?m:.)`):                                                                             "(?m:",
		pattern(`\p{Nonesuch}`):                                                                       "Nonesuch",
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
		{"bytes", "pre", "mystery", `"mystery"`},
		{"bytes", "pre", nil, "tokenizer.ggml.pre is missing"},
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

func TestEveryFamilyLoads(t *testing.T) {
	seen := map[string]bool{}
	for _, family := range families {
		for _, name := range strings.Fields(family.names) {
			if seen[name] {
				t.Errorf("%s is in two families", name)
			}
			seen[name] = true
		}
		tokenizer := mustGGUF(t, metadataWith(t, "bytes", object{"tokenizer.ggml.pre": strings.Fields(family.names)[0]}))
		const text = "It's 12345 東京,\n\n  done."
		if got := tokenizer.Decode(mustEncode(t, tokenizer, text)); got != text {
			t.Errorf("%s: got %q", family.names, got)
		}
	}
}

func TestContainersAgree(t *testing.T) {
	fingerprints := map[string]bool{}
	for _, base := range []string{"bytes", "pieces"} {
		folder := mustFolder(t, folderWith(t, base, nil))
		file := mustGGUF(t, metadataWith(t, base, object{"tokenizer.ggml.pre": "qwen2", "tokenizer.ggml.add_bos_token": false}))
		const padding = 5
		want := len(metadataWith(t, base, nil)["tokenizer.ggml.tokens"].([]string)) - padding
		shared, warnings, err := Compare(folder, file)
		if shared != want || file.Size() != want || warnings != nil || err != nil {
			t.Errorf("%s: %d of %d shared, want %d; %v, %v", base, shared, file.Size(), want, warnings, err)
		}
		if folder.Fingerprint() != file.Fingerprint() {
			t.Errorf("%s: the fingerprints differ", base)
		}
		fingerprints[folder.Fingerprint()] = true
	}
	if len(fingerprints) != 2 {
		t.Error("two vocabularies have one fingerprint")
	}
}

func TestCompare(t *testing.T) {
	ref := mustFolder(t, tiny(""))
	like := func(change func(tokens []string) []string, more object) *Tokenizer {
		metadata := parse(t, `{"tokenizer.ggml.model": "gpt2", "tokenizer.ggml.pre": "gpt-2"}`)
		metadata["tokenizer.ggml.merges"] = []string{}
		metadata["tokenizer.ggml.tokens"] = change([]string{"a", "b", "Ġ", "ab", "Ġab", "Ã", "©", "<s>", "</s>"})
		for key, value := range more {
			metadata["tokenizer.ggml."+key] = value
		}
		return mustGGUF(t, metadata)
	}
	plus := func(more ...string) func([]string) []string {
		return func(tokens []string) []string { return append(tokens, more...) }
	}
	for _, c := range []struct {
		coder   *Tokenizer
		shared  int
		warning string
	}{
		{like(plus("[PAD9]", "[PAD10]"), nil), 9, ""},
		{like(plus("<tool>", "[PAD10]"), nil), 9, `coder's tokenizer has 1 more at the end, from id 9 ("<tool>")`},
		{like(func(tokens []string) []string { return tokens[:7] }, nil), 7, "ref's tokenizer has 2 more"},
		{like(plus(), object{"add_bos_token": true, "bos_token_id": int64(7)}), 9, "no BOS and the coder's adds BOS (id 7)"},
	} {
		shared, warnings, err := Compare(ref, c.coder)
		if all := strings.Join(warnings, "\n"); err != nil || shared != c.shared || !strings.Contains(all, c.warning) ||
			(all == "") != (c.warning == "") {
			t.Errorf("got %d, %q, %v; want %d, %q", shared, warnings, err, c.shared, c.warning)
		}
	}
	swapped := like(func(tokens []string) []string { tokens[3], tokens[4] = tokens[4], tokens[3]; return tokens }, nil)
	_, _, err := Compare(ref, swapped)
	wantError(t, "swapped", err, `id 3 is "ab" in the ref and " ab" in the coder`)
	if ref.Fingerprint() == swapped.Fingerprint() {
		t.Error("swapping two tokens keeps the fingerprint")
	}
	_, _, err = Compare(ref, like(plus(strings.Split("cdefghijklmnopqrstuvwxyz", "")...), nil))
	wantError(t, "extended", err, "9 tokens and the coder 33")

	// The converter writes the space marks of a user-defined token as spaces.
	marked := mustFolder(t, tiny(`, "added_tokens": [{"content": "▁▁"}]`))
	converted := like(func(tokens []string) []string { return append(tokens[:7], "  ") },
		object{"token_type": []int64{1, 1, 1, 1, 1, 1, 1, 4}})
	if _, _, err := Compare(marked, converted); err != nil || marked.Fingerprint() != converted.Fingerprint() {
		t.Errorf("space marks: %v, or the fingerprints differ", err)
	}
}

func FuzzFolder(f *testing.F) {
	for _, c := range readGolden[[]goldenCase](f, "json_cases") {
		members, _ := json.Marshal(c.Change)
		f.Add(tiny(", " + string(members[1:len(members)-1]))["tokenizer.json"].Data, "<s>ab  é1234\n")
	}
	f.Fuzz(func(t *testing.T, file []byte, text string) {
		tokenizer, err := FromFolder(fstest.MapFS{"tokenizer.json": {Data: file}})
		if err != nil || len(text) > 24 || !utf8.ValidString(text) { // a mutated pattern may be exponential
			return
		}
		ids, _ := tokenizer.Encode(text)
		for _, id := range ids {
			if id < 0 || int(id) >= tokenizer.Size() {
				t.Fatalf("id %d is outside a vocabulary of %d", id, tokenizer.Size())
			}
		}
	})
}
