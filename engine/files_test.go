package engine_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results"
)

func TestMain(m *testing.M) {
	// A name that is taken for a Hub id must not lead to the network.
	if err := os.Setenv("HF_HUB_OFFLINE", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func inspect(t *testing.T, path string) engine.Description {
	t.Helper()
	description, err := engine.Inspect(t.Context(), path, engine.Intent{Threads: 2, Window: 512})
	evalstest.Must(t, err)
	return description
}

// refusal returns the error that inspecting a model gives.
func refusal(t *testing.T, path string) error {
	_, err := engine.Inspect(t.Context(), path, engine.Intent{Threads: 1, Window: 64})
	return err
}

func briefAll(t *testing.T, ref string, coders ...string) []results.Folder {
	t.Helper()
	return evalstest.All(t, evalstest.Brief(t, ref, coders...))
}

func briefKLD(t *testing.T, ref, coder string) results.Folder {
	t.Helper()
	return evalstest.KLD(t, evalstest.Brief(t, ref, coder))
}

// allZero checks that every coder is the ref in another form.
func allZero(t *testing.T, ref string, coders ...string) {
	t.Helper()
	for _, folder := range briefAll(t, ref, coders...) {
		evalstest.Zero(t, folder)
	}
}

func skips(t *testing.T, path, rule string) {
	t.Helper()
	if skipped := inspect(t, path).Skipped; len(skipped) != 1 || skipped[0].Name != rule {
		t.Errorf("skipped %+v, want the rule %q", skipped, rule)
	}
}

func TestDamagedCheckpoints(t *testing.T) {
	const pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 741368\n"
	folder := func() *modeltest.Model { return modeltest.Folder(t, "mixtral") }
	gguf := func() *modeltest.Model { return modeltest.GGUF(t, "mixtral") }
	edited := func(model *modeltest.Model, edit func(*modeltest.Model)) string {
		edit(model)
		return model.Write()
	}
	without := func(model *modeltest.Model, prefix string) string {
		model.DeleteUnder(prefix)
		return model.Write()
	}
	with := func(model *modeltest.Model, name string) string {
		model.Add(name, []int{64}, slices.Repeat([]float32{1}, 64))
		return model.Write()
	}
	// These three change a file within a model, or the model itself if file is "".
	replaced := func(path, file, content string) string {
		evalstest.Must(t, os.WriteFile(filepath.Join(path, file), []byte(content), 0o644))
		return path
	}
	cut := func(path, file string) string {
		content := evalstest.Read(t, filepath.Join(path, file))
		return replaced(path, file, string(content[:len(content)-40]))
	}
	removed := func(path, file string) string {
		evalstest.Must(t, os.Remove(filepath.Join(path, file)))
		return path
	}
	split := func(damage func(second string)) string {
		shards := gguf().WriteSplitGGUF(3, true)
		damage(shards[1])
		return shards[0]
	}
	headless := removed(gguf().WriteSplitGGUF(3, true)[0], "")
	const secondShard = "model-00002-of-00003"

	for name, c := range map[string]struct{ path, phrases string }{
		"cut-off safetensors": {cut(folder().Write(), "model.safetensors"), "model.safetensors|cut off"},
		"cut-off GGUF":        {cut(gguf().Write(), ""), "model.gguf|cut off"},
		"cut-off config":      {cut(folder().Write(), "config.json"), "config.json"},
		"cut-off tokenizer":   {cut(folder().Write(), "tokenizer.json"), "tokenizer.json"},
		"safetensors pointer": {replaced(folder().Write(), "model.safetensors", pointer), "model.safetensors|LFS"},
		"GGUF pointer":        {replaced(gguf().Write(), "", pointer), "model.gguf|LFS"},
		"config pointer":      {replaced(folder().Write(), "config.json", pointer), "config.json|LFS"},
		"tokenizer pointer":   {replaced(folder().Write(), "tokenizer.json", pointer), "tokenizer.json|LFS"},
		"null config":         {replaced(folder().Write(), "config.json", "null"), "config.json"},
		"no config":           {removed(folder().Write(), "config.json"), "no config.json"},
		"no tokenizer":        {removed(folder().Write(), "tokenizer.json"), "tokenizer.json"},
		"missing shard":       {removed(folder().WriteFolder(3), secondShard+".safetensors"), secondShard + "|missing"},
		"missing GGUF shard":  {split(func(path string) { removed(path, "") }), secondShard},
		"cut-off GGUF shard":  {split(func(path string) { cut(path, "") }), secondShard + "|cut off"},
		"foreign GGUF shard": {split(func(path string) {
			evalstest.Must(t, os.Rename(modeltest.GGUF(t, "olmoe").WriteSplitGGUF(3, true)[1], path))
		}), secondShard},
		"missing first shard": {filepath.Dir(headless), "model-00001-of-00003"},
		"missing norm":        {without(folder(), "model.norm."), "model.norm.weight is missing"},
		"missing head":        {without(folder(), "lm_head."), "lm_head.weight is missing"},
		"missing embedding":   {without(folder(), "model.embed_tokens."), "embed_tokens.weight is missing"},
		"missing expert": {without(folder(), "model.layers.2.block_sparse_moe.experts.5."),
			"layers.2.block_sparse_moe.experts.5.w1.weight is missing"},
		"missing router": {without(folder(), "model.layers.1.block_sparse_moe.gate."),
			"layers.1.block_sparse_moe.gate.weight is missing"},
		"missing last layer": {without(gguf(), "blk.3."), "blk.3.|missing"},
		"missing stack":      {without(gguf(), "blk.1.ffn_up_exps."), "blk.1.ffn_up_exps.weight is missing"},
		"missing bias": {without(modeltest.GGUF(t, "qwen2"), "blk.1.attn_k.bias"),
			"blk.1.attn_k.bias is missing"},
		"leftover scale": {with(folder(), "model.layers.0.self_attn.q_proj.weight_scale_inv"),
			"weight_scale_inv is left over"},
		"leftover bias":       {with(folder(), "model.layers.0.self_attn.q_proj.bias"), "q_proj.bias is left over"},
		"leftover GGUF scale": {with(gguf(), "blk.0.attn_q.scale"), "blk.0.attn_q.scale is left over"},
		"leftover layer":      {with(gguf(), "blk.4.attn_norm.weight"), "blk.4.attn_norm.weight is left over"},
		"leftover expert": {with(folder(), "model.layers.0.block_sparse_moe.experts.8.w1.weight"),
			"experts.8.w1.weight is left over"},
		"leftover shared block": {with(gguf(), "blk.0.ffn_up_shexp.weight"), "ffn_up_shexp.weight is left over"},
		"misshapen": {edited(gguf(), func(m *modeltest.Model) {
			m.Tensor("blk.0.attn_k.weight").Shape = []int{64, 32}
		}), "blk.0.attn_k.weight|[64 32]|[32 64]"},
		"integer weights": {edited(folder(), func(m *modeltest.Model) {
			m.Tensor("lm_head.weight").Type = "I16"
		}), "lm_head.weight|I16"},
		"unknown type": {edited(gguf(), func(m *modeltest.Model) {
			m.Tensor("output.weight").Type = "142"
		}), "output.weight|142"},
		"unknown model_type": {edited(folder(), func(m *modeltest.Model) {
			m.Config["model_type"] = "wombat"
		}), `"wombat" is not supported|nearest`},
		"unknown architecture": {edited(gguf(), func(m *modeltest.Model) {
			m.Metadata["general.architecture"] = "wombat"
		}), `"wombat" is not supported|nearest`},
		"mmproj": {edited(gguf(), func(m *modeltest.Model) {
			m.Metadata["general.architecture"] = "clip"
		}), "vision projector"},
		"weights alone": {filepath.Join(folder().Write(), "model.safetensors"), "name its folder"},
		"empty folder":  {t.TempDir(), "no .safetensors"},
		"no such file":  {filepath.Join(t.TempDir(), "typo.gguf"), "no such file"},
	} {
		t.Run(name, func(t *testing.T) {
			sound, phrases := modeltest.Oracle(t, "mixtral", "ref"), strings.Split(c.phrases, "|")
			phrases = append(phrases, filepath.Dir(c.path))
			evalstest.Refused(t, evalstest.Brief(t, sound, c.path), phrases...)
			evalstest.Refused(t, evalstest.Brief(t, c.path, sound), phrases...)
		})
	}
}

func TestEveryWayToNameAModel(t *testing.T) {
	shards := modeltest.GGUF(t, "qwen3_moe").WriteSplitGGUF(3, true)
	allZero(t, modeltest.Oracle(t, "qwen3_moe", "ref.gguf"), append(shards, filepath.Dir(shards[0]))...)

	sharded := modeltest.Folder(t, "qwen3_moe").WriteFolder(5)
	allZero(t, modeltest.Oracle(t, "qwen3_moe", "ref"),
		sharded, sharded+"/", filepath.Join(sharded, "config.json"),
		filepath.Join(sharded, "model.safetensors.index.json"))

	several := filepath.Dir(shards[0])
	evalstest.Must(t, os.Rename(modeltest.GGUF(t, "llama").Write(), filepath.Join(several, "other.gguf")))
	evalstest.Refused(t, evalstest.Brief(t, several, "quant:Q4_0"), "several GGUF models", "other.gguf",
		"model-00001-of-00003.gguf")
}

func TestWrappers(t *testing.T) {
	var coders []string
	for prefix, head := range map[string]string{
		"model.": "", "model.language_model.": "", "language_model.model.": "language_model.",
		"model.language_model.language_model.language_model.": "",
	} {
		for _, nested := range []bool{false, true} {
			model := modeltest.Folder(t, "qwen3_moe")
			for _, tensor := range model.Tensors {
				if rest, ok := strings.CutPrefix(tensor.Name, "model."); ok {
					tensor.Name = prefix + rest
				} else {
					tensor.Name = head + tensor.Name
				}
			}
			model.Add("model.visual.blocks.0.norm.weight", []int{8}, nil)
			model.Add(prefix+"visual.merger.norm.weight", []int{8}, nil)
			if nested {
				model.Config = map[string]any{
					"model_type": "wrapper", "text_config": model.Config, "vision_config": map[string]any{"depth": 1},
				}
			}
			coders = append(coders, model.Write())
			skips(t, coders[len(coders)-1], "vision")
		}
	}
	allZero(t, modeltest.Oracle(t, "qwen3_moe", "ref"), coders...)
}

func TestOtherPartsAtAnyDepth(t *testing.T) {
	for name, rule := range map[string]string{
		"model.language_model.visual.blocks.0.attn.qkv.weight": "vision",
		"language_model.model.vision_tower.encoder.weight":     "vision",
		"model.language_model.multi_modal_projector.0.weight":  "vision",
		"model.language_model.audio_tower.layers.0.weight":     "audio",
		"model.embed_audio.embedding_projection.weight":        "audio",
		"model.language_model.mtp.fc.weight":                   "draft head",
	} {
		model := modeltest.Folder(t, "qwen3")
		model.Add(name, []int{8}, nil)
		skips(t, model.Write(), rule)
	}
	// What lies inside a layer, or only resembles a tower, may be part of the text model.
	names := []string{"model.layers.0.visual.weight", "model.visual_gate.weight", "model.other.mtp.weight"}
	for _, name := range names {
		model := modeltest.Folder(t, "qwen3")
		model.Add(name, []int{8}, nil)
		evalstest.Refused(t, evalstest.Brief(t, model.Write(), "quant:Q8_0"), name, "left over")
	}
}

// addLayer copies a model's last layer under another prefix.
func addLayer(model *modeltest.Model, last, prefix string) {
	for _, tensor := range slices.Clone(model.Tensors) {
		if rest, ok := strings.CutPrefix(tensor.Name, last); ok {
			model.Add(prefix+rest, tensor.Shape, model.Values(tensor.Name))
		}
	}
}

// draftMarkers has, for each prefix that a draft layer may have, a tensor that only such a layer has.
var draftMarkers = map[string]string{
	"model.layers.4.": "model.layers.4.eh_proj.weight",
	"mtp.layers.0.":   "mtp.fc.weight",
}

func TestDraftLayers(t *testing.T) {
	declared := map[string]any{"qwen3moe.block_count": uint32(5), "qwen3moe.nextn_predict_layers": uint32(1)}
	for _, metadata := range []map[string]any{nil, declared, {"qwen3moe.nextn_predict_layers": uint32(1)}} {
		for _, present := range []bool{false, true} {
			t.Run(fmt.Sprint(metadata, present), func(t *testing.T) {
				model := modeltest.GGUF(t, "qwen3_moe")
				maps.Copy(model.Metadata, metadata)
				if present {
					addLayer(model, "blk.3.", "blk.4.")
					model.Add("blk.4.nextn.eh_proj.weight", []int{64, 128}, nil)
					skips(t, model.Write(), "draft head")
				}
				folder := briefKLD(t, modeltest.Oracle(t, "qwen3_moe", "ref.gguf"), model.Write())
				evalstest.Zero(t, folder)
				if len(folder.Document.KLD.Layers) != 4 {
					t.Errorf("got %d layers", len(folder.Document.KLD.Layers))
				}
			})
		}
	}

	// A declared draft layer that looks like any other could be either, so the choice must be told.
	unmarked := modeltest.GGUF(t, "qwen3_moe")
	maps.Copy(unmarked.Metadata, declared)
	addLayer(unmarked, "blk.3.", "blk.4.")
	evalstest.Contains(t, fmt.Sprint(inspect(t, unmarked.Write()).Warnings), "nextn_predict_layers", "layer 4")

	for prefix, marker := range draftMarkers {
		model := modeltest.Folder(t, "qwen3_moe")
		model.Config["num_nextn_predict_layers"] = 1
		addLayer(model, "model.layers.3.", prefix)
		model.Add(marker, []int{64, 128}, nil)
		skips(t, model.Write(), "draft head")
		allZero(t, modeltest.Oracle(t, "qwen3_moe", "ref"), model.Write())
	}
}

func TestCoderWithFewerLayers(t *testing.T) {
	model := modeltest.Folder(t, "mixtral")
	model.DeleteUnder("model.layers.3.")
	model.Config["num_hidden_layers"] = 3
	whole, short := modeltest.Oracle(t, "mixtral", "ref"), model.Write()
	folders := evalstest.All(t, evalstest.Settings(t, whole, short, whole))
	evalstest.Warned(t, folders[0], "3 layers", "not measured")
	evalstest.Zero(t, folders[1])
	block := folders[0].Document.KLD
	if len(block.Layers) != 0 || block.Tiers != nil || block.MeanKLD < 0.01 {
		t.Errorf("got %d layers, tiers %v and a KLD of %v", len(block.Layers), block.Tiers, block.MeanKLD)
	}
	// Each model's perplexity is its own, whichever side it is on and whatever is beside it.
	reverse := evalstest.All(t, evalstest.Settings(t, short, whole, short))[0].Document.KLD
	alone := evalstest.KLD(t, evalstest.Settings(t, short, short)).Document.KLD
	if block.Overall.Coder != alone.Overall.Ref || reverse.Overall.Ref != alone.Overall.Ref ||
		reverse.Overall.Coder != block.Overall.Ref {
		t.Errorf("perplexities %+v, reversed %+v, alone %v", block.Overall, reverse.Overall, alone.Overall.Ref)
	}
}
