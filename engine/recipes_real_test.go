//go:build real

package engine_test

import (
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/imatrix"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/testenv"
)

func runProgram(t *testing.T, name string, arguments ...string) {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), testenv.Program(t, name), arguments...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func typesOf(model llm.Model) (types []string) {
	matrices := model.Network.Weights
	for _, layer := range model.Network.Layers {
		matrices = slices.Concat(matrices, layer.Weights)
	}
	for _, matrix := range matrices {
		types = append(types, matrix.Name+"="+matrix.Format)
	}
	return types
}

func TestRealLlamaQuantizeGivesARecipeTheSameTypes(t *testing.T) {
	recipe := evalstest.File(t, "recipe.txt", `blk\.0\.attn_q=iq4_xs ATTN_K=Q5_K blk\.1\.ffn_up=q2_k attn_v=q3_k
		output\.weight=q6_k down=q4_1 ffn_=q4_k .=q5_1`)
	for _, family := range []string{"granitemoe", "llama", "gemma4_text_moe", "qwen3_next"} {
		ref, file := modeltest.Oracle(t, family, "ref.gguf"), filepath.Join(t.TempDir(), "quantised.gguf")
		runProgram(t, "llama-quantize", "--tensor-type-file", recipe, ref, file, "Q4_0", "1")
		models := openGroup(t, ref, "quant:@"+recipe, file).Models
		if got, want := typesOf(models[1]), typesOf(models[2]); !slices.Equal(got, want) {
			t.Errorf("%s: the view has %q, and the file %q", family, got, want)
		}
		if got, want := models[1].Bytes, models[2].Bytes; got != want {
			t.Errorf("%s: the view takes %d bytes, and the file %d", family, got, want)
		}
	}
}

func TestRealBothFormsOfLlamaImatrixAgree(t *testing.T) {
	ref := modeltest.Oracle(t, "granitemoe", "ref.gguf")
	text := evalstest.File(t, "text.txt", strings.Repeat(strings.Join(evalstest.Texts(t), " "), 2))
	var forms []*imatrix.Imatrix
	settings := evalstest.Brief(t, ref, "quant:Q4_1")
	for _, form := range []string{"gguf", "dat"} {
		settings.Imatrix = filepath.Join(t.TempDir(), "imatrix."+form)
		runProgram(t, "llama-imatrix", "-m", ref, "-f", text, "-c", "64", "-b", "64", "--chunks", "2", "-t", "1",
			"--output-format", form, "-o", settings.Imatrix)
		read, err := imatrix.Read(settings.Imatrix)
		evalstest.Must(t, err)
		forms = append(forms, read)
		warnings := strings.Join(evalstest.KLD(t, settings).Run.Warnings, "\n")
		if strings.Contains(warnings, "the imatrix has nothing") {
			t.Errorf("%s: %s", form, warnings)
		}
	}
	near := func(a, b float32) bool { return math.Abs(float64(a-b)) <= 1e-6*float64(a) }
	for name, entry := range forms[0].Entries {
		if other := forms[1].Entries[name]; !slices.EqualFunc(entry.Means, other.Means, near) {
			t.Errorf("%s has %v as GGUF, and %v in the legacy form", name, entry.Means, other.Means)
		}
	}
}
