package engine_test

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
)

// pad grows the vocabulary to a size. The head's new rows repeat its old ones, so that they take a known
// share of the probability: half of it, at twice the size.
func pad(model *modeltest.Model, size int) string {
	rows := make([]int, size)
	for row := range rows {
		rows[row] = row % 512
	}
	for _, tensor := range model.Tensors {
		if tensor.Shape[0] == 512 {
			model.Pick(tensor.Name, rows)
		}
	}
	if model.Config != nil {
		model.Config["vocab_size"] = size
		return model.Write()
	}
	tokens := model.Metadata["tokenizer.ggml.tokens"].([]string)
	types := model.Metadata["tokenizer.ggml.token_type"].([]int32)
	for id := len(tokens); id < size; id++ {
		const unused = 5
		tokens, types = append(tokens, fmt.Sprintf("[PAD%d]", id)), append(types, unused)
	}
	model.Metadata["tokenizer.ggml.tokens"], model.Metadata["tokenizer.ggml.token_type"] = tokens, types
	return model.Write()
}

func TestPaddedVocabulary(t *testing.T) {
	quantised := func() *modeltest.Model {
		model := modeltest.GGUF(t, "qwen3_moe")
		model.EncodeMatrices("Q8_0")
		return model
	}
	for name, load := range map[string]func() *modeltest.Model{
		"folder": func() *modeltest.Model { return modeltest.Folder(t, "qwen3_moe") },
		"tied":   func() *modeltest.Model { return modeltest.Folder(t, "llama") },
		"Q8_0":   quantised,
	} {
		for _, sizes := range [][2]int{{512, 1024}, {1024, 512}, {515, 1024}, {1024, 577}} {
			t.Run(fmt.Sprint(name, sizes), func(t *testing.T) {
				settings := evalstest.Brief(t, pad(load(), sizes[0]), pad(load(), sizes[1]))
				settings.Precision = task.Fast
				folder := evalstest.KLD(t, settings)
				evalstest.Close(t, folder, 1e-8)
				block := folder.Document.KLD
				for side, mass := range []float64{*block.ExcludedMassRef, *block.ExcludedMassCoder} {
					want, known := map[int]float64{512: 0, 1024: 0.5}[sizes[side]]
					if known && math.Abs(mass-want) > 1e-9 {
						t.Errorf("%d rows exclude %v of the probability, want %v", sizes[side], mass, want)
					}
				}
			})
		}
	}
}

func TestAnotherTokenizer(t *testing.T) {
	ref, folder, gguf := modeltest.Oracle(t, "llama", "ref"), modeltest.Folder(t, "llama"), modeltest.GGUF(t, "llama")
	folder.EditJSON("tokenizer.json", func(file map[string]any) {
		vocabulary := file["model"].(map[string]any)["vocab"].(map[string]any)
		vocabulary["and"], vocabulary["ver"] = vocabulary["ver"], vocabulary["and"]
	})
	tokens := gguf.Metadata["tokenizer.ggml.tokens"].([]string)
	tokens[509], tokens[511] = tokens[511], tokens[509]
	for _, coder := range []string{folder.Write(), gguf.Write()} {
		evalstest.Refused(t, evalstest.Brief(t, ref, coder), coder, "id 509", `"and"`, `"ver"`)
	}
	evalstest.Refused(t, evalstest.Brief(t, ref, "demo"), "tokenizers differ")
}

func TestTokenBeyondTheEmbedding(t *testing.T) {
	short := pad(modeltest.Folder(t, "qwen2"), 300)
	evalstest.Refused(t, evalstest.Brief(t, modeltest.Oracle(t, "qwen2", "ref"), short), short,
		"outside the vocabulary")
	evalstest.Refused(t, evalstest.Brief(t, short, "quant:Q8_0"), short, "outside the vocabulary")
}

// The folder's tokenizer composes accents, and the two models must get its ids whatever the coder's would do.
func TestOneStreamOfIDs(t *testing.T) {
	coder := modeltest.Folder(t, "llama")
	coder.EditJSON("tokenizer.json", func(file map[string]any) { file["normalizer"] = map[string]any{"type": "NFKD"} })
	settings := evalstest.Settings(t, modeltest.Oracle(t, "llama", "ref"), coder.Write())
	settings.Data = evalstest.Rows(t, "cafe\u0301 \u00bd")
	decomposed := evalstest.KLD(t, settings)
	evalstest.Zero(t, decomposed)
	settings.Data = evalstest.Rows(t, "caf\u00e9 \u00bd")
	if !slices.Equal(evalstest.KLD(t, settings).Tokens, decomposed.Tokens) {
		t.Error("the two spellings score differently")
	}
}

// The logits of 256 tokens over 248,320 ids would take 254 MB for each model.
func TestMemoryDoesNotFollowContextTimesVocabulary(t *testing.T) {
	model := modeltest.Folder(t, "llama")
	model.Config["num_hidden_layers"], model.Config["max_position_embeddings"] = 1, 16384
	for layer := 1; layer < 4; layer++ {
		model.DeleteUnder(fmt.Sprintf("model.layers.%d.", layer))
	}
	small, large := model.Write(), pad(model, 248320)
	model.Tensors = nil

	settings := evalstest.Settings(t, large, large)
	settings.Data, settings.Memory = evalstest.Rows(t, strings.Repeat("7", 256)), 128<<20
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	evalstest.Zero(t, evalstest.KLD(t, settings))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 32<<20 {
		t.Errorf("the run allocated %d bytes", allocated)
	}

	needs := func(path string) int64 {
		description, err := engine.Inspect(t.Context(), path, engine.Intent{Threads: 2, Window: 16384})
		evalstest.Must(t, err)
		return description.MemoryBytes
	}
	if extra := needs(large) - needs(small); extra > 4<<20 {
		t.Errorf("at 16,384 tokens the large vocabulary needs %d bytes more", extra)
	}
}
