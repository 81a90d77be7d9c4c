//go:build real

package hub

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/moeval/moeval/internal/testenv"
)

func TestRealModelAndItsHeaders(t *testing.T) {
	name := Name{Repository: "HuggingFaceTB/SmolLM2-135M-Instruct"}
	local, err := New(nil).Model(t.Context(), name)
	testenv.Need(t, "a download of "+name.Repository, err, ErrUnreachable)
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	files, _, err := New(nil).Headers(t.Context(), name)
	testenv.Need(t, "a download of "+name.Repository, err, ErrUnreachable)
	for _, file := range []string{"config.json", "tokenizer.json", "model.safetensors"} {
		want, err := os.ReadFile(filepath.Join(local.Path, file))
		if err != nil {
			t.Fatal(err)
		}
		remote, err := files.Open(file)
		if err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(io.LimitReader(remote, 100_000))
		if err != nil || !bytes.Equal(got, want[:min(len(want), 100_000)]) {
			t.Errorf("%s starts differently by range requests, error %v", file, err)
		}
	}
}
