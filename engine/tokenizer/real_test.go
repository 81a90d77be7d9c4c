//go:build real

package tokenizer

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/internal/hub"
	"github.com/moeval/moeval/internal/testenv"
)

type digest struct {
	Count  int
	SHA256 string
}

func digestOf(ids []int32) digest {
	data, _ := binary.Append(nil, binary.LittleEndian, ids)
	return digest{len(ids), fmt.Sprintf("%x", sha256.Sum256(data))}
}

// realModel is a row that tools/tokenizer_digests.py wrote.
type realModel struct {
	Repository, Revision string
	Files                map[string]digest
	Messages             digest
}

// download returns the folder that holds the named files.
func (m realModel) download(t testing.TB, files ...string) (folder string) {
	t.Helper()
	for _, file := range files {
		path, err := hub.New(nil).File(t.Context(), hub.ModelKind, m.Repository, m.Revision, file)
		testenv.Need(t, "a download of "+m.Repository, err, hub.ErrUnreachable)
		folder = filepath.Dir(path)
	}
	return folder
}

func openFolder(t testing.TB, folder string) *Tokenizer {
	t.Helper()
	tokenizer, err := FromFolder(os.DirFS(folder))
	if err != nil {
		t.Fatal(err)
	}
	return tokenizer
}

func openGGUF(t *testing.T, path string) *Tokenizer {
	t.Helper()
	set, err := container.OpenGGUF(os.DirFS(filepath.Dir(path)), filepath.Dir(path), filepath.Base(path))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = set.Close() }()
	return mustGGUF(t, set.Metadata)
}

func readBytes(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

type row struct {
	Text     string
	Messages []struct{ Content string }
}

func readRows(t *testing.T, path string) (rows []row) {
	t.Helper()
	for line := range bytes.Lines(readBytes(t, path)) {
		rows = append(rows, row{})
		if err := json.Unmarshal(line, &rows[len(rows)-1]); err != nil {
			t.Fatal(err)
		}
	}
	return rows
}

func TestRealModelsGiveTheLibrarysIDs(t *testing.T) {
	texts := testenv.Shared(t, "data/text")
	for _, model := range readGolden[[]realModel](t, "real") {
		t.Run(model.Repository, func(t *testing.T) {
			tokenizer := openFolder(t, model.download(t, "tokenizer.json"))
			for name, want := range model.Files {
				got := digestOf(mustEncode(t, tokenizer, string(readBytes(t, filepath.Join(texts, name)))))
				if got != want {
					t.Errorf("%s: got %v, want %v", name, got, want)
				}
			}
			var ids []int32
			for _, row := range readRows(t, filepath.Join(texts, "chat.jsonl")) {
				for _, message := range row.Messages {
					ids = append(ids, mustEncode(t, tokenizer, message.Content)...)
				}
			}
			if got := digestOf(ids); got != model.Messages {
				t.Errorf("messages: got %v, want %v", got, model.Messages)
			}
		})
	}
}

func TestRealOraclesAgreeAcrossContainers(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(testenv.Shared(t, "oracle"), "*", "ref.gguf"))
	if len(files) == 0 {
		t.Fatal("no oracle has a ref.gguf")
	}
	for _, path := range files {
		oracle := filepath.Dir(path)
		t.Run(filepath.Base(oracle), func(t *testing.T) {
			file := openGGUF(t, path)
			var expected struct {
				IDs [][]int32 `json:"token_ids"` // given where the folder has no tokenizer.json
			}
			if err := json.Unmarshal(readBytes(t, filepath.Join(oracle, "expected.json")), &expected); err != nil {
				t.Fatal(err)
			}
			rows := readRows(t, filepath.Join(oracle, "data.jsonl"))
			if expected.IDs == nil {
				folder := openFolder(t, filepath.Join(oracle, "ref"))
				if _, warnings, err := Compare(folder, file); err != nil || warnings != nil ||
					folder.Fingerprint() != file.Fingerprint() || folder.ChatTemplate() != file.ChatTemplate() {
					t.Errorf("the containers differ: %v, %v", warnings, err)
				}
				for _, row := range rows {
					expected.IDs = append(expected.IDs, mustEncode(t, folder, row.Text))
				}
			}
			for i, row := range rows {
				if ids := mustEncode(t, file, row.Text); !slices.Equal(ids, expected.IDs[i]) {
					t.Errorf("row %d:\n got %v\nwant %v", i+1, ids, expected.IDs[i])
				}
			}
		})
	}
}

func TestRealGGUFGivesLlamaCppsIDs(t *testing.T) {
	program, python := testenv.Program(t, "llama-tokenize"), testenv.Python(t, "gguf")
	converter := testenv.Shared(t, "tools/to_gguf.py")
	smolLM := readGolden[[]realModel](t, "real")[0]
	folder := smolLM.download(t, "tokenizer.json", "tokenizer_config.json", "config.json", "model.safetensors")
	path := filepath.Join(t.TempDir(), "model.gguf")
	if output, err := exec.Command(python, converter, folder, path).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	tokenizer := openGGUF(t, path)
	if tokenizer.Fingerprint() != openFolder(t, folder).Fingerprint() {
		t.Error("the folder and the GGUF file have different fingerprints")
	}
	for _, name := range []string{"wiki.test.raw", "code.txt", "japanese.txt"} {
		text := testenv.Shared(t, "data/text/"+name)
		output, err := exec.Command(program, "-m", path, "-f", text,
			"--ids", "--no-escape", "--no-bos", "--no-parse-special", "--log-disable").Output()
		var want []int32
		if err != nil || json.Unmarshal(output, &want) != nil {
			t.Fatalf("llama-tokenize: %v: %.100s", err, output)
		}
		ids, err := tokenizer.EncodePlain(string(readBytes(t, text)))
		if err != nil || !slices.Equal(ids, want) {
			t.Errorf("%s: got %v, want %v; %v", name, digestOf(ids), digestOf(want), err)
		}
	}
}

// BenchmarkRealEncode starts each pass with an empty word cache.
func BenchmarkRealEncode(b *testing.B) {
	text := string(readBytes(b, testenv.Shared(b, "data/text/wiki.test.raw")))
	for _, model := range readGolden[[]realModel](b, "real") {
		b.Run(model.Repository, func(b *testing.B) {
			folder := model.download(b, "tokenizer.json")
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				b.StopTimer()
				tokenizer := openFolder(b, folder)
				b.StartTimer()
				mustEncode(b, tokenizer, text)
			}
		})
	}
}
