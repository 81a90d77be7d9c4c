//go:build real

package hub

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestRealModelAndItsHeaders(t *testing.T) {
	name := Name{Repository: "HuggingFaceTB/SmolLM2-135M-Instruct"}
	local, err := New(nil).Model(t.Context(), name)
	if err != nil {
		t.Skipf("needs %s: %v", name, err)
	}
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	files, _, err := New(nil).Headers(t.Context(), name)
	if err != nil {
		t.Skipf("needs the Hub: %v", err)
	}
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
