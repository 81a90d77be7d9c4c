package evals_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
)

func tryLayers(t *testing.T, settings task.Settings, layers []int, attribute bool) ([]results.Folder, error) {
	comparison, err := evals.Layers(t.Context(), settings, layers, attribute)
	if err != nil {
		return nil, err
	}
	folders, err := comparison.Run(t.Context(), task.Storage{})
	return folders, errors.Join(err, comparison.Close())
}

// studied attributes to all layers, for the first coder.
func studied(t *testing.T, settings task.Settings) results.Folder {
	t.Helper()
	folders, err := tryLayers(t, settings, nil, true)
	evalstest.Must(t, err)
	return folders[0]
}

func scaleTensor(model *modeltest.Model, name string) {
	values := model.Values(name)
	for index := range values {
		values[index] *= 1 + float32(index%3-1)/4
	}
	model.SetValues(name, values)
}

// The expected values are from tools/expect_layers.py.
func TestLayersEqualPyTorch(t *testing.T) {
	var expected map[string][]map[string]any
	evalstest.Must(t, json.Unmarshal(evalstest.Read(t, "testdata/layers.json"), &expected))
	for name, want := range expected {
		t.Run(name, func(t *testing.T) {
			settings := evalstest.PairSettings(t, filepath.Dir(modeltest.Oracle(t, name, "ref")))
			settings.Coders = []string{"quant:Q4_0"}
			if name == "mixtral" {
				model := modeltest.GGUF(t, name)
				for _, tensor := range model.Names() {
					if strings.Contains(tensor, "_exps") || strings.Contains(tensor, "gate_inp") {
						model.Pick(tensor, []int{6, 1, 3, 4, 7})
					}
				}
				settings.Coders = []string{model.Write()}
			}
			layers := studied(t, settings).Document.KLD.Layers
			if len(layers) != len(want) {
				t.Fatalf("got %d layers, want %d", len(layers), len(want))
			}
			for index, layer := range layers {
				var got map[string]any
				text, err := json.Marshal(layer)
				evalstest.Must(t, errors.Join(err, json.Unmarshal(text, &got)))
				for _, tensor := range layer.Tensors {
					got[strings.TrimPrefix(tensor.Name, fmt.Sprintf("model.layers.%d.", index))] = *tensor.Error
				}
				got["self_attn.o_proj.weight"] = *layer.Tensors[slices.IndexFunc(layer.Tensors,
					func(tensor results.Tensor) bool {
						return strings.Contains(tensor.Name, "o_proj") || strings.Contains(tensor.Name, "attn_output")
					})].Error
				for key, value := range want[index]["tensors"].(map[string]any) {
					want[index][key] = value
				}
				delete(want[index], "tensors")
				for key, value := range want[index] {
					number, present := got[key].(float64)
					if allowed := 1e-4*math.Abs(value.(float64)) + 1e-6; !present ||
						!(math.Abs(number-value.(float64)) <= allowed) {
						t.Errorf("layer %d: %s is %v, want %v", index, key, got[key], value)
					}
				}
			}
		})
	}
}

func TestAPlantedFaultIsFoundInItsLayerAlone(t *testing.T) {
	for _, c := range []struct {
		architecture, tensor string
		layer                int
	}{
		{"qwen3_moe", "self_attn.v_proj.weight", 1},
		{"deepseek_v3", "mlp.experts.2.down_proj.weight", 2},
		{"qwen4_exp_text", "linear_attn.out_proj.weight", 0},
		{"kimi_k3", "self_attn.o_proj.weight", 4},
	} {
		model := modeltest.Folder(t, c.architecture)
		names := model.Names()
		name := names[slices.IndexFunc(names, func(name string) bool {
			return strings.HasSuffix(name, fmt.Sprintf("layers.%d.%s", c.layer, c.tensor))
		})]
		scaleTensor(model, name)
		block := studied(t, evalstest.Brief(t, modeltest.Oracle(t, c.architecture, "ref"), model.Write())).Document.KLD
		for index, layer := range block.Layers {
			faulty := index == c.layer
			if faulty != (layer.IsolatedStateCos < 1) || faulty != (*layer.AttributedKLD > 0) ||
				(index >= c.layer) != (layer.StateCos < 1) {
				t.Errorf("%s, layer %d: cosine %v, isolated %v, KLD %v",
					c.architecture, index, layer.StateCos, layer.IsolatedStateCos, *layer.AttributedKLD)
			}
			for _, tensor := range layer.Tensors {
				if (tensor.Name == strings.Replace(name, "experts.2", "experts.*", 1)) != (*tensor.Error > 0) {
					t.Errorf("%s: %s has the error %v", c.architecture, tensor.Name, *tensor.Error)
				}
			}
		}
		// With one faulty layer, the ref with that layer is the coder.
		if got := *block.Layers[c.layer].AttributedKLD; got != block.MeanKLD || block.Attribution.Sum != got {
			t.Errorf("%s: attributed %v of %v, and %+v", c.architecture, got, block.MeanKLD, block.Attribution)
		}
	}
}

func TestFaultsOutsideTheLayersAreAttributed(t *testing.T) {
	var coders []string
	for _, name := range []string{"model.embed_tokens.weight", "lm_head.weight"} {
		model := modeltest.Folder(t, "mixtral")
		scaleTensor(model, name)
		coders = append(coders, model.Write())
	}
	folders, err := tryLayers(t, evalstest.Brief(t, modeltest.Oracle(t, "mixtral", "ref"), coders...), []int{2}, true)
	evalstest.Must(t, err)
	embedding, head := folders[0].Document.KLD, folders[1].Document.KLD
	if a := embedding.Attribution; a.Embedding != embedding.MeanKLD || a.Sum != a.Embedding || a.Sum == 0 {
		t.Errorf("a faulty embedding, with a KLD of %v, gave %+v", embedding.MeanKLD, a)
	}
	if a := head.Attribution; a.Head != head.MeanKLD || a.Sum != a.Head || a.Sum == 0 {
		t.Errorf("a faulty head, with a KLD of %v, gave %+v", head.MeanKLD, a)
	}
	for index, layer := range head.Layers {
		if (layer.LayerDetail != nil) != (index == 2) {
			t.Errorf("layer %d has the detail %+v", index, layer.LayerDetail)
		}
	}
}

// A converter renames, splits, joins and reorders, and none of that is an error in the weights.
func TestEveryTensorFindsItsCounterpartAcrossContainers(t *testing.T) {
	for _, pair := range evalstest.Pairs(t, filepath.Dir(filepath.Dir(modeltest.Oracle(t, "llama", "ref")))) {
		coders, _ := filepath.Glob(filepath.Join(pair, "ref*"))
		folders, err := tryLayers(t, evalstest.Brief(t, filepath.Join(pair, "ref"), coders...), nil, false)
		evalstest.Must(t, err)
		for _, folder := range folders {
			for _, layer := range folder.Document.KLD.Layers {
				for _, tensor := range layer.Tensors {
					if tensor.Error == nil || *tensor.Error > 1e-6 {
						t.Errorf("%s: %+v", folder.Document.Model, tensor)
					}
				}
				if len(layer.Tensors) < 9 || layer.AttributedKLD != nil || layer.MoE != (layer.RoutingOverlap != nil) {
					t.Errorf("%s: layer %d is %+v", folder.Document.Model, layer.Layer, layer.LayerDetail)
				}
			}
		}
	}
}

func TestABlockThatALayerLacksHasNoFigures(t *testing.T) {
	folder := studied(t, evalstest.Brief(t, modeltest.Oracle(t, "nemotron_h", "ref"), "quant:Q4_0"))
	var kinds []string
	for _, layer := range folder.Document.KLD.Layers {
		kinds = append(kinds, layer.Kind)
		present := []*float64{layer.MixerCos, layer.IsolatedMixerCos, layer.MixerError, layer.IsolatedMixerError}
		absent := []*float64{layer.MoECos, layer.IsolatedMoECos, layer.MoEError, layer.IsolatedMoEError}
		if layer.Kind == "none" {
			present, absent = absent, present
		}
		if slices.Contains(present, nil) || !slices.Equal(absent, make([]*float64, len(absent))) {
			t.Errorf("layer %d, of kind %s, has %v and lacks %v", layer.Layer, layer.Kind, present, absent)
		}
	}
	evalstest.Contains(t, strings.Join(kinds, " "), "SSM", "GQA", "none")
}

func TestExpertsAreMatchedByRouterRow(t *testing.T) {
	ref := modeltest.Oracle(t, "mixtral", "ref.gguf")
	rounded := modeltest.GGUF(t, "mixtral")
	foreign := modeltest.GGUF(t, "mixtral")
	const router = "blk.1.ffn_gate_inp.weight"
	for _, name := range []string{"gate_inp", "gate_exps", "up_exps", "down_exps"} {
		rounded.Pick("blk.1.ffn_"+name+".weight", []int{7, 6, 5, 4, 3, 2, 1, 0})
	}
	scaleTensor(rounded, router)
	values := foreign.Values(router)
	slices.Reverse(values[:64])
	foreign.SetValues(router, values)
	folders, err := tryLayers(t, evalstest.Brief(t, ref, rounded.Write(), foreign.Write()), []int{1}, false)
	evalstest.Must(t, err)
	if layer := folders[0].Document.KLD.Layers[1]; *layer.ExpertsMatched != 8 || *layer.RoutingOverlap < 80 ||
		*layer.MissingExpertWeight != 0 {
		t.Errorf("renumbered and rounded: %d match, and overlap by %v", *layer.ExpertsMatched, *layer.RoutingOverlap)
	}
	if layer := folders[1].Document.KLD.Layers[1]; *layer.ExpertsMatched != 7 || layer.RoutingOverlap != nil ||
		layer.MissingExpertWeight != nil {
		t.Errorf("with a foreign row: %+v", layer.LayerDetail)
	}
	evalstest.Warned(t, folders[1], "layer 1", "router rows")
}

func TestLayersDoNotDependOnThreadsWavesOrCompany(t *testing.T) {
	settings := evalstest.Settings(t, modeltest.Oracle(t, "qwen3_next", "ref"), "quant:Q4_0")
	settings.Precision, settings.Context, settings.Limit = task.Fast, 40, 6
	want := studied(t, settings)
	plain := evalstest.KLD(t, settings)
	if !slices.Equal(plain.Tokens, want.Tokens) {
		t.Error("the tokens differ from kld's")
	}
	settings.Threads, settings.Coders = 3, []string{"quant:Q4_0", "quant:Q2_0"}
	evalstest.Identical(t, "beside another coder", studied(t, settings), want)

	settings.Memory = 1
	_, err := tryLayers(t, settings, nil, true)
	var mebibytes int64
	_, advice, _ := strings.Cut(fmt.Sprint(err), "--memory ")
	if _, err := fmt.Sscanf(advice, "%dM", &mebibytes); err != nil {
		t.Fatal(err)
	}
	settings.Memory = mebibytes << 20
	settings.Limit, settings.Data = 0, evalstest.Rows(t, slices.Repeat(evalstest.Texts(t), 3)...)
	waves := false
	settings.Progress = func(_ float64, stage string) { waves = waves || strings.Contains(stage, "wave") }
	tight := studied(t, settings)
	settings.Memory = 4 << 30
	if !waves {
		t.Error("the least memory took one wave")
	}
	evalstest.Identical(t, "in waves", tight, studied(t, settings))
}

func TestLayersThatCannotBeStudied(t *testing.T) {
	ref := modeltest.Oracle(t, "llama", "ref")
	shallow, damaged := modeltest.Folder(t, "llama"), modeltest.GGUF(t, "mixtral")
	shallow.DeleteUnder("model.layers.3.")
	shallow.Config["num_hidden_layers"] = 3.0
	values := damaged.Values("blk.2.ffn_up_exps.weight")
	values[5] = float32(math.NaN())
	damaged.SetValues("blk.2.ffn_up_exps.weight", values)
	for _, c := range []struct {
		ref, coder string
		layers     []int
		want       string
	}{
		{ref, "quant:Q8_0", []int{1, 4}, "no layer 4: the ref's are 0 to 3"},
		{ref, shallow.Write(), nil, "it has 3 of width 64"},
		{ref, "http://127.0.0.1:1/v1", nil, "a server does not show its layers"},
		{modeltest.Oracle(t, "mixtral", "ref"), damaged.Write(), nil, "blk.2.ffn_up_exps.weight"},
	} {
		_, err := tryLayers(t, evalstest.Brief(t, c.ref, c.coder), c.layers, false)
		evalstest.Contains(t, fmt.Sprint(err), c.want)
	}
}
