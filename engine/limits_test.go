package engine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/files"
)

func TestHugeSmallFilesAreNotRead(t *testing.T) {
	for _, name := range []string{"config.json", "tokenizer.json", "chat_template.jinja"} {
		folder := withFiles(t, nil)
		evalstest.Must(t, os.Truncate(filepath.Join(folder, name), files.DocumentLimit+1))
		_, err := engine.Open(t.Context(), folder, nil, llm.Options{})
		evalstest.Contains(t, fmt.Sprint(err), name+": too large")
	}
}

func TestTooManySchemes(t *testing.T) {
	model, overrides := modeltest.Folder(t, "llama"), map[string]any{}
	for size := 1; size <= 300; size++ {
		overrides[fmt.Sprint(size)] = map[string]any{"group_size": size}
	}
	model.Config["quantization_config"] = map[string]any{"quant_method": "gptq", "bits": 4, "dynamic": overrides}
	_, err := engine.Open(t.Context(), model.Write(), nil, llm.Options{})
	evalstest.Contains(t, fmt.Sprint(err), "more than 256 different schemes")
}

func TestDeepSettingsAreNotRewritten(t *testing.T) {
	folder := modeltest.Folder(t, "mixtral").Write()
	nested := []byte(strings.Repeat("[", 99))
	evalstest.Must(t, os.WriteFile(filepath.Join(folder, "quantize_config.json"), nested, 0o600))
	err := openGroup(t, folder, "prune:4,random").CheckWrite(1, filepath.Join(t.TempDir(), "saved"))
	evalstest.Contains(t, fmt.Sprint(err), "nested more than 64 deep")
}
