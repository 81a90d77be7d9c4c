package tokenizer

import (
	"strings"
	"testing"
)

func TestContainersAgree(t *testing.T) {
	fingerprints := map[string]bool{}
	for _, base := range []string{"bytes", "pieces"} {
		folder := mustFolder(t, folderWith(t, base, nil))
		file := mustGGUF(t, metadataWith(t, base,
			object{"tokenizer.ggml.pre": "qwen2", "tokenizer.ggml.add_bos_token": false}))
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
		metadata := object{"tokenizer.ggml.model": "gpt2", "tokenizer.ggml.pre": "gpt-2"}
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
		{like(plus(), object{"add_bos_token": true, "bos_token_id": int64(7)}), 9,
			"no BOS and the coder's adds BOS (id 7)"},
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
