package engine_test

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
)

// The layout of the published Qwen3.5 MoE: a vision wrapper, fused experts, and a draft head of unfused ones.
func TestHybridWithVisionAndDraftHead(t *testing.T) {
	var coders []string
	for _, prefix := range []string{"model.language_model.", "language_model.model."} {
		model := modeltest.Folder(t, "qwen3_5_moe_text")
		addLayer(model, "model.layers.3.", "mtp.layers.0.")
		model.Add("mtp.fc.weight", []int{64, 128}, nil)
		for layer := range 4 {
			experts := fmt.Sprintf("model.layers.%d.mlp.experts.", layer)
			var gatesAndUps, downs []string
			for expert := range 8 {
				name := func(kind string) string { return fmt.Sprintf("%s%d.%s_proj.weight", experts, expert, kind) }
				gatesAndUps, downs = append(gatesAndUps, name("gate"), name("up")), append(downs, name("down"))
			}
			join(model, experts+"gate_up_proj", gatesAndUps...).Shape = []int{8, 64, hidden}
			join(model, experts+"down_proj", downs...).Shape = []int{8, hidden, 32}
		}
		for _, tensor := range model.Tensors {
			if rest, ok := strings.CutPrefix(tensor.Name, "model."); ok {
				tensor.Name = prefix + rest
			}
		}
		model.Add("model.visual.blocks.0.norm1.weight", []int{8}, nil)
		model.Config["mtp_num_hidden_layers"] = 1
		delete(model.Config, "tie_word_embeddings")
		model.Config = map[string]any{
			"model_type": "qwen3_5_moe", "text_config": model.Config, "vision_config": map[string]any{"depth": 1},
			"tie_word_embeddings": false,
		}
		coders = append(coders, model.Write())
		d := inspect(t, coders[len(coders)-1])
		if len(d.Skipped) != 2 || d.Skipped[0].Name != "draft head" || d.Skipped[1].Name != "vision" ||
			len(d.Warnings) > 0 {
			t.Errorf("skipped %+v, with the warnings %q", d.Skipped, d.Warnings)
		}
	}
	allZero(t, modeltest.Oracle(t, "qwen3_5_moe_text", "ref"), coders...)
}

func TestHybridDraftLayersInGGUF(t *testing.T) {
	declared := map[string]any{"qwen35.block_count": uint32(5), "qwen35.nextn_predict_layers": uint32(1)}
	listed := map[string]any{"qwen35.attention.recurrent_layers": []bool{true, true, true, false, false}}
	maps.Copy(listed, declared)
	var coders []string
	for _, metadata := range []map[string]any{nil, declared, listed} {
		model := modeltest.GGUF(t, "qwen3_5_text")
		maps.Copy(model.Metadata, metadata)
		coders = append(coders, model.Write())
		addLayer(model, "blk.3.", "blk.4.")
		model.Add("blk.4.nextn.eh_proj.weight", []int{64, 128}, nil)
		coders = append(coders, model.Write())
	}
	for _, folder := range briefAll(t, modeltest.Oracle(t, "qwen3_5_text", "ref.gguf"), coders...) {
		var kinds []string
		for _, layer := range folder.Document.KLD.Layers {
			kinds = append(kinds, layer.Kind)
		}
		evalstest.Zero(t, folder)
		if fmt.Sprint(kinds) != "[GDN GDN GDN GQA]" {
			t.Errorf("got the layers %v", kinds)
		}
	}
}

func TestPartsThatMustNotBeMissing(t *testing.T) {
	const kimi = "language_model.model.layers.3."
	for _, c := range []struct{ architecture, prefix string }{
		{"qwen3_5_moe_text", "model.layers.2.mlp.shared_expert."},
		{"qwen3_next", "model.layers.2.mlp.shared_expert_gate."},
		{"qwen4_exp_text", "model.layers.0.mlp.shared_expert"}, {"deepseek_v3", "model.layers.2.mlp.shared_experts."},
		{"glm4_moe", "model.layers.2.mlp.shared_experts."}, {"kimi_k3", kimi + "block_sparse_moe.shared_experts."},
		{"deepseek_v3", "model.layers.2.mlp.gate.e_score_correction_bias"},
		{"gpt_oss", "model.layers.1.self_attn.sinks"},
		{"kimi_k3", kimi + "self_attn.g_proj"}, {"kimi_k3", kimi + "block_sparse_moe.routed_expert_norm"},
		{"kimi_k31", kimi + "self_attn.indexer."},
		{"qwen4_exp_text", "model.layers.1.ple.ple_embedding.ngram_embedding.shard_1"},
		{"deepseek_v3", "blk.2.ffn_gate_shexp"}, {"qwen3_5_moe_text", "blk.2.ffn_gate_inp_shexp"},
		{"gpt_oss", "blk.1.attn_output.bias"},
		// GGUF has no settings for these, but a model has them in every layer or in none.
		{"kimi_k3", "blk.3.attn_gate"}, {"kimi_k3", "blk.6.attn_gate"}, {"kimi_k3", "blk.1.ffn_routed_norm"},
		{"kimi_k3", "blk.5.ffn_routed_norm"},
		{"glm4_moe", "blk.2.attn_?_norm"}, {"glm4_moe", "blk.2.attn_?.bias"},
	} {
		t.Run(c.architecture+" "+c.prefix, func(t *testing.T) {
			load := modeltest.Folder
			if strings.HasPrefix(c.prefix, "blk.") {
				load = modeltest.GGUF
			}
			model := load(t, c.architecture)
			for _, letter := range []string{"q", "k", "v"} {
				model.DeleteUnder(strings.Replace(c.prefix, "?", letter, 1))
			}
			evalstest.Refused(t, evalstest.Brief(t, model.Write(), "quant:Q8_0"), "missing")
		})
	}
}

func TestPrunedGroupedRouters(t *testing.T) {
	prune := func(experts ...int) *modeltest.Model {
		model := modeltest.GGUF(t, "deepseek_v3")
		keepExperts(model, 2, experts...)
		model.Pick("blk.2.exp_probs_b.bias", experts)
		return model
	}
	// An expert whose bias is hugely negative is as good as gone.
	masked := modeltest.GGUF(t, "deepseek_v3")
	bias := masked.Values("blk.2.exp_probs_b.bias")
	bias[1], bias[7] = -1e9, -math.MaxFloat32
	masked.SetValues("blk.2.exp_probs_b.bias", bias)
	allZero(t, masked.Write(), prune(0, 2, 3, 4, 5, 6).Write(), prune(6, 4, 5, 3, 0, 2).Write())

	evalstest.Refused(t, evalstest.Brief(t, prune(0, 1, 2, 3, 4, 5, 6).Write(), "quant:Q8_0"), "layer 2's 7 experts",
		"prune every group alike")
	evalstest.Refused(t, evalstest.Brief(t, prune(0, 1, 4, 5).Write(), "quant:Q8_0"), "layer 2's 4 experts", "supply 3")
	keepExperts(masked, 2, 0, 2, 3, 4, 5, 6)
	evalstest.Refused(t, evalstest.Brief(t, masked.Write(), "quant:Q8_0"), "blk.2.exp_probs_b.bias", "[8]", "[6]")
}

// Many of these tensors feed a sigmoid, a tanh or a clamp, which would turn an infinity into a number.
func TestNaNAndInfinityInEveryKindOfTensor(t *testing.T) {
	for architecture, kinds := range map[string]string{
		"qwen3_5_moe_text": `layers\.0\.(linear_attn|mlp\.shared_expert_gate)|layers\.3\.self_attn\.q_proj`,
		"qwen4_exp_text":   `layers\.0\.(attn_hyper|linear_attn\.in_proj_z)|\.ple\.|indexer|mixer`,
		"deepseek_v3":      `layers\.1\.(self_attn\.(q_|kv_)|mlp\.gate\.)`,
		"gpt_oss":          `layers\.0\.(self_attn\.sinks|mlp)`,
		"kimi_linear":      `layers\.0\.self_attn\.(A_log|dt_bias|[fg]_[ab])`,
		"kimi_k31": `layers\.0\.(self_attn\.([Adfbg]|k_conv)|mlp\.(gate|up))|` +
			`layers\.3\.(self_attn\.(g_|indexer)|mlp_res|.*routed_expert)|output_attn`,
	} {
		model, pattern := modeltest.Folder(t, architecture), regexp.MustCompile(kinds)
		path := model.Write()
		for _, tensor := range model.Tensors {
			if !pattern.MatchString(tensor.Name) || tensor.Type == "I64" {
				continue
			}
			// Experts and rows of the table that no token uses are never read, so each gets its own fault.
			parts, phrases := 1, []string{"NaN or infinity", tensor.Name}
			if strings.Contains(tensor.Name, "shard_") {
				parts, phrases[1] = tensor.Shape[0], "layer 1"
			} else if strings.Contains(tensor.Name, ".experts.") {
				parts = tensor.Shape[0]
			}
			original := tensor.Data
			for _, value := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
				values := model.Values(tensor.Name)
				for part := range slices.Chunk(values, len(values)/parts) {
					if value > 0 && !strings.Contains(tensor.Name, "A_log") { // which ends in padding
						part = part[len(part)-1:]
					}
					part[0] = float32(value)
				}
				model.SetValues(tensor.Name, values)
				model.Rewrite(path, tensor.Name)
				t.Run(fmt.Sprint(architecture, " ", tensor.Name, " ", value), func(t *testing.T) {
					settings := evalstest.Brief(t, path, "quant:Q8_0")
					if !strings.Contains(tensor.Name, "indexer") { // which works only past its budget
						settings.Context = 10
					}
					evalstest.Refused(t, settings, phrases...)
				})
				tensor.Data = original
			}
			model.Rewrite(path, tensor.Name)
		}
	}
}
