package engine_test

import (
	"encoding/binary"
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

// qwenNames are llama.cpp's names for the tensors of Qwen3.5 and Qwen4-Exp. The first match counts.
var qwenNames = strings.NewReplacer(strings.Fields(`
	model.layers. blk.  model.embed_tokens token_embd  model.norm output_norm  lm_head output
	input_layernorm attn_norm  post_attention_layernorm post_attention_norm
	model.hyper_connection_mixer. output_hc_  attn_hyper_connection. hc_attn_  mlp_hyper_connection. hc_ffn_
	hc_norm norm  input_mix_weight_ ~  block_inject_weight inject
	linear_attn.A_log ssm_a  linear_attn.dt_bias ssm_dt.bias
	linear_attn.in_proj_qkv attn_qkv  linear_attn.in_proj_z attn_gate
	linear_attn.in_proj_a ssm_alpha  linear_attn.in_proj_b ssm_beta  linear_attn.out_proj ssm_out  linear_attn. ssm_
	self_attn.indexer. indexer.  _layernorm _norm  self_attn.o_proj attn_output  self_attn. attn_
	mlp.gate. ffn_gate_inp.  mlp.shared_expert_gate ffn_gate_inp_shexp  mlp.shared_expert.gate_proj ffn_gate_shexp
	mlp.shared_expert.up_proj ffn_up_shexp  mlp.shared_expert.down_proj ffn_down_shexp
	mlp.experts. ffn_  mlp. ffn_  ple.ple_embedding. ple.  ple. ple_  _proj ~`)...)

// tile reorders four value heads, each a run of size values, from two groups by key head to taking turns.
func tile(values []float32, size int) {
	for start := 0; start < len(values); start += 4 * size {
		second, third := values[start+size:][:size], values[start+2*size:][:size]
		for index := range second {
			second[index], third[index] = third[index], second[index]
		}
	}
}

// join replaces tensors by one with all their rows.
func join(model *modeltest.Model, name string, parts ...string) *modeltest.Tensor {
	shape, values := []int{0, model.Tensor(parts[0]).Shape[1]}, []float32(nil)
	for _, part := range parts {
		shape[0], values = shape[0]+model.Tensor(part).Shape[0], append(values, model.Values(part)...)
	}
	model.Delete(parts...)
	return model.Add(name, shape, values)
}

// mergeSharedInputs joins the matrices that read the same input, as llama.cpp's later converters do.
func mergeSharedInputs(model *modeltest.Model) {
	for layer := range 4 {
		name := func(stem string) string { return fmt.Sprintf("blk.%d.%s.weight", layer, stem) }
		for merged, parts := range map[string][2]string{
			"attn_qkv_gate": {"attn_qkv", "attn_gate"}, "ssm_beta_alpha": {"ssm_beta", "ssm_alpha"},
			"hc_attn_down_inject": {"hc_attn_down", "hc_attn_inject"},
			"hc_ffn_down_inject":  {"hc_ffn_down", "hc_ffn_inject"},
		} {
			if model.Has(name(parts[0])) {
				join(model, name(merged), name(parts[0]), name(parts[1]))
			}
		}
	}
}

// convertQwen does to a tiny Qwen3.5 MoE or Qwen4 what llama.cpp's converter is written to do. Their
// layers are of the same kinds and sizes.
func convertQwen(t *testing.T, architecture string, merged bool) *modeltest.Model {
	folder := modeltest.Folder(t, architecture)
	model := modeltest.GGUF(t, "qwen3_5_moe_text")
	constants := map[string][]uint64{}
	model.Tensors = nil
	for _, tensor := range folder.Tensors {
		name := strings.ReplaceAll(qwenNames.Replace(tensor.Name), "~", "")
		kind := regexp.MustCompile(`^blk\.\d+\.|\.weight$`).ReplaceAllString(name, "")
		if tensor.Type == "I64" {
			for word := range slices.Chunk(tensor.Data, 8) {
				constants[kind] = append(constants[kind], binary.LittleEndian.Uint64(word))
			}
			continue
		}
		values, shape := folder.Values(tensor.Name), tensor.Shape
		for index, value := range values {
			if kind == "ssm_a" {
				values[index] = -float32(math.Exp(float64(value)))
			} else if strings.Contains(kind, "norm") && kind != "ssm_norm" {
				values[index]++
			}
		}
		if len(shape) == 3 {
			shape = []int{shape[0], shape[2]}
		}
		switch row := len(values) / shape[0]; kind {
		case "attn_qkv", "ssm_conv1d":
			tile(values[128*row:], 32*row)
		case "attn_gate", "ssm_alpha", "ssm_beta", "ssm_a", "ssm_dt.bias":
			tile(values, len(values)/4)
		case "ssm_out":
			tile(values, 32)
		case "indexer.index_qk":
			model.Add("blk.3.indexer.q_proj.weight", []int{256, row}, values[:256*row])
			name, shape, values = "blk.3.indexer.k_proj.weight", []int{32, row}, values[256*row:]
		}
		model.Add(name, shape, values)
	}
	dense := architecture == "qwen4_text"
	for layer := 0; layer < 4 && !dense; layer++ {
		stackExperts(model, layer, 8)
	}
	if merged {
		mergeSharedInputs(model)
	}
	if !strings.HasPrefix(architecture, "qwen4") {
		return model
	}

	renameArchitecture(model, "qwen4exp")
	setKeys(model, map[string]any{
		"hyper_connection.count":       uint32(4),
		"attention.compress_ratios":    []int32{0, 0, 0, 4},
		"attention.indexer.head_count": uint32(8),
		"attention.indexer.key_length": uint32(32),
		"attention.indexer.top_k":      uint32(32),
	})
	if dense { // which is a later oracle, with another tokenizer
		maps.Copy(model.Metadata, emptyGGUF(t, "qwen4exp", nil).Metadata)
		setKeys(model, map[string]any{
			"hyper_connection.low_rank": uint32(32), "feed_forward_length": uint32(64), "expert_count": nil,
			"expert_used_count": nil, "expert_feed_forward_length": nil, "expert_shared_feed_forward_length": nil,
		})
		return model
	}
	join(model, "per_layer_token_embd.weight", "blk.1.ple.ngram_embedding.shard_0.weight",
		"blk.1.ple.ngram_embedding.shard_1.weight")
	setKeys(model, map[string]any{
		"hyper_connection.low_rank": uint32(16), "embedding_length_per_layer_input": uint32(16),

		"ple.layers": []int32{1}, "ple.ngram_size": uint32(3), "ple.heads_per_ngram": uint32(2),
		"ple.conv_kernel": uint32(4), "ple.eos_token_id": uint32(2), "ple.image_token_id": uint32(9),
		"ple.layer_multipliers": constants["ple.layer_multipliers"],
		"ple.head_offsets":      constants["ple.ngram_heads_offsets"],
		"ple.head_vocab_sizes":  constants["ple.ngram_heads_vocab_sizes"],
	})
	return model
}

func TestConvertQwenAgreesWithTheConverter(t *testing.T) {
	own, theirs := convertQwen(t, "qwen3_5_moe_text", false), modeltest.GGUF(t, "qwen3_5_moe_text")
	if len(own.Tensors) != len(theirs.Tensors) {
		t.Fatalf("got %d tensors, want %d", len(own.Tensors), len(theirs.Tensors))
	}
	alike := func(a, b float32) bool { return max(a-b, b-a) < 1e-5 }
	for _, name := range theirs.Names() {
		if !slices.EqualFunc(own.Values(name), theirs.Values(name), alike) {
			t.Errorf("tensor %s differs", name)
		}
	}
}

func TestQwen4ExpAsGGUF(t *testing.T) {
	ref := modeltest.Oracle(t, "qwen4_exp_text", "ref")
	drafted := convertQwen(t, "qwen4_exp_text", true)
	addLayer(drafted, "blk.3.", "blk.4.")
	drafted.Add("blk.4.nextn.eh_proj.weight", []int{64, 128}, nil)
	maps.Copy(drafted.Metadata, map[string]any{
		"qwen4exp.block_count": uint32(5), "qwen4exp.nextn_predict_layers": uint32(1),
		"qwen4exp.attention.compress_ratios":  []int32{0, 0, 0, 4, 4},
		"qwen4exp.attention.recurrent_layers": []bool{true, true, true, false, false},
	})
	plain := convertQwen(t, "qwen4_exp_text", false)
	for _, folder := range evalstest.All(t, evalstest.Settings(t, ref, plain.Write(), drafted.Write())) {
		evalstest.Close(t, folder, 1e-9)
	}
	if warnings := inspect(t, drafted.Write()).Warnings; len(warnings) > 0 {
		t.Errorf("got the warnings %q", warnings)
	}

	// llama.cpp gives a layer whose ratio is 0 full attention.
	for _, ratios := range [][]int32{{0, 0, 0, 0, 0}, {0, 0, 0, 0, 4}, {0, 0, 4, 0, 0}, {0, 0, 0, 2, 4}, {4}} {
		drafted.Metadata["qwen4exp.attention.compress_ratios"] = ratios
		evalstest.Refused(t, evalstest.Brief(t, ref, drafted.Write()), "qwen4exp.attention.compress_ratios")
	}
}

func TestMergedQwen35Projections(t *testing.T) {
	for _, architecture := range []string{"qwen3_5_text", "qwen3_5_moe_text"} {
		model := modeltest.GGUF(t, architecture)
		mergeSharedInputs(model)
		allZero(t, modeltest.Oracle(t, architecture, "ref.gguf"), model.Write())
	}
}

func TestForgottenTilingShowsInTheFirstLayer(t *testing.T) {
	model := modeltest.GGUF(t, "qwen3_5_text")
	values := model.Values("blk.0.ssm_out.weight")
	tile(values, 32)
	model.SetValues("blk.0.ssm_out.weight", values)
	first := briefKLD(t, modeltest.Oracle(t, "qwen3_5_text", "ref"), model.Write()).Document.KLD.Layers[0]
	if first.StateCos > 0.95 {
		t.Errorf("layer 0 has a state cosine of %v", first.StateCos)
	}
}

// attn_k_b is stored transposed, so its blocks run across the rows that the engine multiplies.
func TestQuantisedLatentExpansion(t *testing.T) {
	model := modeltest.GGUF(t, "deepseek_v3")
	for layer, format := range []string{"Q8_0", "Q4_0", "Q5_0", "MXFP4"} {
		model.Encode(fmt.Sprintf("blk.%d.attn_k_b.weight", layer), format)
		model.Encode(fmt.Sprintf("blk.%d.attn_v_b.weight", layer), format)
	}
	rounded := model.Write()
	evalstest.Close(t, briefKLD(t, decoded(model), rounded), 1e-10)
	checkDecoding(t, rounded)
}

func TestOlderLatentAttentionFiles(t *testing.T) {
	folder, model := modeltest.Folder(t, "deepseek_v3"), modeltest.GGUF(t, "deepseek_v3")
	for layer := range 4 {
		values := folder.Values(fmt.Sprintf("model.layers.%d.self_attn.kv_b_proj.weight", layer))
		model.Add(fmt.Sprintf("blk.%d.attn_kv_b.weight", layer), []int{256, 32}, values)
	}
	both := model.Write()
	for layer := range 4 {
		model.Delete(fmt.Sprintf("blk.%d.attn_k_b.weight", layer), fmt.Sprintf("blk.%d.attn_v_b.weight", layer))
	}
	setKeys(model, map[string]any{
		"attention.key_length_mla": nil, "attention.value_length_mla": nil, "attention.head_count_kv": uint32(4),
		"rope.scaling.yarn_beta_fast": nil, "rope.scaling.yarn_beta_slow": nil,
	})
	allZero(t, modeltest.Oracle(t, "deepseek_v3", "ref.gguf"), both, model.Write())
}

// GLM-4.7-Flash's files do not name their gating function. Nor do DeepSeek V2's, which have no selection bias.
func TestUnnamedGatingFunction(t *testing.T) {
	model, ref := modeltest.GGUF(t, "deepseek_v3"), modeltest.Oracle(t, "deepseek_v3", "ref.gguf")
	delete(model.Metadata, "deepseek2.expert_gating_func")
	allZero(t, ref, model.Write())
	model.Delete("blk.1.exp_probs_b.bias", "blk.2.exp_probs_b.bias", "blk.3.exp_probs_b.bias")
	evalstest.Refused(t, evalstest.Brief(t, ref, model.Write()), "deepseek2.expert_gating_func", "softmax")
}

func TestAmbiguousGGMLTypes(t *testing.T) {
	const name = "blk.0.attn_q.weight" // 4,096 weights
	ref := modeltest.Oracle(t, "qwen2", "ref.gguf")
	for _, c := range []struct {
		id     string
		bytes  int
		phrase string
	}{{"42", 1088, "PrismML"}, {"43", 4224, "MXFP8"}, {"43", 4096, "F8_E4M3"}} {
		model := modeltest.GGUF(t, "qwen2")
		*model.Tensor(name) = modeltest.Tensor{
			Name: name, Shape: []int{32, 128}, Type: c.id, Data: make([]byte, c.bytes),
		}
		evalstest.Refused(t, evalstest.Brief(t, ref, model.Write()), name, c.phrase)
	}
	model := modeltest.GGUF(t, "qwen2")
	model.Encode(name, "Q2_0")
	standard := model.Write()
	evalstest.Close(t, briefKLD(t, decoded(model), standard), 1e-10)
}
