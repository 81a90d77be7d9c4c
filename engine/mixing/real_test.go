//go:build real

package mixing_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/internal/testenv"
)

func runProgram(t *testing.T, name string, arguments ...string) {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), testenv.Program(t, name), arguments...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output[max(len(output)-1000, 0):])
	}
}

func TestRealTheImatrixIsLlamaImatrixs(t *testing.T) {
	// Among these are fused queries, keys and values (phi3), fused experts (mistral4), latent attention, DeltaNet,
	// Mamba, and experts whose inputs are weighted (llama4).
	for _, family := range []string{
		"llama", "granitemoe", "glm4_moe", "phi3", "deepseek_v3", "mistral4_usual", "qwen3_next", "qwen3_5_moe_text",
		"kimi_linear", "granitemoehybrid", "nemotron_h_usual", "lfm2_moe_usual", "llama4_text_usual",
	} {
		t.Run(family, func(t *testing.T) {
			// With weights in F32, llama.cpp rounds no activations.
			model := modeltest.GGUF(t, family)
			for _, tensor := range model.Tensors {
				model.Encode(tensor.Name, "F32")
			}
			if family == "phi3" { // llama.cpp chooses between these by its context's length, and not by a sequence's
				model.SetValues("rope_factors_long.weight", model.Values("rope_factors_short.weight"))
			}
			ref := model.Write()
			text, chunks := chunkedText(t, ref)
			t.Chdir(filepath.Dir(text))
			runProgram(t, "llama-imatrix", "-m", ref, "-f", filepath.Base(text), "-c", "64", "-b", "64",
				"--chunks", "2", "-t", "1", "-ctk", "f32", "-ctv", "f32", "-fa", "off", "--no-ppl",
				"-o", "imatrix.gguf")
			checkAlike(t, open(t, ref).collect(t, chunks), read(t, "imatrix.gguf"), 1e-4)
		})
	}
}
