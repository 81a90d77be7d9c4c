package tokenizer

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
)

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
		"model": {"vocab": {"a": 0, "b": 1, "Ġ": 2, "ab": 3, "Ġab": 4, "\u00c3": 5, "©": 6}, ` +
		`"merges": ["a b", ["Ġ", "ab"]]},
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
			text = strings.NewReplacer("<", "", "[", "", "alone", "", "ﬁ", "", "\x04", "", "▁", "").Replace(text)
			if text == "" {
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
