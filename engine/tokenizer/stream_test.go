package tokenizer

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// everyKind loads each golden tokenizer.json, each family of GGUF, SentencePiece in both containers, and tiktoken's.
func everyKind(t *testing.T) map[string]*Tokenizer {
	kimi := readGolden[tiktokenGolden](t, "tiktoken")
	kinds := map[string]*Tokenizer{"tiktoken": mustFolder(t, kimiFolder(kimi.Table, string(kimi.Config)))}
	for _, golden := range readGolden[[]schemeGolden](t, "schemes") {
		if golden.Ranks == 0 || golden.ModelType == "phi3small" { // the other large ones have Qwen's pattern
			kinds["tiktoken "+golden.ModelType] = mustFolder(t, golden.folder(t, "tiktoken.model"))
		}
	}
	for name, golden := range sentencePieceGoldens(t) {
		kinds["sentencepiece "+name] = mustFolder(t, sentencePieceFolder(golden.Model, `{"legacy": false}`))
	}
	for _, c := range readGolden[[]goldenCase](t, "json_cases") {
		kinds["json "+c.Name] = mustFolder(t, folderWith(t, c.Base, c.Change))
	}
	for _, c := range readGolden[[]goldenCase](t, "gguf_cases") {
		if c.Base == "pieces" {
			kinds["gguf "+c.Name] = mustGGUF(t, metadataWith(t, c.Base, c.Change))
		}
	}
	for _, family := range families {
		name := strings.Fields(family.names)[0]
		kinds["gguf "+name] = mustGGUF(t, metadataWith(t, "bytes", object{"tokenizer.ggml.pre": name}))
	}
	return kinds
}

// inOnePiece encodes a text without any cut.
func inOnePiece(tokenizer *Tokenizer, text string, plain bool) ([]int32, error) {
	return tokenizer.withEncoder(text, func(e *encoder) error {
		return tokenizer.NewStream(plain).encodeWhole(e, text)
	})
}

// checkParts feeds a text in pieces of 2 to longest characters, cuts each where it may, and returns the number of cuts.
func checkParts(t *testing.T, tokenizer *Tokenizer, text string, longest int, random *rand.Rand) int {
	t.Helper()
	plain := random.IntN(2) == 0
	want, err := inOnePiece(tokenizer, text, plain)
	if err != nil {
		t.Fatal(err)
	}
	stream, start := tokenizer.NewStream(plain), 0
	var parts []string
	for from := 0; from < len(text); {
		to := from
		for range 2 + random.IntN(longest-1) {
			_, size := utf8.DecodeRuneInString(text[to:])
			to += size
		}
		if cut := stream.LastCut(text[from:to]); cut > 0 {
			parts = append(parts, text[start:from+cut])
			start = from + cut
		}
		from = to
	}
	parts = append(parts, text[start:])
	var got []int32
	for _, part := range parts {
		ids, err := stream.Encode(part)
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, ids...)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the parts %+.300q have other ids than the whole", parts[:min(len(parts), 60)])
	}
	return len(parts) - 1
}

// awkward are bits of text whose tokens depend on their neighbours.
var awkward = []string{
	" ", " ", "  ", "\n", "\r\n", "\t", "\u00a0", "▁", "the", "The", "in", "a", "e", "I", "İ", "'s", "'", "ll", "1",
	"234", ".", ",",
	"!?", "/", "<", ">", "\u0301", "\u0323", "é", "ﬁ", "ﬁancé!", "fiance\u0301!", "ᄀ", "ᅡ", "ᆨ", "가", "日本", "。", "か",
	"\u3099",
	"😀", "<s>", "</s>", "<|im_start|>", "<think>", ">>", "[left]", "[right]", "[both]", "alone",
}

func randomText(random *rand.Rand, bits []string, count int) string {
	var text strings.Builder
	for range count {
		text.WriteString(bits[random.IntN(len(bits))])
	}
	return text.String()
}

func TestPartsGiveTheIDsOfTheWhole(t *testing.T) {
	texts := readGolden[[]string](t, "texts")
	// These can match nothing, look behind their start, or take whole texts for tokens. No cut can be proved harmless.
	uncut := []string{"json empty matches", "json word classes", "json whole pieces"}
	// Nor can it under SentencePiece's rules for characters, or in a unigram search.
	uncut = append(uncut, "sentencepiece rules", "sentencepiece unigram", "sentencepiece unigram bytes")
	for name, tokenizer := range everyKind(t) {
		t.Run(name, func(t *testing.T) {
			random, cuts := rand.New(rand.NewPCG(1, 2)), 0
			for range 150 {
				cuts += checkParts(t, tokenizer, randomText(random, awkward, 12), 7, random)
				cuts += checkParts(t, tokenizer, randomText(random, texts, 1), 7, random)
			}
			if cuts < 20 && !slices.Contains(uncut, name) {
				t.Errorf("only %d cuts", cuts)
			}
		})
	}
}

func TestPartsUnderRandomPatterns(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	atoms := []string{"t", "h", "e", " ", "th", "[te]", `\s`, `\S`, "[^h]", "(?i:th)", "(?:he|t)", "(?>t+)"}
	assertions := []string{
		"$", "^", `\b`, `\z`, `\Z`, "(?=h)", "(?!e)", "(?=the)", `(?!\S)`, "(?<=t)", "(?<!th)", "(?=h+$)",
	}
	counts := []string{"", "", "", "+", "*", "?", "{1,2}", "+?"}
	branch := func() (text string) {
		for range 1 + random.IntN(3) {
			if random.IntN(6) == 0 {
				text += randomText(random, assertions, 1)
			}
			text += "(?:" + randomText(random, atoms, 1) + ")" + randomText(random, counts, 1)
		}
		if random.IntN(4) == 0 {
			text += randomText(random, assertions, 1)
		}
		return text
	}
	hows := []string{"Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"}
	tokenizer, cuts := named(t, "llama3"), 0
	for round := range 600 {
		pattern, replaced := branch()+"|"+branch(), branch()
		step := stepJSON{Type: "Split", Behavior: randomText(random, hows, 1), Invert: random.IntN(4) == 0}
		step.Pattern.Regex = &pattern
		stages, err := step.stages()
		search, searchErr := findPattern(replaced)
		if err != nil || searchErr != nil {
			t.Fatal(err, searchErr)
		}
		own := &Tokenizer{model: tokenizer.model, stages: stages}
		own.model.wholeWords = round%2 == 0
		if round%5 == 0 {
			own.normaliser = normaliser{replace(search, randomText(random, []string{"t", "h"}, random.IntN(3)))}
		}
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			t.Log(pattern, step.Behavior, step.Invert, replaced)
			for range 10 {
				cuts += checkParts(t, own, randomText(random, []string{"t", "h", "e", " ", "the", "T", "\n"}, 16),
					4, random)
			}
		})
	}
	if cuts < 2000 {
		t.Errorf("only %d cuts", cuts)
	}
}

func TestKimisOwnCutsAreCountedAcrossParts(t *testing.T) {
	kimi := readGolden[tiktokenGolden](t, "tiktoken")
	tokenizer := mustFolder(t, kimiFolder(kimi.Table, string(kimi.Config)))
	text := strings.Repeat("the.", kimiRun/2) + strings.Repeat(" these", kimiWindow/5)
	if cuts := checkParts(t, tokenizer, text, 5000, rand.New(rand.NewPCG(5, 6))); cuts < 100 {
		t.Errorf("only %d cuts", cuts)
	}
}

func TestALongTextIsEncodedInParts(t *testing.T) {
	text := strings.Repeat("One line, without an end: 日本語 and 1234. ", 5000)
	for _, name := range []string{"qwen2", "legacy"} {
		want, err := inOnePiece(named(t, name), text, false)
		if err != nil {
			t.Fatal(err)
		}
		tokenizer, longest := named(t, name), 0
		spy := rewrite(func(text string, _ bool) string {
			longest = max(longest, utf8.RuneCountInString(text))
			return text
		})
		tokenizer.stages = slices.Insert(tokenizer.stages, 0, spy)
		if !slices.Equal(mustEncode(t, tokenizer, text), want) {
			t.Errorf("%s: other ids", name)
		}
		if longest > partBytes {
			t.Errorf("%s: the stages were given %d characters at once", name, longest)
		}
	}
}
