package engine_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/evals/evalstest"
)

func TestExpand(t *testing.T) {
	t.Chdir(t.TempDir())
	for name := range strings.FieldsSeq(`
		q/m-BF16-00001-of-00002.gguf q/m-BF16-00002-of-00002.gguf q/m-Q4_0.gguf q/m-Q4_0-imatrix.gguf q/m.imatrix.gguf
		q/mmproj-F16.gguf q/m-MTP.gguf q/MTP/m-Q8_0.gguf q/imatrix.dat q/.cache/m-Q2_K.gguf q/._m-Q4_0.gguf
		q/Q6_K/m-Q6_K.gguf.part1of2 q/Q6_K/m-Q6_K.gguf.part2of2
		one/m-Q5_0.gguf one/mmproj-F16.gguf deep/Q5_1/m-Q5_1.gguf odd[1].gguf
		hf/config.json hf/model.safetensors hf/a-Q4_0.gguf hf/b-Q8_0.gguf`) {
		evalstest.Must(t, os.MkdirAll(filepath.Dir(name), 0o777))
		evalstest.Must(t, os.WriteFile(name, nil, 0o666))
	}
	const ref = "./q/m-BF16-00002-of-00002.gguf"
	const inQ = "q/Q6_K/m-Q6_K.gguf.part1of2 q/m-Q4_0-imatrix.gguf q/m-Q4_0.gguf"
	for names, want := range map[string]string{
		"q": inQ, "q/": inQ, "q/m-*": "q/m-Q4_0-imatrix.gguf q/m-Q4_0.gguf",
		"q/*_0.gguf": "q/m-Q4_0.gguf", "deep": "deep/Q5_1/m-Q5_1.gguf", "[ho][fn]*": "hf one",

		"q/mmproj-F16.gguf q/m-Q4_0.gguf q/m-Q4_0.gguf q/imatrix.dat": "q/m-Q4_0.gguf",
		"quant:Q4_0 org/name missing.gguf hf":                         "quant:Q4_0 org/name missing.gguf hf",

		"one": "one", "hf": "hf", ref: ref, "q/m-MTP.gguf": "q/m-MTP.gguf", "odd[1].gguf": "odd[1].gguf",
	} {
		found, err := engine.Expand(t.Context(), ref, strings.Fields(names))
		if got := filepath.ToSlash(strings.Join(found.Coders, " ")); err != nil || got != want {
			t.Errorf("%s gives %q, want %q: %v", names, got, want, err)
		}
	}
	refusals := map[string]string{"q/*.bin": "no file or folder fits", "q/*BF16*": "but for the ref"}
	for pattern, message := range refusals {
		if _, err := engine.Expand(t.Context(), ref, []string{pattern}); err == nil {
			t.Errorf("%s is taken", pattern)
		} else {
			evalstest.Contains(t, err.Error(), message)
		}
	}
}
