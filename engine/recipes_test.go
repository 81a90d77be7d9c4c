package engine_test

import (
	"math"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/kernels/formats"
	"github.com/moeval/moeval/results"
)

// quantised writes a family's GGUF file with its matrices in the types that their names' parts ask for.
func quantised(t *testing.T, family string, imatrix *modeltest.Model, types map[string]string) string {
	model := modeltest.GGUF(t, family)
	for _, tensor := range model.Tensors {
		parts := strings.Split(tensor.Name, ".")
		format, asked := formats.ByName(types[parts[len(parts)-2]])
		if !asked {
			continue
		}
		values := model.Values(tensor.Name)
		rows, columns := tensor.Shape[len(tensor.Shape)-2], tensor.Shape[len(tensor.Shape)-1]
		var means []float32
		if imatrix.Has(tensor.Name + ".in_sum2") {
			means = imatrix.Values(tensor.Name + ".in_sum2")
		}
		tensor.Type, tensor.Data = format.Name, nil
		for row := range len(values) / columns {
			var importance []float32
			if means != nil {
				importance = means[row/rows*columns:][:columns]
			}
			encoded := make([]byte, format.Bytes(columns))
			format.EncodeWeighted(encoded, values[row*columns:][:columns], importance)
			tensor.Data = append(tensor.Data, encoded...)
		}
	}
	return model.Write()
}

func TestWeightedViewsScoreAsTheirFiles(t *testing.T) {
	recipe := func(text string) string { return "quant:@" + evalstest.File(t, "a+b=c.txt", text) }
	for _, c := range []struct {
		family, view string
		types        map[string]string
	}{
		{"granitemoe", "quant:Q4_K,experts",
			map[string]string{"ffn_gate_exps": "Q5_0", "ffn_up_exps": "Q5_0", "ffn_down_exps": "Q5_0"}},
		{"granitemoe", recipe("embd=q4_1 attn_q.w=iq4_xs down=q5_k ffn_=q4_0"), map[string]string{
			"token_embd": "Q4_1", "attn_q": "IQ4_NL", "ffn_down_exps": "Q5_1", "ffn_gate_exps": "Q4_0",
			"ffn_up_exps": "Q4_0",
		}},
		{"deepseek_v3", recipe("^output.w=q5_1 attn_v_b=q4_1"),
			map[string]string{"output": "Q5_1", "attn_v_b": "Q4_1"}},
	} {
		imatrix := modeltest.GGUF(t, c.family).Imatrix(1)
		ref := modeltest.Oracle(t, c.family, "ref.gguf")
		settings := evalstest.Brief(t, ref, c.view, quantised(t, c.family, imatrix, c.types))
		settings.Imatrix = imatrix.WriteGGUF()
		for _, precision := range []string{task.Fast, task.Exact} {
			settings.Precision = precision
			folders := evalstest.All(t, settings)
			evalstest.Identical(t, c.view, folders[0], folders[1])
			if got, want := folders[0].Document.ModelBytes, folders[1].Document.ModelBytes; got != want {
				t.Errorf("%s takes %d bytes, and its file %d", c.view, got, want)
			}
		}
	}
}

func TestAFolderIsRoundedAsItsGGUFFile(t *testing.T) {
	recipe := "quant:@" + evalstest.File(t, "recipe.txt", "embd=q4_1 attn_q=iq4_xs down=q5_k ffn_=q4_0")
	// Between them, these permute the rows of queries, fuse matrices, and stack experts.
	for _, family := range []string{"llama", "phi3", "granitemoe", "mixtral"} {
		imatrix := modeltest.GGUF(t, family).Imatrix(1).WriteGGUF()
		score := func(part string) []results.Folder {
			settings := evalstest.Brief(t, modeltest.Oracle(t, family, part), recipe, "quant:Q4_1")
			settings.Imatrix = imatrix
			return evalstest.All(t, settings)
		}
		twins := score("ref.gguf")
		for index, folder := range score("ref") {
			got, want := folder.Document.KLD.MeanKLD, twins[index].Document.KLD.MeanKLD
			if !(math.Abs(got/want-1) < 1e-4) {
				t.Errorf("%s: %s has a KLD of %v, and as GGUF %v", family, folder.Document.Model, got, want)
			}
		}
	}
}

func TestRankedViewsRoundEachExpertByItsOwnImportance(t *testing.T) {
	ref := modeltest.Oracle(t, "granitemoe", "ref.gguf")
	recipe := "quant:@" + evalstest.File(t, "recipe.txt", "_exps=q4_1")
	settings := evalstest.Brief(t, ref, "prune:6,random+"+recipe, "prune:6,random+tiered:Q4_1,Q4_1,Q4_1")
	settings.Imatrix, settings.Calibration.Limit = modeltest.GGUF(t, "granitemoe").Imatrix(1).WriteGGUF(), 1
	folders := evalstest.All(t, settings)
	if got, want := folders[1].Document.KLD.MeanKLD, folders[0].Document.KLD.MeanKLD; got != want {
		t.Errorf("the tiers have a mean KLD of %v, and the recipe %v", got, want)
	}
}

func TestFaultsOfRecipesAndImatrices(t *testing.T) {
	recipe := "quant:@" + evalstest.File(t, "recipe.txt", "ffn_down=q4_k")
	gguf := modeltest.Oracle(t, "llama", "ref.gguf")
	partial := modeltest.GGUF(t, "llama").Imatrix(1)
	partial.DeleteUnder("blk.1.ffn_down.")
	weighted := func(ref, view string) task.Settings {
		settings := evalstest.Brief(t, ref, view)
		settings.Imatrix = partial.WriteGGUF()
		return settings
	}
	evalstest.Refused(t, evalstest.Brief(t, gguf, "quant:Q8_0+"+recipe), "only prune: can come before")
	evalstest.Refused(t, weighted(modeltest.Oracle(t, "deepseek_v3", "ref"), "quant:Q4_0"), "another model's")
	evalstest.Refused(t, weighted(modeltest.Oracle(t, "deepseek_v3", "ref.gguf"), "quant:Q4_0"), "another model's")

	for view, phrase := range map[string]string{recipe: "which no pattern matches", "quant:Q4_K": "matrices are Q5_0"} {
		scored := evalstest.KLD(t, weighted(gguf, view))
		evalstest.Warned(t, scored, phrase)
		evalstest.Warned(t, scored, "the imatrix has nothing for blk.1.ffn_down.weight, so")
	}
}

func TestOwnQuantisersAreACaveat(t *testing.T) {
	ref := modeltest.Oracle(t, "llama", "ref.gguf")
	for coder, own := range map[string]bool{
		"quant:Q4_0": false, "quant:IQ4_NL": true,
		"quant:@" + evalstest.File(t, "plain.txt", ".=q8_0"): false,
		"quant:@" + evalstest.File(t, "own.txt", ".=q4_1"):   true,
	} {
		caveats := evalstest.KLD(t, evalstest.Brief(t, ref, coder)).Document.Caveats
		if strings.Contains(strings.Join(caveats, " "), "moeval's own quantisers") != own {
			t.Errorf("%s has the caveats %q", coder, caveats)
		}
	}
}
