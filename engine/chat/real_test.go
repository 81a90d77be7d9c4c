//go:build real

package chat

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/moeval/moeval/engine/tokenizer"
	"github.com/moeval/moeval/internal/hub"
	"github.com/moeval/moeval/internal/testenv"
)

type digest struct {
	Count  int
	SHA256 string
}

func digestOf(values []int32) digest {
	data, _ := binary.Append(nil, binary.LittleEndian, values)
	return digest{len(values), fmt.Sprintf("%x", sha256.Sum256(data))}
}

// realModel is a row that tools/tokenizer_digests.py wrote, for all the chats end to end.
type realModel struct {
	Repository, Revision string
	IDs                  digest
	Positions            digest `json:"assistant_positions"`
}

func (m realModel) template(t *testing.T) *Template {
	t.Helper()
	var folder string
	for _, file := range []string{"tokenizer.json", "tokenizer_config.json"} {
		path, err := hub.New(nil).File(t.Context(), hub.ModelKind, m.Repository, m.Revision, file)
		testenv.Need(t, "a download of "+m.Repository, err, hub.ErrUnreachable)
		folder = filepath.Dir(path)
	}
	loaded, err := tokenizer.FromFolder(os.DirFS(folder))
	if err != nil {
		t.Fatal(err)
	}
	template, err := New(loaded)
	if err != nil {
		t.Fatal(err)
	}
	return template
}

func TestRealTemplatesMatchTransformers(t *testing.T) {
	chats, err := os.ReadFile(testenv.Shared(t, "data/text/chat.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	for _, model := range readGolden[[]realModel](t, "real") {
		t.Run(model.Repository, func(t *testing.T) {
			template := model.template(t)
			var all, positions []int32
			for line := range bytes.Lines(chats) {
				var row struct{ Messages []Message }
				if err := json.Unmarshal(line, &row); err != nil {
					t.Fatal(err)
				}
				ids, assistant, err := template.Encode(row.Messages)
				if err != nil {
					t.Fatal(err)
				}
				for i := range ids {
					if assistant[i] {
						positions = append(positions, int32(len(all)+i))
					}
				}
				all = append(all, ids...)
			}
			if got := digestOf(all); got != model.IDs {
				t.Errorf("ids: got %v, want %v", got, model.IDs)
			}
			if got := digestOf(positions); got != model.Positions {
				t.Errorf("the assistant's tokens: got %v, want %v", got, model.Positions)
			}
		})
	}
}
