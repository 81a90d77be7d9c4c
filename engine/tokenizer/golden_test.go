package tokenizer

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var goldens = flag.String("goldens", "testdata", "a folder written by tools/tokenizer_goldens.py")

type object = map[string]any

type goldenCase struct {
	Name, Base string
	Change     object
	IDs, Plain string  // four characters for each text
	BOS        []int32 // what llama.cpp puts before a text; nil if it was not asked
}

func readGolden[T any](t testing.TB, name string) (value T) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(*goldens, name+".json"))
	if err != nil {
		t.Fatal(err)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatal(err)
	}
	return value
}

// folderWith returns a folder whose tokenizer.json is a trained one with some members replaced.
func folderWith(t testing.TB, base string, change object) fstest.MapFS {
	t.Helper()
	file := readGolden[object](t, base)
	for key, value := range change {
		if key == "model" {
			maps.Copy(file[key].(object), value.(object))
		} else {
			file[key] = value
		}
	}
	data, err := json.Marshal(file)
	if err != nil {
		t.Fatal(err)
	}
	return fstest.MapFS{"tokenizer.json": {Data: data}}
}

// metadataWith returns a trained vocabulary as GGUF metadata. A nil in change deletes the key.
func metadataWith(t testing.TB, base string, change object) object {
	t.Helper()
	metadata := readGolden[object](t, base+"_gguf")
	maps.Copy(metadata, change)
	for key, value := range metadata {
		switch value := value.(type) {
		case nil:
			delete(metadata, key)
		case json.Number:
			metadata[key], _ = value.Int64()
		case []any:
			data, _ := json.Marshal(value)
			var texts []string
			var integers []int64
			var floats []float64
			switch {
			case json.Unmarshal(data, &texts) == nil:
				metadata[key] = texts
			case json.Unmarshal(data, &integers) == nil:
				metadata[key] = integers
			case json.Unmarshal(data, &floats) == nil:
				metadata[key] = floats
			}
		}
	}
	return metadata
}

func mustFolder(t testing.TB, folder fstest.MapFS) *Tokenizer {
	t.Helper()
	tokenizer, err := FromFolder(folder)
	if err != nil {
		t.Fatal(err)
	}
	return tokenizer
}

func mustGGUF(t testing.TB, metadata object) *Tokenizer {
	t.Helper()
	tokenizer, err := FromGGUF(metadata)
	if err != nil {
		t.Fatal(err)
	}
	return tokenizer
}

func mustEncode(t testing.TB, tokenizer *Tokenizer, text string) []int32 {
	t.Helper()
	ids, err := tokenizer.Encode(text)
	if err != nil {
		t.Fatal(err)
	}
	return ids
}

// named loads one of the golden tokenizer.json cases.
func named(t testing.TB, name string) *Tokenizer {
	t.Helper()
	cases := readGolden[[]goldenCase](t, "json_cases")
	c := cases[slices.IndexFunc(cases, func(c goldenCase) bool { return c.Name == name })]
	return mustFolder(t, folderWith(t, c.Base, c.Change))
}

func checkDigests(t *testing.T, encode func(string) ([]int32, error), texts []string, digests string) {
	t.Helper()
	var checked, wrong int
	shortest := ""
	for i, text := range texts {
		want := digests[4*i : 4*i+4]
		if want == "----" {
			continue
		}
		ids, err := encode(text)
		if err != nil {
			t.Fatalf("%+q: %v", text, err)
		}
		checked++
		listing := strings.ReplaceAll(fmt.Sprint(ids), " ", ", ")
		if fmt.Sprintf("%04x", uint16(crc32.ChecksumIEEE([]byte(listing)))) != want {
			wrong++
			if wrong == 1 || len(text) < len(shortest) {
				shortest = text
			}
		}
	}
	if wrong > 0 || checked < len(texts)/8 {
		t.Errorf("%d of %d texts have the wrong ids, the shortest being %+q", wrong, checked, shortest)
	}
}

func (c goldenCase) check(t *testing.T, tokenizer *Tokenizer, texts []string) {
	t.Helper()
	checkDigests(t, tokenizer.Encode, texts, c.IDs)
	if c.Plain != "" {
		checkDigests(t, tokenizer.EncodePlain, texts, c.Plain)
	}
}

func TestFolderGivesTheLibrarysIDs(t *testing.T) {
	texts := readGolden[[]string](t, "texts")
	for _, c := range readGolden[[]goldenCase](t, "json_cases") {
		t.Run(c.Name, func(t *testing.T) { c.check(t, mustFolder(t, folderWith(t, c.Base, c.Change)), texts) })
	}
}

func TestGGUFGivesLlamaCppsIDs(t *testing.T) {
	texts := readGolden[[]string](t, "texts")
	for _, c := range readGolden[[]goldenCase](t, "gguf_cases") {
		t.Run(c.Name, func(t *testing.T) {
			tokenizer := mustGGUF(t, metadataWith(t, c.Base, c.Change))
			c.check(t, tokenizer, texts)
			var start []int32
			if id, add := tokenizer.BOS(); add {
				start = append(start, id)
			}
			if c.BOS != nil && !slices.Equal(start, c.BOS) {
				t.Errorf("a text starts with %v, want %v", start, c.BOS)
			}
		})
	}
}
