package tokenizer

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/moeval/moeval/internal/testenv"
)

func normalisers(count int, step string) string {
	return `, "normalizer": {"type": "Sequence", "normalizers": [` + strings.Repeat(step+",", count-1) + step + `]}`
}

const doubling = `{"type": "Replace", "pattern": {"String": "a"}, "content": "aa"}`

func TestRunawaysAreRefused(t *testing.T) {
	testenv.Bound(t)
	prefix := `{"type": "Prepend", "prepend": "` + strings.Repeat("a", 2000) + `"}`
	pattern := `{"type": "Replace", "pattern": {"Regex": "` + strings.Repeat("a", maxPatternBytes+1) + `"}}`
	for members, want := range map[string]string{
		normalisers(60, doubling):                "32 times as long",
		normalisers(maxSteps, `{"type": "NFC"}`): "limit is 256",
		normalisers(1, prefix):                   "32 times as long",
		normalisers(1, pattern):                  "limit is 16384",
		`, "added_tokens": [{"content": "` + strings.Repeat("a", maxAddedBytes+1) + `"}]`: "4 MiB",
	} {
		tokenizer, err := FromFolder(tiny(members))
		if err == nil {
			_, err = tokenizer.Encode("ab")
		}
		wantError(t, fmt.Sprintf("%.99s", members), err, want)
	}
}

func TestEndlessBacktrackingIsRefused(t *testing.T) {
	testenv.Bound(t)
	find, err := findPatternWithin(`(a|aa)+\s(?=b)|c`, time.Millisecond)
	if err == nil {
		err = find.find(strings.Repeat("a", 99)+" a", new([]rune), func(int, int) {})
	}
	wantError(t, "an exponential pattern", err, "backtracks beyond the limit")
}

// The long word outgrows the first stack.
func TestSearchResumesAtALongWord(t *testing.T) {
	find, err := findPattern(`(?:a|ab)+c|x`)
	var got []int
	if err == nil {
		err = find.find("éx"+strings.Repeat("a", stackSlots)+"cx", new([]rune), func(start, end int) {
			got = append(got, start, end)
		})
	}
	if want := []int{2, 3, 3, stackSlots + 4, stackSlots + 4, stackSlots + 5}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

// ggufMetadata lays changes in JSON over a tiny tokenizer, in the types that a GGUF header gives.
func ggufMetadata(changes []byte) object {
	metadata := object{
		"tokenizer.ggml.model": "gpt2", "tokenizer.ggml.pre": "qwen2", "tokenizer.ggml.merges": []string{"a b"},
		"tokenizer.ggml.tokens": []string{"<unk>", "<s>", "</s>", "a", "b", "ab", "▁", "<0xC3>"},
	}
	var members map[string]json.RawMessage
	_ = json.Unmarshal(changes, &members) // anything else changes nothing
	for key, text := range members {
		for _, read := range []func([]byte) (any, bool){as[int64], as[bool], as[string], as[[]int64], as[[]float64],
			as[[]string]} {
			if value, fits := read(text); fits {
				metadata["tokenizer.ggml."+key] = value
				break
			}
		}
	}
	return metadata
}

func as[T any](text []byte) (any, bool) {
	var value T
	err := json.Unmarshal(text, &value)
	return value, err == nil
}

// FuzzTokenizer puts its data in the place of one file of a folder, or of GGUF's keys.
func FuzzTokenizer(f *testing.F) {
	const text, gguf = "<s>ab  é1234\n", 0
	places := []string{
		gguf: "", "tokenizer.json", "tokenizer_config.json", "generation_config.json", "tiktoken.model",
		"tokenizer.model", "tekken.json",
	}
	for _, c := range readGolden[[]goldenCase](f, "json_cases") {
		members, _ := json.Marshal(c.Change)
		f.Add(uint8(1), tiny(", " + string(members[1:len(members)-1]))["tokenizer.json"].Data, text)
	}
	f.Add(uint8(1), tiny(normalisers(12, doubling))["tokenizer.json"].Data, text)
	f.Add(uint8(gguf), []byte(`{"tokens": ["a", "b", "ab", "<s>", "[PAD4]"], "merges": ["a b"], `+
		`"token_type": [1, 1, 1, 3, 5], "pre": "llama3", "bos_token_id": 3}`), text)
	f.Add(uint8(gguf), []byte(`{"model": "llama", "scores": [0, 0, 0, -1.5, -2, -3, -4, 0], `+
		`"add_space_prefix": false, "eot_token_id": 2}`), text)
	f.Add(uint8(2), []byte(`{"bos_token": {"content": "<s>"}, "eos_token": "ab", "x": NaN, `+
		`"chat_template": [{"name": "default", "template": "A"}]}`), text)
	f.Add(uint8(3), []byte(`{"eos_token_id": [7, 8], "text_config": {"eos_token_id": 1}}`), text)
	f.Add(uint8(4), []byte("YWI= 256\nIGFi 257\n"), text)
	for _, golden := range sentencePieceGoldens(f) {
		f.Add(uint8(5), golden.Model, text)
	}
	f.Add(uint8(6), []byte(readGolden[tekkenGolden](f, "tekken").file(0)), text)
	var everyByte []byte
	for value := range 256 {
		everyByte = fmt.Appendf(everyByte, "%s %d\n", base64.StdEncoding.EncodeToString([]byte{byte(value)}), value)
	}
	f.Fuzz(func(t *testing.T, place uint8, data []byte, text string) {
		testenv.Bound(t)
		folder, name := tiny(""), places[int(place)%len(places)]
		switch name {
		case "tokenizer.model", "tekken.json":
			folder = fstest.MapFS{}
		case "tiktoken.model":
			folder = fstest.MapFS{"tokenizer_config.json": {Data: []byte(`{"tokenizer_class": "TikTokenTokenizer",
				"added_tokens_decoder": {}}`)}}
			data = slices.Concat(everyByte, data)
		}
		var tokenizer *Tokenizer
		var err error
		if name == "" {
			tokenizer, err = FromGGUF(ggufMetadata(data))
		} else {
			maps.Copy(folder, fstest.MapFS{name: {Data: data}})
			tokenizer, err = FromFolder(folder)
		}
		if err != nil {
			return
		}
		ids, err := tokenizer.Encode(text)
		for _, id := range ids {
			if id < 0 || int(id) >= tokenizer.Size() {
				t.Fatalf("id %d is outside a vocabulary of %d", id, tokenizer.Size())
			}
		}
		if decoded := tokenizer.Decode(ids); name == "tiktoken.model" && err == nil && decoded != text {
			t.Errorf("%q comes back as %q", text, decoded)
		}
		if _, _, err := Compare(tokenizer, tokenizer); err != nil {
			t.Errorf("it differs from itself: %v", err)
		}
	})
}
