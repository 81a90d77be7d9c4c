package engine_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
)

// The converter that made the oracles' GGUF files does not know these families. Their files are assembled here, in the
// layouts that later converters are written to give.

// emptyGGUF returns a file of an architecture with the later oracles' tokenizer, some keys and no tensors.
func emptyGGUF(t *testing.T, architecture string, keys map[string]any) *modeltest.Model {
	model := modeltest.GGUF(t, "granite")
	for key := range model.Metadata {
		if strings.HasPrefix(key, "granite.") {
			delete(model.Metadata, key)
		}
	}
	model.Tensors, model.Metadata["general.architecture"] = nil, architecture
	setKeys(model, keys)
	return model
}

// stackExperts joins a layer's experts, which are named like blk.1.ffn_0.gate.weight.
func stackExperts(model *modeltest.Model, layer, count int) {
	for _, kind := range []string{"gate", "up", "down"} {
		var parts []string
		for expert := range count {
			parts = append(parts, fmt.Sprintf("blk.%d.ffn_%d.%s.weight", layer, expert, kind))
		}
		stack := join(model, fmt.Sprintf("blk.%d.ffn_%s_exps.weight", layer, kind), parts...)
		stack.Shape = []int{count, stack.Shape[0] / count, stack.Shape[1]}
	}
}

// glmNames are llama.cpp's names for GLM-5.3-Flash's tensors. The first match counts, and ~ stands for nothing.
var glmNames = strings.NewReplacer(strings.Fields(`
	model.language_model.layers. blk.  model.language_model.embed_tokens token_embd
	model.language_model.norm output_norm  lm_head output  input_layernorm attn_norm  post_attention_layernorm ffn_norm
	_base _base.weight  _fn _fn.weight  hc_attn_scale hc_attn_scale.weight  hc_ffn_scale hc_ffn_scale.weight
	self_attn.A_log ssm_a  self_attn.dt_bias ssm_dt.bias  self_attn.b_proj ssm_beta  self_attn.o_norm ssm_norm
	self_attn.f_ ssm_f_  self_attn.g_ ssm_g_  self_attn.q_conv1d ssm_conv1d_q  self_attn.k_conv1d ssm_conv1d_k
	self_attn.v_conv1d ssm_conv1d_v  self_attn.o_proj attn_output  _proj_with_mqa _mqa  _layernorm _norm
	self_attn.indexer.index_kpool_compress_ape indexer_compressor_ape.weight
	self_attn.indexer.index_kpool_compress_gate indexer_compressor_gate.weight
	self_attn.indexer. indexer.  weights_proj proj  wk. attn_k.  wq_b attn_q_b  self_attn. attn_
	mlp.gate.e_score_correction_bias exp_probs_b.bias  mlp.gate. ffn_gate_inp.
	mlp.shared_experts.gate_proj ffn_gate_shexp  mlp.shared_experts.up_proj ffn_up_shexp
	mlp.shared_experts.down_proj ffn_down_shexp  mlp.experts. ffn_  mlp. ffn_  _proj ~`)...)

func convertGLM5Next(t *testing.T, folder *modeltest.Model) *modeltest.Model {
	const heads, size = 2, 32 // a head's key, its value and the latent are all of that size
	limits := slices.Repeat([]float32{1.5}, 4)
	model := emptyGGUF(t, "glm5-next", map[string]any{
		"block_count": uint32(4), "context_length": uint32(4096), "embedding_length": uint32(64),
		"feed_forward_length": uint32(64), "vocab_size": uint32(512), "rope.dimension_count": uint32(0),

		"attention.head_count": uint32(heads), "attention.head_count_kv": []int32{0, 1, 1, 0},
		"attention.layer_norm_rms_epsilon": float32(1e-5), "attention.layer_norm_epsilon": float32(1e-6),
		"attention.q_lora_rank": uint32(32), "attention.kv_lora_rank": uint32(size),
		"attention.key_length": uint32(size), "attention.key_length_mla": uint32(size),
		"attention.value_length": uint32(size), "attention.value_length_mla": uint32(size),

		"ssm.conv_kernel": uint32(4), "kda.head_dim": uint32(32), "kda.gate_lower_bound": float32(-5),

		"attention.indexer.head_count": uint32(16), "attention.indexer.key_length": uint32(32),
		"attention.indexer.top_k": uint32(24), "attention.indexer.types": []bool{true, true, false, true},
		"attention.indexer.kpool": uint32(4), "attention.indexer.kpool_select_tail": true,
		"attention.indexer.index_share_mtp": true,

		"hyper_connection.count": uint32(4), "hyper_connection.sinkhorn_iterations": uint32(20),
		"hyper_connection.epsilon": float32(1e-6),

		"expert_count": uint32(8), "expert_used_count": uint32(3), "expert_shared_count": uint32(1),
		"expert_group_count": uint32(1), "expert_group_used_count": uint32(1), "expert_gating_func": uint32(2),
		"expert_feed_forward_length": uint32(32), "expert_weights_scale": float32(2.5), "expert_weights_norm": true,
		"leading_dense_block_count": uint32(1), "swiglu_clamp_exp": limits, "swiglu_clamp_shexp": limits,
	})
	for _, tensor := range folder.Tensors {
		name := strings.ReplaceAll(glmNames.Replace(tensor.Name), "~", "")
		shape, values := tensor.Shape, folder.Values(tensor.Name)
		switch {
		case strings.Contains(name, "visual"):
			continue
		case strings.HasSuffix(name, "ssm_a"):
			for index, value := range values {
				values[index] = -float32(math.Exp(float64(value)))
			}
		case strings.Contains(name, "conv1d"):
			shape = slices.Concat([]int{1}, shape)
		case strings.Contains(name, "attn_kv_b"):
			var keys, others []float32
			for head := range slices.Chunk(values, 2*size*size) {
				for index := range size * size { // transposed
					keys = append(keys, head[index%size*size+index/size])
				}
				others = append(others, head[size*size:]...)
			}
			model.Add(strings.Replace(name, "kv_b", "k_b", 1), []int{heads, size, size}, keys)
			name, shape, values = strings.Replace(name, "kv_b", "v_b", 1), []int{heads, size, size}, others
		}
		model.Add(name, shape, values)
	}
	for layer := 1; layer < 4; layer++ {
		stackExperts(model, layer, 8)
	}
	return model
}

// sameModel checks that a GGUF file scores as a folder does, with no setting changed and nothing to warn of.
func sameModel(t *testing.T, folder, file string) {
	t.Helper()
	result := evalstest.KLD(t, evalstest.Settings(t, folder, file))
	evalstest.Close(t, result, 1e-9)
	if differing := result.Document.DifferingSettings; differing != nil {
		t.Errorf("these settings differ: %+v", differing)
	}
	if warnings := inspect(t, file).Warnings; len(warnings) > 0 {
		t.Errorf("got the warnings %q", warnings)
	}
}

func TestGLM5NextAsGGUF(t *testing.T) {
	const pair = "glm5_next_text_usual"
	sameModel(t, modeltest.Oracle(t, pair, "ref"), convertGLM5Next(t, modeltest.Folder(t, pair)).Write())
}

func TestDenseQwen4AsGGUF(t *testing.T) {
	sameModel(t, modeltest.Oracle(t, "qwen4_text", "ref"), convertQwen(t, "qwen4_text", false).Write())
}

// K3.1 is K3 with an indexer, so both of K3's containers are given the same one.
func TestKimiK31AsGGUF(t *testing.T) {
	folder, file := modeltest.Folder(t, "kimi_k3"), modeltest.GGUF(t, "kimi_k3")
	random := rand.New(rand.NewPCG(1, 1))
	for _, layer := range []int{3, 6} {
		for _, part := range []struct {
			folder, gguf string
			shape        []int
		}{
			{"k_norm.weight", "k_norm.weight", []int{16}},
			{"k_norm.bias", "k_norm.bias", []int{16}},
			{"weights_proj.weight", "proj.weight", []int{8, 128}},
			{"wk.weight", "attn_k.weight", []int{16, 128}},
			{"wq_b.weight", "attn_q_b.weight", []int{8 * 16, 48}},
		} {
			own := fmt.Sprintf("language_model.model.layers.%d.self_attn.indexer.%s", layer, part.folder)
			folder.Add(own, part.shape, nil)
			values := folder.Values(own)
			for index := range values {
				values[index] = float32(random.NormFloat64())
			}
			folder.SetValues(own, values)
			file.Add(fmt.Sprintf("blk.%d.indexer.%s", layer, part.gguf), part.shape, values)
		}
	}
	text, _ := folder.Config["text_config"].(map[string]any)
	text["dsa_config"] = map[string]any{"index_num_heads": 8, "index_head_dim": 16, "index_topk": 16}
	folder.Config["model_type"] = "kimi_k31"
	renameArchitecture(file, "kimi-k31")
	setKeys(file, map[string]any{
		"attention.indexer.head_count": uint32(8), "attention.indexer.key_length": uint32(16),
		"attention.indexer.top_k": uint32(16),
	})
	indexed := file.Write()
	sameModel(t, folder.Write(), indexed)
	if kld := briefKLD(t, modeltest.Oracle(t, "kimi_k3", "ref.gguf"), indexed).Document.KLD.MeanKLD; kld < 1e-4 {
		t.Errorf("the indexer changes nothing: KLD %v", kld)
	}
}
