package engine_test

import (
	"io/fs"
	"maps"
	"math"
	"os"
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

func settingNames(folder results.Folder) (names []string) {
	for _, setting := range folder.Document.DifferingSettings {
		names = append(names, setting.Name)
	}
	return names
}

// With identical weights, the control computes just what the coder does.
func TestSettingsThatDifferAreNamedAndMeasured(t *testing.T) {
	for _, c := range []struct {
		pair, key string
		value     any
		named     string
	}{
		{"deepseek_v3", "n_group", 1, "n_group"},
		{"deepseek_v3", "rope_parameters.beta_fast", 1.5, "rotary frequencies"},
		{"deepseek_v3", "rope_parameters.mscale_all_dim", 0.5, "attention scale"},
		{"deepseek_v3", "routed_scaling_factor", 1, "routed_scaling_factor"},
		{"deepseek_v3", "norm_topk_prob", false, "norm_topk_prob"},
		{"deepseek_v3", "rope_interleave", false, "rope_interleave"},
		{"kimi_k3", "attn_res_block_size", 1, "attn_res_block_size"},
		{"qwen3_moe", "num_experts_per_tok", 2, "num_experts_per_tok"},
		{"qwen3_moe", "rope_parameters.rope_theta", 1e6, "rotary frequencies"},
		{"llama", "rms_norm_eps", 1e-2, "rms_norm_eps"},
		{"gpt_oss", "sliding_window", 4, "sliding_window"},
		{"gpt_oss", "rope_parameters.attention_factor", 2, "rotary magnitude"},
		{"gpt_oss", "swiglu_limit", 0.5, "activation"},
		{"granitemoe", "logits_scaling", 7, "logits_scaling"},
		{"granitemoe", "embedding_multiplier", 1.5, "embedding_multiplier"},
		{"granitemoe", "residual_multiplier", 0.9, "residual_multiplier"},
	} {
		t.Run(c.pair+" "+c.key, func(t *testing.T) {
			coder := modeltest.Folder(t, c.pair)
			if key, nested := strings.CutPrefix(c.key, "rope_parameters."); nested {
				coder.Config["rope_parameters"].(map[string]any)[key] = c.value
			} else if text, wrapped := coder.Config["text_config"].(map[string]any); wrapped {
				text[key] = c.value
			} else {
				coder.Config[key] = c.value
			}
			got := briefKLD(t, modeltest.Oracle(t, c.pair, "ref"), coder.Write())
			evalstest.Contains(t, strings.Join(settingNames(got), ", "), c.named)
			block := got.Document.KLD
			effect := block.SettingsEffect
			if effect == nil || !(block.MeanKLD > 0 && math.Abs(effect.Share-100) < 1e-6) {
				t.Errorf("the mean KLD is %v, and the settings' effect %+v", block.MeanKLD, effect)
			}
		})
	}
}

// Before llama.cpp had sparse attention, such models were converted without their indexers.
func TestALostIndexerIsNamedAndMeasured(t *testing.T) {
	ref, coder := modeltest.Oracle(t, "deepseek_v32", "ref"), modeltest.GGUF(t, "deepseek_v32")
	coder.Tensors = slices.DeleteFunc(coder.Tensors, func(tensor *modeltest.Tensor) bool {
		return strings.Contains(tensor.Name, ".indexer.")
	})
	maps.DeleteFunc(coder.Metadata, func(key string, _ any) bool { return strings.Contains(key, ".indexer.") })
	renameArchitecture(coder, "deepseek2")
	dense := coder.Write()
	got := briefKLD(t, ref, dense)
	evalstest.Contains(t, strings.Join(settingNames(got), ", "), "indexer")
	if effect := got.Document.KLD.SettingsEffect; effect == nil || !(math.Abs(effect.Share-100) < 1e-3) {
		t.Errorf("the settings' effect is %+v", effect)
	}

	// A ref cannot be given an indexer that it lacks.
	got = briefKLD(t, dense, ref)
	evalstest.Contains(t, strings.Join(settingNames(got), ", "), "indexer")
	if effect := got.Document.KLD.SettingsEffect; effect != nil {
		t.Errorf("the settings' effect is %+v", effect)
	}
}

func TestAReusedChoiceIsNamed(t *testing.T) {
	coder := modeltest.Folder(t, "glm_moe_dsa")
	coder.Config["indexer_types"] = []string{"full", "shared", "shared", "shared"}
	got := briefKLD(t, modeltest.Oracle(t, "glm_moe_dsa", "ref"), coder.Write()).Document.DifferingSettings
	if len(got) != 1 || !strings.Contains(got[0].Name, "indexer") || !slices.Equal(got[0].Layers, []int{2}) {
		t.Errorf("got %+v", got)
	}
}

func TestTheSettingsEffectIsThatOfTheRefsWeights(t *testing.T) {
	ref := modeltest.Folder(t, "qwen3_moe")
	quantised := modeltest.LoadFolder(t, modeltest.Oracle(t, "qwen3_moe", "coder"))
	sound := quantised.Write()
	ref.Config["norm_topk_prob"], quantised.Config["norm_topk_prob"] = false, false
	settings := evalstest.Brief(t, modeltest.Oracle(t, "qwen3_moe", "ref"), sound, quantised.Write(), ref.Write())
	folders := evalstest.All(t, settings)
	if names := settingNames(folders[0]); names != nil || folders[0].Document.KLD.SettingsEffect != nil {
		t.Errorf("a sound coder differs in %q", names)
	}
	both, settingsAlone := folders[1].Document.KLD, folders[2].Document.KLD.MeanKLD
	if got := both.SettingsEffect.MeanKLD; math.Abs(got-settingsAlone) > 1e-12 || both.MeanKLD == got {
		t.Errorf("the effect is %v of %v, and the settings alone give %v", got, both.MeanKLD, settingsAlone)
	}

	// A control takes no part in the search for an answer.
	settings.Data, settings.Context = []task.Source{{Path: "sample"}}, 0
	probe, err := evals.AIME2025(t.Context(), settings)
	evalstest.Must(t, err)
	defer func() { evalstest.Must(t, probe.Close()) }()
	folders, err = probe.Run(t.Context(), task.Storage{})
	evalstest.Must(t, err)
	if share := folders[2].Document.AIME.SettingsEffect.Share; math.Abs(share-100) > 1e-6 {
		t.Errorf("in a probe the share is %v", share)
	}
}

func pairsWithGGUF(t *testing.T) (pairs []string) {
	files, err := fs.Glob(os.DirFS(modeltest.Oracles(t)), "*/ref.gguf")
	if err != nil || len(files) < 42 {
		t.Fatalf("found only %v: %v", files, err)
	}
	for _, file := range files {
		pairs = append(pairs, filepath.Join(modeltest.Oracles(t), filepath.Dir(file)))
	}
	return pairs
}

func TestAConversionChangesNoSetting(t *testing.T) {
	for _, pair := range pairsWithGGUF(t) {
		ref := filepath.Join(pair, "ref")
		for _, folder := range briefAll(t, ref, ref+".gguf", filepath.Join(pair, "coder")) {
			if differing := folder.Document.DifferingSettings; differing != nil {
				t.Errorf("%s: %+v", folder.Document.Model, differing)
			}
		}
	}
}
