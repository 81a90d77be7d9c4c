package engine_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results/label"
)

// save writes a view, and returns its path.
func save(t *testing.T, models *llm.Group) string {
	t.Helper()
	dir, done := filepath.Join(t.TempDir(), "pruned"), 0.0
	evalstest.Must(t, models.CheckWrite(1, dir))
	path, err := models.Write(t.Context(), 1, dir, func(share float64) { done = share })
	evalstest.Must(t, err)
	if done != 1 {
		t.Errorf("progress ends at %v", done)
	}
	return path
}

// scoresAsItsView saves a coder that needs no calibration, and returns the path.
func scoresAsItsView(t *testing.T, ref, coder string) string {
	t.Helper()
	settings := evalstest.Brief(t, ref, coder, save(t, openGroup(t, ref, coder)))
	settings.Context, settings.Precision = 32, task.Fast
	folders := evalstest.All(t, settings)
	if !slices.Equal(folders[0].Tokens, folders[1].Tokens) || folders[0].Document.KLD.MeanKLD == 0 {
		t.Errorf("the view has a KLD of %v, and its checkpoint of %v",
			folders[0].Document.KLD.MeanKLD, folders[1].Document.KLD.MeanKLD)
	}
	if warnings := fmt.Sprint(inspect(t, settings.Coders[1]).Warnings); strings.Contains(warnings, "the settings say") {
		t.Error(warnings)
	}
	return settings.Coders[1]
}

// keeping opens a view of a model with up to 8 experts that keeps the given ones in every layer.
func keeping(t *testing.T, ref string, experts ...int) *llm.Group {
	models, err := engine.Open(t.Context(), ref, []string{fmt.Sprintf("prune:%d,frequency", len(experts))},
		llm.Options{Naming: llm.Naming{Ref: "Tiny-F32", Marked: label.Marked}})
	evalstest.Must(t, err)
	t.Cleanup(func() { evalstest.Must(t, models.Close()) })
	counts := make([]int64, 8)
	for _, expert := range experts {
		counts[expert] = 1
	}
	usage := []llm.Usage{{Counts: counts, SaliencySums: make([]float64, 8)}}
	evalstest.Must(t, models.Rank(slices.Repeat(usage, len(models.Models[0].Network.Layers))))
	return models
}

// routedOracles lists the oracles' checkpoints that have more than 6 experts, as family/part.
func routedOracles(t *testing.T) (names []string) {
	for _, pair := range evalstest.Pairs(t, modeltest.Oracles(t)) {
		prunable := func(layer engine.LayerDescription) bool { return layer.Experts > 6 }
		if !slices.ContainsFunc(inspect(t, filepath.Join(pair, "ref")).Layers, prunable) {
			continue
		}
		for _, part := range []string{"ref", "ref.gguf", "coder"} {
			// Kimi's coders are in the Strata-Coder format.
			_, err := os.Stat(filepath.Join(pair, part))
			if err == nil && (part != "coder" || strings.Contains(pair, "kimi_k3")) {
				names = append(names, filepath.Base(pair)+"/"+part)
			}
		}
	}
	if len(names) < 42 {
		t.Fatalf("found only %v", names)
	}
	return names
}

func TestWrittenOraclesScoreAsTheirViews(t *testing.T) {
	for _, name := range routedOracles(t) {
		t.Run(name, func(t *testing.T) {
			ref := filepath.Join(modeltest.Oracles(t), name)
			if strings.HasPrefix(name, "deepseek_v4") {
				evalstest.Refused(t, evalstest.Brief(t, ref, "prune:75%"), "layer 0", "routes by token id")
				return
			}
			scoresAsItsView(t, ref, "prune:75%,random")
		})
	}
	scoresAsItsView(t, "demo", "prune:75%,random+prune:4,random")
}

func TestWrittenLayoutsScoreAsTheirViews(t *testing.T) {
	for _, layout := range []string{"stacked", "fused", "transposed", "GGUF joined", "GGUF single"} {
		t.Run(layout, func(t *testing.T) { scoresAsItsView(t, layOut(t, layout, 32), "prune:5,random") })
	}
	t.Run("shards", func(t *testing.T) {
		scoresAsItsView(t, modeltest.LoadGGUF(t, layOut(t, "GGUF single", 32)).WriteSplitGGUF(3, true)[1],
			"prune:5,random")
		scoresAsItsView(t, modeltest.Folder(t, "mixtral").WriteFolder(60), "prune:3,random") // which empties some
	})
	t.Run("NVFP4 with scales", func(t *testing.T) {
		model := modeltest.GGUF(t, "qwen3_moe")
		model.Metadata["general.alignment"] = uint32(256)
		random := packer{Rand: rand.New(rand.NewPCG(1, 2))}
		for layer := range 4 {
			for kind, scales := range map[string][]float32{"gate": {1, 2, 3, 4, 0.5, 0.25, 1.5, 0.75}, "up": {0.5}} {
				stem := fmt.Sprintf("blk.%d.ffn_%s_exps", layer, kind)
				stack := model.Tensor(stem + ".weight")
				stack.Type, stack.Data = "NVFP4", nil
				for range 8 * 32 { // a row is one block: 4 scales, and 64 codes
					stack.Data = slices.Concat(stack.Data, random.draw(4, 0x08, 0x18), random.draw(32, 0, 256))
				}
				model.Add(stem+".scale", []int{len(scales)}, scales)
			}
		}
		scoresAsItsView(t, model.Write(), "prune:5,random")
	})
	t.Run("INT4 stack and router", func(t *testing.T) {
		model := modeltest.LoadFolder(t, layOut(t, "stacked", 32))
		model.Config["quantization_config"] = json.RawMessage(`{"quant_method": "compressed-tensors",
			"config_groups": {"a": {"weights": {"num_bits": 4, "group_size": 32}}}}`)
		p := packer{model, rand.New(rand.NewPCG(1, 2)), "model.layers.1.mlp.gate", 8, 64}
		model.Delete(p.stem+".weight", "model.layers.1.mlp.experts.up_proj")
		p.int4()
		p.stem, p.rows = "model.layers.1.mlp.experts.up_proj", 8*32
		p.int4()
		model.Tensor(p.stem + ".weight_packed").Shape = []int{8, 32, 8}
		model.Tensor(p.stem + ".weight_scale").Shape = []int{8, 32, 2}
		shape := model.Tensor(p.stem + ".weight_shape")
		shape.Shape, shape.Data = []int{3}, []byte{8, 0, 0, 0, 32, 0, 0, 0, 64, 0, 0, 0}
		written := modeltest.LoadFolder(t, scoresAsItsView(t, model.Write(), "prune:5,random"))
		got := written.Tensor(shape.Name).Data
		if binary.LittleEndian.Uint32(got) != 5 || !bytes.Equal(got[4:], shape.Data[4:]) {
			t.Errorf("weight_shape is %v", got)
		}
	})
}

func TestWrittenPackedModelsScoreAsTheirViews(t *testing.T) {
	eachPacked(t, packings(), func(t *testing.T, _ string, packed, _ *modeltest.Model) {
		for _, key := range []string{"num_experts_per_tok", "num_experts_per_token"} {
			if packed.Config[key] != nil {
				packed.Config[key] = 3
			}
		}
		if packed.Config["moe_intermediate_size"] != nil || packed.Config["num_local_experts"] != nil {
			scoresAsItsView(t, packed.Write(), "prune:6,random")
		}
	})
}

func TestWrittenGGUFKeepsAllElse(t *testing.T) {
	model := modeltest.GGUF(t, "qwen3_moe")
	model.EncodeMatrices("Q4_0")
	maps.Copy(model.Metadata, map[string]any{
		"general.size_label": "8x1.5M", "custom.list": []int16{-8, 8}, "general.name": "Tiny", "general.uuid": "1-2",
		"general.tags": []string{"chat"}, "general.description": "A model.",
	})
	got := modeltest.LoadGGUF(t, save(t, keeping(t, model.Write(), 1, 2, 5, 7)))
	delete(model.Metadata, "general.uuid")
	maps.Copy(model.Metadata, map[string]any{
		"general.size_label": "4x1.5M", "qwen3moe.expert_count": uint32(4), "general.name": "Tiny PrunedFreq4of8",
		"general.source.uuid": "1-2", "general.tags": []string{"chat", "pruned"},
		"general.description": "Pruned: it keeps 4 of the 8 experts in each layer of Tiny-F32, chosen by frequency. " +
			"A model.",
		"moeval.pruning": got.Metadata["moeval.pruning"], // which has tests of its own
	})
	for layer := range 4 {
		keepExperts(model, layer, 1, 2, 5, 7)
	}
	if !reflect.DeepEqual(got.Metadata, model.Metadata) || !reflect.DeepEqual(got.Tensors, model.Tensors) {
		t.Error("the file differs from one that was pruned in memory")
	}

	ref := modeltest.Oracle(t, "gpt_oss", "ref.gguf")
	if !bytes.Equal(evalstest.Read(t, save(t, openGroup(t, ref, "prune:8,random"))), evalstest.Read(t, ref)) {
		t.Error("keeping every expert changes the file")
	}
}

// withConfig writes the Qwen3-MoE oracle, whose settings an edit turns into the text of config.json.
func withConfig(t *testing.T, edit func(members string) string) string {
	model := modeltest.Folder(t, "qwen3_moe")
	delete(model.Config, "num_local_experts")
	members, err := json.Marshal(model.Config)
	evalstest.Must(t, err)
	folder, text := model.Write(), edit(string(members[1:len(members)-1]))
	evalstest.Must(t, os.WriteFile(filepath.Join(folder, "config.json"), []byte(text), 0o644))
	return folder
}

func TestWrittenConfigKeepsItsSpelling(t *testing.T) {
	const windows = "{\r\n \"z\": 1E-06, \"num_experts\" : %d,REST, \"num_local_experts\":%s}\r\n"
	const wrapped = `{"num_experts": %d, "vision_config": {"num_experts": 8}, ` +
		`"text_config": {"num_experts": %[1]d, "expert_counts": [%[1]d, %[1]d, %[1]d, %[1]d], REST}}`
	const listed = `{REST, "num_experts": %d, ` +
		`"quantization_config": {"quant_method": "fp8", "ignore": [%s], "per_module": {%s}}}`
	const endless = `{"_limit": [-Infinity, Infinity], "_name": "Infinity", "num_experts": %d, REST}`
	const patterns = `"re:.*experts\\.[0-9]+\\.w<1>", "re:.*layers\\.1\\.mlp\\.experts\\.%d\\..*"`
	expert := func(number int) string { return fmt.Sprintf(`"model.layers.2.mlp.experts.%d.up_proj"`, number) }
	ignored := strings.Join([]string{expert(0), expert(5), fmt.Sprintf(patterns, 7), expert(3), expert(4)}, ", ")
	for _, texts := range [][2]string{
		{"\ufeff" + fmt.Sprintf(windows, 8, "8.0"), fmt.Sprintf(windows, 4, "4")},
		{fmt.Sprintf(wrapped, 8), fmt.Sprintf(wrapped, 4)},
		{fmt.Sprintf(endless, 8), fmt.Sprintf(endless, 4)},
		{"{\n  REST}", "{\n  \"num_experts\": 4,\n  REST}"},
		{
			fmt.Sprintf(listed, 8, ignored, expert(6)+`: {"a": 1}, `+expert(1)+": 2"),
			fmt.Sprintf(listed, 4, expert(2)+", "+fmt.Sprintf(patterns, 3), expert(0)+": 2"),
		},
	} {
		before, after := texts[0], texts[1]
		ref := withConfig(t, func(members string) string {
			after = strings.Replace(after, "REST", members, 1)
			return strings.Replace(before, "REST", members, 1)
		})
		got := string(evalstest.Read(t, filepath.Join(save(t, keeping(t, ref, 1, 2, 5, 7)), "config.json")))
		if got != after {
			t.Errorf("got  %s\nwant %s", got, after)
		}
	}
}

func TestWrittenConfigRenumbersExpertsInEveryBlock(t *testing.T) {
	for architecture, block := range map[string]string{
		"gemma4_text_moe": "model.layers.1.", "lfm2_moe": "model.layers.1.feed_forward.",
	} {
		ref := reconfigurable(t, architecture)(fmt.Sprintf(
			`"quantization_config": {"quant_method": "fp8", "ignore": ["%sexperts.0.w1", "%[1]sexperts.5.w1"]}`, block))
		got := evalstest.Read(t, filepath.Join(save(t, keeping(t, ref, 1, 2, 5, 7)), "config.json"))
		evalstest.Contains(t, string(got), `"ignore":["`+block+`experts.2.w1"]`)
	}
}

func TestWrittenFolderKeepsWhatTheEngineSkips(t *testing.T) {
	for prefix, marker := range draftMarkers {
		model := modeltest.Folder(t, "qwen3_moe")
		addLayer(model, "model.layers.3.", prefix)
		model.Add(marker, []int{64, 128}, nil)
		tower := model.Add("visual.blocks.0.mlp.gate.weight", []int{8, 1}, []float32{1, 2, 3, 4, 5, 6, 7, 8})
		model.Files["LICENSE"], model.Files["pytorch_model.bin"] = []byte("terms"), []byte("weights")
		models := keeping(t, model.Write(), 1, 2, 5, 7)
		got := modeltest.LoadFolder(t, save(t, models))
		evalstest.Contains(t, fmt.Sprint(models.Warnings), "draft head", "first 4", "pytorch_model.bin")
		if !slices.Equal(got.Values(prefix+"mlp.gate.weight"), model.Values(prefix + "mlp.gate.weight")[:4*64]) ||
			!got.Has(prefix+"mlp.experts.3.up_proj.weight") || got.Has(prefix+"mlp.experts.4.up_proj.weight") {
			t.Errorf("%s does not have its first 4 experts", prefix)
		}
		delete(model.Files, "pytorch_model.bin")
		delete(got.Files, "moeval_pruning.json")
		if !reflect.DeepEqual(got.Files, model.Files) || !reflect.DeepEqual(got.Tensor(tower.Name), tower) {
			t.Error("the other files or the vision tower differ")
		}
	}
}

func TestWrittenTiersKeepTheirMeaning(t *testing.T) {
	model := modeltest.Folder(t, "qwen3_moe")
	for layer := range 4 {
		packer{Model: model, stem: fmt.Sprintf("model.layers.%d.mlp.", layer)}.raw("expert_tiers", "U8",
			[]byte{0, 0, 1, 1, 1, 2, 2, 2}, 8)
	}
	for want, kept := range map[string][]int{"\x00\x01\x02": {1, 2, 7}, "\x02\x02\x03": {2, 3, 7}} {
		written := modeltest.LoadFolder(t, save(t, keeping(t, model.Write(), kept...)))
		if got := written.Tensor("model.layers.0.mlp.expert_tiers").Data; string(got) != want {
			t.Errorf("keeping %v gives the tiers %v", kept, got)
		}
	}
}
