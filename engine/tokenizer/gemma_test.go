package tokenizer

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// without leaves out the digests of the texts that have any of some words.
func without(digests string, texts []string, words ...string) string {
	kept := []byte(digests)
	for i, text := range texts {
		if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) }) {
			copy(kept[4*i:], "----")
		}
	}
	return string(kept)
}

func wantSameMeanings(t *testing.T, folder, file *Tokenizer) {
	t.Helper()
	if shared, warnings, err := Compare(folder, file); shared != folder.Size() || warnings != nil || err != nil {
		t.Errorf("%d of %d shared, %q, %v", shared, folder.Size(), warnings, err)
	}
	if folder.Fingerprint() != file.Fingerprint() {
		t.Error("the fingerprints differ")
	}
}

func TestGemma3InGGUF(t *testing.T) {
	golden, texts := sentencePieceGoldens(t)["gemma"], sentencePieceTexts(t)
	file := mustGGUF(t, object{
		"general.architecture": "gemma3", "tokenizer.ggml.model": "llama", "tokenizer.ggml.pre": "default",
		"tokenizer.ggml.tokens": golden.Tokens, "tokenizer.ggml.token_type": golden.Types,
		"tokenizer.ggml.scores": golden.Scores, "tokenizer.ggml.bos_token_id": int64(2),
		"tokenizer.ggml.eos_token_id": int64(1),
	})
	// The converter's runs of spaces no longer match the mark itself.
	checkDigests(t, file.Encode, texts, without(golden.IDs, texts, spaceMark))
	wantSameMeanings(t, mustFolder(t, sentencePieceFolder(golden.Model, "{}")), file)
	if stops := file.StopTokens(); !slices.Equal(stops, []int32{1, 4}) {
		t.Errorf("it stops at %v, and not at <eos> and <end_of_turn>", stops)
	}
}

func TestGemma4InGGUF(t *testing.T) {
	texts, cases := readGolden[[]string](t, "texts"), readGolden[[]goldenCase](t, "json_cases")
	gemma := cases[slices.IndexFunc(cases, func(c goldenCase) bool { return c.Name == "no prefix" })]
	// GGUF does not keep the flags of these added tokens.
	digests := without(gemma.IDs, texts, "[left]", "[right]", "[both]", "alone", "ancé!")
	folder := folderWith(t, gemma.Base, gemma.Change)
	folder["tokenizer_config.json"] = &fstest.MapFile{Data: []byte(`{"bos_token": "<s>", "add_bos_token": true}`)}
	for _, names := range []object{
		{"tokenizer.ggml.model": "gemma4"},
		{"tokenizer.ggml.model": "llama", "tokenizer.ggml.pre": "gemma4"},
		{"tokenizer.ggml.model": "gpt2", "tokenizer.ggml.pre": "gemma4"},
	} {
		change := object{
			"tokenizer.ggml.merges":       readGolden[object](t, "pieces")["model"].(object)["merges"],
			"tokenizer.ggml.bos_token_id": int64(1), "tokenizer.ggml.add_bos_token": false,
		}
		maps.Copy(change, names)
		file := mustGGUF(t, metadataWith(t, "pieces", change))
		checkDigests(t, file.Encode, texts, digests)
		wantSameMeanings(t, mustFolder(t, folder), file) // which would warn if BOS were not added
	}
}

func TestGemma4MergesWithARespeltToken(t *testing.T) {
	file := mustGGUF(t, object{
		"tokenizer.ggml.model": "gemma4", "tokenizer.ggml.tokens": []string{"<bos>", "▁", "  "},
		"tokenizer.ggml.token_type": []int64{3, 1, 4}, "tokenizer.ggml.merges": []string{"▁ ▁"},
		"tokenizer.ggml.bos_token_id": int64(0),
	})
	if ids := mustEncode(t, file, "  ▁▁ "); !slices.Equal(ids, []int32{2, 2, 1}) {
		t.Errorf("ids are %v", ids)
	}
}

func TestGemmasFolderAddsBOSUnasked(t *testing.T) {
	for _, c := range []struct {
		config, modelType string
		want              bool
	}{
		{`{"bos_token": "<bos>", "tokenizer_class": "GemmaTokenizer"}`, "", true},
		{`{"bos_token": "<bos>", "add_bos_token": false}`, "gemma4", true},
		{`{"bos_token": "<bos>"}`, "llama", false},
		{`{"bos_token": "<s>"}`, "gemma4", false}, // Gemma's architecture with another vocabulary
	} {
		folder := tiny("")
		folder["tokenizer_config.json"] = &fstest.MapFile{Data: []byte(c.config)}
		folder["config.json"] = &fstest.MapFile{Data: []byte(`{"model_type": "` + c.modelType + `"}`)}
		if _, add := mustFolder(t, folder).BOS(); add != c.want {
			t.Errorf("%s of %q: BOS is added: %t", c.config, c.modelType, add)
		}
	}
}
