package evalstest

import (
	"cmp"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
)

// Tolerance is how far a result may be from an oracle's. Counts must always be equal.
type Tolerance struct {
	Relative float64
	Cosine   float64
	Tokens   float64 // on which top-1 and top-5 agreement may differ
}

// Tiny is the tolerance for the oracle pairs, as in tools/check_oracle.py.
var Tiny = Tolerance{Relative: 1e-4, Cosine: 1e-5}

// TwinKLD bounds the divergence between a folder and its GGUF file.
const TwinKLD = 1e-6

// Matches checks a block against the output of tools/expect.py.
func Matches(t testing.TB, block *results.Block, expected []byte, tolerance Tolerance) {
	t.Helper()
	var got, want map[string]any
	text, err := json.Marshal(block)
	Must(t, err)
	Must(t, json.Unmarshal(text, &got))
	Must(t, json.Unmarshal(expected, &want))
	for key, value := range want {
		own, present := got[key]
		number, numeric := value.(float64)
		allowed := tolerance.Relative * math.Abs(number)
		switch {
		case strings.HasSuffix(key, "_tokens") || key == "total_sequences":
			allowed = 0
		case strings.HasSuffix(key, "_agreement_pct"):
			allowed = 100 * (tolerance.Tokens + 0.01) / float64(block.ScoredTokens)
		}
		ownNumber, ownNumeric := own.(float64)
		if numeric && (!ownNumeric || math.Abs(ownNumber-number) > allowed) ||
			value == nil && (own != nil || !present) {
			t.Errorf("%s is %v, want %v", key, own, value)
		}
	}

	var layers struct {
		Rows []results.Layer `json:"checkpoint_layers"`
	}
	Must(t, json.Unmarshal(expected, &layers))
	if len(layers.Rows) == 0 || len(block.Layers) != len(layers.Rows) {
		t.Fatalf("got %d layers, want %d", len(block.Layers), len(layers.Rows))
	}
	for index, row := range layers.Rows {
		own := block.Layers[index]
		outputCosine := *cmp.Or(own.MoECos, new(1.0)) // an oracle has 1 for a layer with no feed-forward block
		if own.Layer != row.Layer ||
			!(max(math.Abs(outputCosine-*row.MoECos), math.Abs(own.StateCos-row.StateCos)) <= tolerance.Cosine) {
			t.Errorf("layer %d has the cosines %v and %v, want %v and %v",
				own.Layer, outputCosine, own.StateCos, *row.MoECos, row.StateCos)
		}
	}
}

// Pairs lists the folders of oracle pairs within a folder.
func Pairs(t testing.TB, folder string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(folder, "*", "expected.json"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("%s holds no oracle pairs: %v", folder, err)
	}
	for index, path := range paths {
		paths[index] = filepath.Dir(path)
	}
	return paths
}

// PairSettings compares the coder of an oracle pair with its ref.
func PairSettings(t testing.TB, pair string) task.Settings {
	t.Helper()
	settings := Settings(t, filepath.Join(pair, "ref"), filepath.Join(pair, "coder"))
	settings.Data = []task.Source{{Path: filepath.Join(pair, "data.jsonl")}}
	return settings
}

// CheckPair checks a pair's expected values, and its GGUF file if it has one. Each container is the ref
// once, so that both tokenizers are used.
func CheckPair(t testing.TB, pair string) {
	t.Helper()
	settings, twin := PairSettings(t, pair), filepath.Join(pair, "ref.gguf")
	_, absent := os.Stat(twin)
	if absent == nil {
		settings.Coders = append(settings.Coders, twin)
	}
	folders := All(t, settings)
	Matches(t, folders[0].Document.KLD, Read(t, filepath.Join(pair, "expected.json")), Tiny)
	if absent != nil {
		return
	}
	Close(t, folders[1], TwinKLD)
	settings.Ref, settings.Coders = twin, []string{settings.Ref}
	reverse := KLD(t, settings)
	Close(t, reverse, TwinKLD)
	if reverse.Run.Fingerprints.TokenIDs != folders[0].Run.Fingerprints.TokenIDs {
		t.Error("the two containers' tokenizers give different ids")
	}
}

// plainPairs have no block that the other pairs lack.
var plainPairs = strings.Fields(`
	bailing_hybrid deepseek_v32 gemma3_text gemma3_text_usual glm_moe_dsa granite granitemoehybrid
	granitemoehybrid_dense hy_v3 lfm2 lfm2_moe_usual llama4_text_usual mimo_v2_flash ministral3 mistral4 mistral4_usual
	muse_glimmer_text nemotron_h_dense nemotron_h_usual qwen3_vl_moe_text qwen3_vl_text qwen4_moe_text qwen4_text
	step3p5`)

// SweptPairs lists the oracle pairs that slow tests take, which between them have every kind of block.
func SweptPairs(t testing.TB) []string {
	t.Helper()
	isPlain := func(pair string) bool { return slices.Contains(plainPairs, filepath.Base(pair)) }
	return slices.DeleteFunc(Pairs(t, modeltest.Oracles(t)), isPlain)
}
