package tokenizer

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// tiktokenGolden is written by tools/tokenizer_tiktoken.py.
type tiktokenGolden struct {
	Table  string
	Config json.RawMessage
	Texts  [][]struct {
		Unit  string
		Count int
	}
	IDs, Plain string
}

func kimiFolder(table, config string) fstest.MapFS {
	return fstest.MapFS{"tiktoken.model": {Data: []byte(table)}, "tokenizer_config.json": {Data: []byte(config)}}
}

func TestTiktokenGivesTheLibrarysIDs(t *testing.T) {
	golden, texts := readGolden[tiktokenGolden](t, "tiktoken"), readGolden[[]string](t, "texts")
	for _, parts := range golden.Texts {
		text := ""
		for _, part := range parts {
			text += strings.Repeat(part.Unit, part.Count)
		}
		texts = append(texts, text)
	}
	tokenizer := mustFolder(t, kimiFolder(golden.Table, string(golden.Config)))
	goldenCase{IDs: golden.IDs, Plain: golden.Plain}.check(t, tokenizer, texts)

	bos, addBOS := tokenizer.BOS()
	if eos, addEOS := tokenizer.EOS(); bos != 900 || eos != 901 || addBOS || addEOS || tokenizer.Size() != 900+256 {
		t.Errorf("BOS %d (%t), EOS %d (%t), %d tokens", bos, addBOS, eos, addEOS, tokenizer.Size())
	}
	// The second marker lies after a cut.
	text := "[BOS]" + strings.Repeat("7", kimiRun) + "[EOS]<|reserved_token_903|>é"
	start := strings.Index(text, "[EOS]")
	ids, inside, err := tokenizer.EncodeSpans(text, []Span{{start, start + len("[EOS]")}})
	if err != nil || !slices.Equal(ids, mustEncode(t, tokenizer, text)) || tokenizer.Decode(ids) != text {
		t.Fatalf("spans change the ids, or the ids do not give the text back: %v", err)
	}
	for index, id := range ids {
		if inside[index] != (id == 901) {
			t.Errorf("token %d, id %d, is inside: %t", index, id, inside[index])
		}
	}
}

func TestTiktokenAsPeopleSaveIt(t *testing.T) {
	golden := readGolden[tiktokenGolden](t, "tiktoken")
	lines := strings.Split(golden.Table, "\n")
	slices.Reverse(lines)
	clean := mustFolder(t, kimiFolder(golden.Table, string(golden.Config)))
	saved := mustFolder(t, kimiFolder("\uFEFF"+strings.Join(lines, "\r\n"), string(golden.Config)))
	if saved.Fingerprint() != clean.Fingerprint() {
		t.Error("a byte-order mark, CRLF or the order of lines changes the vocabulary")
	}
}

func TestTiktokenFaults(t *testing.T) {
	golden := readGolden[tiktokenGolden](t, "tiktoken")
	config := string(golden.Config)
	_, withoutFirst, _ := strings.Cut(golden.Table, "\n")
	for _, c := range []struct{ table, config, want string }{
		{"version https://git-lfs.github.com/spec/v1\n", config, "LFS pointer"},
		{golden.Table + "YW", config, "line 901"},
		{golden.Table + "!!!! 900", config, "line 901"},
		{golden.Table + "enp6enp6 -1", config, "line 901"},
		{golden.Table + "YQ== 900", config, `repeats the token "a"`},
		{golden.Table + "enp6enp6 5", config, "no token has rank 900"},
		{withoutFirst, config, "no token has rank 0"},
		{"", config, "empty"},
		{"YQ== 0", config, "byte 0x00"},
		{golden.Table + "enp6enp6 900", config, "outside 901 to 1156"},
		{golden.Table, `{"tokenizer_class": "QWenTokenizer"}`, "QWenTokenizer"},
		{golden.Table, `{"tokenizer_class": "TikTokenTokenizer"}`, "added_tokens_decoder is missing"},
	} {
		_, err := FromFolder(kimiFolder(c.table, c.config))
		wantError(t, c.want, err, c.want)
	}
}

// The converter writes an unnamed control token as padding.
func TestTiktokenComparesWithItsGGUF(t *testing.T) {
	golden := readGolden[tiktokenGolden](t, "tiktoken")
	folder := mustFolder(t, kimiFolder(golden.Table, string(golden.Config)))
	var tokens []string
	for id := range int32(folder.Size()) {
		spelling := spellBytes(string(folder.Piece(id)))
		if strings.HasPrefix(spelling, "<|reserved") {
			spelling = fmt.Sprintf("[PAD%d]", id)
		}
		tokens = append(tokens, spelling)
	}
	metadata := object{"tokenizer.ggml.model": "gpt2", "tokenizer.ggml.tokens": tokens}
	converted := mustGGUF(t, metadata)
	for _, pair := range [][2]*Tokenizer{{folder, converted}, {converted, folder}} {
		if shared, warnings, err := Compare(pair[0], pair[1]); shared != 1156 || warnings != nil || err != nil {
			t.Errorf("%d shared, %q, %v", shared, warnings, err)
		}
	}
	if folder.Fingerprint() != converted.Fingerprint() {
		t.Error("the fingerprints differ")
	}
	tokens[903] = "<|other|>"
	_, _, err := Compare(folder, mustGGUF(t, metadata))
	wantError(t, "a name for a reserved id", err, "id 903")
}
