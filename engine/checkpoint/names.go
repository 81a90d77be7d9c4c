package checkpoint

import (
	"strconv"
	"strings"
)

// Name is what a tensor is called in each container, less its layer's prefix and ".weight".
type Name struct {
	folder, gguf []string
}

// Named makes a Name from the spellings in a folder and in GGUF, each separated by spaces.
// A spelling that starts with a slash takes no prefix.
func Named(folder, gguf string) Name { return Name{strings.Fields(folder), strings.Fields(gguf)} }

// The tensors that most architectures have. One that a single family has is named in its file.
var (
	Embedding    = Named("embed_tokens", "token_embd")
	FinalNorm    = Named("norm", "output_norm")
	Head         = Named("/lm_head /language_model.lm_head lm_head", "output")
	RopeDivisors = Named("", "rope_freqs")

	MixerNorm       = Named("input_layernorm", "attn_norm")
	FeedForwardNorm = Named("post_attention_layernorm", "ffn_norm post_attention_norm")

	Query     = Named("self_attn.q_proj", "attn_q")
	Key       = Named("self_attn.k_proj", "attn_k")
	Value     = Named("self_attn.v_proj", "attn_v")
	Output    = Named("self_attn.o_proj", "attn_output attn_out")
	QueryNorm = Named("self_attn.q_norm", "attn_q_norm")
	KeyNorm   = Named("self_attn.k_norm", "attn_k_norm")

	Gate = Named("mlp.gate_proj", "ffn_gate")
	Up   = Named("mlp.up_proj", "ffn_up")
	Down = Named("mlp.down_proj", "ffn_down")

	// GateUp has the rows of both, in turn.
	GateUp       = Named("mlp.gate_up_proj", "")
	SharedGateUp = Named("mlp.shared_experts.gate_up_proj block_sparse_moe.shared_experts.gate_up_proj", "")

	SharedGate = Named("mlp.shared_expert.gate_proj mlp.shared_experts.gate_proj "+
		"block_sparse_moe.shared_experts.gate_proj", "ffn_gate_shexp")
	SharedUp = Named("mlp.shared_expert.up_proj mlp.shared_experts.up_proj block_sparse_moe.shared_experts.up_proj",
		"ffn_up_shexp")
	SharedDown = Named("mlp.shared_expert.down_proj mlp.shared_experts.down_proj "+
		"block_sparse_moe.shared_experts.down_proj", "ffn_down_shexp")

	Router = Named(
		"mlp.gate block_sparse_moe.gate block_sparse_moe.router.layer block_sparse_moe.router mlp.router",
		"ffn_gate_inp")
	SelectionBias = Named("mlp.gate.e_score_correction_bias block_sparse_moe.gate.e_score_correction_bias "+
		"block_sparse_moe.e_score_correction_bias mlp.e_score_correction_bias", "exp_probs_b.bias exp_probs_b")
)

// Experts are stored stacked, with or without gate and up joined, or one by one. # is an expert's number.
var (
	stackedGateUp = Named(
		"mlp.experts.gate_up_proj block_sparse_moe.experts.gate_up_proj block_sparse_moe.input_linear",
		"ffn_gate_up_exps")
	stackedGate = Named("mlp.experts.gate_proj mlp.switch_mlp.gate_proj", "ffn_gate_exps")
	stackedUp   = Named("mlp.experts.up_proj mlp.switch_mlp.up_proj", "ffn_up_exps")
	stackedDown = Named("mlp.experts.down_proj block_sparse_moe.experts.down_proj block_sparse_moe.output_linear "+
		"mlp.switch_mlp.down_proj", "ffn_down_exps")

	singleGate = Named("mlp.experts.#.gate_proj block_sparse_moe.experts.#.w1 block_sparse_moe.experts.#.gate_proj",
		"ffn_gate.#")
	singleUp = Named("mlp.experts.#.up_proj block_sparse_moe.experts.#.w3 block_sparse_moe.experts.#.up_proj",
		"ffn_up.#")
	singleDown = Named("mlp.experts.#.down_proj block_sparse_moe.experts.#.w2 block_sparse_moe.experts.#.down_proj",
		"ffn_down.#")
)

func (n Name) numbered(index int) Name {
	number := func(spellings []string) (numbered []string) {
		for _, spelling := range spellings {
			numbered = append(numbered, strings.Replace(spelling, "#", strconv.Itoa(index), 1))
		}
		return numbered
	}
	return Name{number(n.folder), number(n.gguf)}
}
