//go:build real

package tokenizer

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/internal/testenv"
)

func TestRealKimiOracles(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"kimi_k3", "kimi_k31"} {
		root := testenv.Shared(t, "oracle/"+name)
		folder, err := FromFolder(os.DirFS(filepath.Join(root, "ref")))
		must(err)
		tokenizers := []*Tokenizer{folder}
		if name == "kimi_k3" {
			set, err := container.OpenGGUF(os.DirFS(root), root, "ref.gguf")
			must(err)
			converted, err := FromGGUF(set.Metadata)
			must(err)
			must(set.Close())
			tokenizers = append(tokenizers, converted)
			for _, pair := range [][2]*Tokenizer{{folder, converted}, {converted, folder}} {
				if shared, warnings, err := Compare(pair[0], pair[1]); shared != 768 || warnings != nil || err != nil {
					t.Errorf("%d shared, %q, %v", shared, warnings, err)
				}
			}
		}
		var expected struct {
			IDs [][]int32 `json:"token_ids"`
		}
		data, err := os.ReadFile(filepath.Join(root, "expected.json"))
		must(err)
		must(json.Unmarshal(data, &expected))
		data, err = os.ReadFile(filepath.Join(root, "data.jsonl"))
		must(err)
		lines := slices.Collect(bytes.Lines(data))
		if len(lines) == 0 || len(lines) != len(expected.IDs) {
			t.Fatalf("%d texts and %d lists of ids", len(lines), len(expected.IDs))
		}
		for index, line := range lines {
			var row struct{ Text string }
			must(json.Unmarshal(line, &row))
			for _, tokenizer := range tokenizers {
				if got := mustEncode(t, tokenizer, row.Text); !slices.Equal(got, expected.IDs[index]) {
					t.Errorf("%s, text %d: got %v, want %v", name, index, got, expected.IDs[index])
				}
			}
		}
	}
}
