package tokenizer

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"google.golang.org/protobuf/encoding/protowire"
)

// sentencePieceGolden is written by tools/tokenizer_sentencepiece.py.
type sentencePieceGolden struct {
	Model                                []byte
	IDs, Plain, PrefixedOnce, Unprefixed string

	// Gemma's, as GGUF has them.
	Tokens []string
	Types  []int64
	Scores []float64
}

func sentencePieceGoldens(t testing.TB) map[string]sentencePieceGolden {
	return readGolden[map[string]sentencePieceGolden](t, "sentencepiece")
}

// sentencePieceTexts ends with a long one.
func sentencePieceTexts(t testing.TB) []string {
	texts := readGolden[[]string](t, "texts")
	ties := strings.Repeat("ʒ.... a....... x     e\n\n\n\n\n///", 3000)
	return append(texts, ties+strings.Join(texts, ""))
}

func sentencePieceFolder(model []byte, config string) fstest.MapFS {
	return fstest.MapFS{"tokenizer.model": {Data: model}, "tokenizer_config.json": {Data: []byte(config)}}
}

// withField appends a number to a model, in one of its messages. The last value of a setting counts.
func withField(model []byte, message, field protowire.Number, value uint64) []byte {
	setting := protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), value)
	return protowire.AppendBytes(protowire.AppendTag(slices.Clone(model), message, protowire.BytesType), setting)
}

func TestSentencePieceGivesTheLibrarysIDs(t *testing.T) {
	texts := sentencePieceTexts(t)
	for name, golden := range sentencePieceGoldens(t) {
		t.Run(name, func(t *testing.T) {
			load := func(config string) *Tokenizer { return mustFolder(t, sentencePieceFolder(golden.Model, config)) }
			goldenCase{IDs: golden.IDs, Plain: golden.Plain}.check(t, load("{}"), texts)
			checkDigests(t, load(`{"legacy": false}`).Encode, texts, golden.PrefixedOnce)
			checkDigests(t, load(`{"add_prefix_space": false}`).EncodePlain, texts, golden.Unprefixed)
		})
	}
}

func TestSentencePieceSettings(t *testing.T) {
	goldens := sentencePieceGoldens(t)
	for _, c := range []struct {
		model, config, addedTokens string
		text                       string
		want                       string // BOS, stops, size, the text's ids
	}{
		{"llama", `{}`, `{}`, "</s><|im_start|>", "1 true [2] 706 [2 3]"},
		{"gemma", `{}`, `{}`, "<bos><end_of_turn>\n\n", "2 true [1] 706 [2 4 6]"},
		{"llama", `{"add_bos_token": false, "eos_token": "<|im_start|>"}`, `{}`, "", "1 false [3] 706 []"},
		{"llama", `{"pad_token": "[PAD]"}`, `{"<x>": 710}`, "<x>[PAD]", "1 true [2] 712 [710 711]"},
		{"llama", `{"added_tokens_decoder": {"4": {"content": "<x>"}, "708": {"content": "<y>", "rstrip": true}}}`,
			`{}`, "<y> \n<x>", "1 true [2] 709 [708 4]"},
	} {
		folder := sentencePieceFolder(goldens[c.model].Model, c.config)
		folder["added_tokens.json"] = &fstest.MapFile{Data: []byte(c.addedTokens)}
		tokenizer := mustFolder(t, folder)
		bos, addBOS := tokenizer.BOS()
		got := fmt.Sprint(bos, addBOS, tokenizer.StopTokens(), tokenizer.Size(), mustEncode(t, tokenizer, c.text))
		if got != c.want {
			t.Errorf("%s %s: got %s, want %s", c.model, c.config, got, c.want)
		}
	}
}

func TestSentencePieceFaults(t *testing.T) {
	const piece, trainer, normaliser = 1, 2, 3
	model := sentencePieceGoldens(t)["llama"].Model
	_, _, firstPiece := protowire.ConsumeField(model)
	shortMap := append(slices.Clone(model), normaliser<<3|2, 7, 2<<3|2, 5, 8, 0, 0, 0, 0)
	for _, c := range []struct {
		model        []byte
		config, want string
	}{
		{nil, "{}", "empty"},
		{[]byte("version https://git-lfs.github.com/spec/v1\n"), "{}", "LFS pointer"},
		{model[:firstPiece], "{}", "cut off"},
		{model[:len(model)-1], "{}", "cut off"},
		{model[firstPiece:], "{}", "no unknown piece"},
		{slices.Concat(model[:firstPiece], model), "{}", `piece 1, "<unk>"`},
		{withField(model, trainer, 3, 4), "{}", "model_type"},
		{withField(model, trainer, 24, 1), "{}", "treat_whitespace_as_suffix"},
		{withField(model, normaliser, 5, 0), "{}", "escape_whitespaces"},
		{withField(model, piece, 3, typeUnused), "{}", "unused pieces"},
		{shortMap, "{}", "precompiled_charsmap"},
		{model, `{"added_tokens_decoder": {"500": {"content": "<x>"}}}`, "id 500 is"},
		{model, `{"added_tokens_decoder": {"2000000000": {"content": "<x>"}}}`, "far outside"},
	} {
		_, err := FromFolder(sentencePieceFolder(c.model, c.config))
		wantError(t, c.want, err, "tokenizer.model", c.want)
	}
}

func TestDamagedSentencePieceNeverPanics(t *testing.T) {
	random, text := rand.New(rand.NewPCG(3, 4)), strings.Join(awkward, "")
	for _, name := range []string{"rules", "unigram"} {
		model := sentencePieceGoldens(t)[name].Model
		for range 150 {
			damaged := bytes.Clone(model)
			// Half of the faults are in the settings and the rules, which come last.
			damaged[len(model)-1-random.IntN([]int{1500, len(model)}[random.IntN(2)])] = byte(random.Uint32())
			if tokenizer, err := FromFolder(sentencePieceFolder(damaged, "{}")); err == nil {
				_, _ = tokenizer.Encode(text)
			}
		}
	}
}
