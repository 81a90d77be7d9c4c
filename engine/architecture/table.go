// Package architecture assembles networks from shared blocks: one short file for each family.
package architecture

import (
	"maps"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
)

// settings are values for keys that a checkpoint leaves out.
type settings = map[string]any

// family is one row of the table.
type family struct {
	build func(*builder)
	// defaults are those of transformers; ggufDefaults are what llama.cpp assumes without a key.
	defaults, ggufDefaults settings
	gguf                   string // general.architecture, if it leads to this row
	conversion             checkpoint.Conversion
	// countKey is where transformers reads the number of experts, if not at num_experts.
	countKey string
	// fromGGUF, if set, restates the settings that GGUF does not merely name differently.
	fromGGUF func(*checkpoint.Checkpoint)
}

const (
	localExperts  = "num_local_experts"
	routedExperts = "n_routed_experts"
)

// countKeys are the settings that may give the number of experts.
var countKeys = []string{"num_experts", localExperts, routedExperts}

var (
	pairsRotated    = checkpoint.Conversion{PairsRotated: true}
	tilesValueHeads = checkpoint.Conversion{TilesValueHeads: true}
)

// families is keyed by config.json's model_type.
var families = map[string]family{
	"llama":   {build: llama, gguf: "llama", conversion: pairsRotated},
	"mistral": {build: mistral, defaults: settings{"sliding_window": 4096.0}},
	"mixtral": {build: mixtral, countKey: localExperts, defaults: settings{"rms_norm_eps": 1e-5, "rope_theta": 1e6}},
	"smollm3": {
		build: smolLM3, gguf: "smollm3", conversion: pairsRotated, fromGGUF: smolLM3FromGGUF,
		defaults: settings{"rope_theta": 2e6, "tie_word_embeddings": true},
	},

	"qwen2": {build: qwen2, gguf: "qwen2"},
	"qwen3": {build: qwen3, gguf: "qwen3", defaults: settings{"head_dim": 128.0}},
	"qwen3_moe": {
		build: qwen3MoE, gguf: "qwen3moe", fromGGUF: expertWidthFromTensors,
		ggufDefaults: settings{"norm_topk_prob": true},
	},

	"olmoe": {build: olMoE, gguf: "olmoe", defaults: settings{"rms_norm_eps": 1e-5}},
	"granitemoe": {
		build: graniteMoE, countKey: localExperts, gguf: "granitemoe", conversion: pairsRotated,
		defaults: settings{"attention_multiplier": 1.0},
	},

	"qwen3_next":   {build: qwen3Next, gguf: "qwen3next", fromGGUF: qwenHybridFromGGUF},
	"qwen3_5_text": {build: qwen35, gguf: "qwen35", conversion: tilesValueHeads, fromGGUF: qwenHybridFromGGUF},
	"qwen3_5_moe_text": {
		build: qwen35MoE, gguf: "qwen35moe", conversion: tilesValueHeads, fromGGUF: qwenHybridFromGGUF,
	},
	"qwen4_exp_text": {build: qwen4Exp, gguf: "qwen4exp", conversion: tilesValueHeads, fromGGUF: qwen4ExpFromGGUF},

	"deepseek_v3": {
		build: deepSeekV3, countKey: routedExperts, gguf: "deepseek2", fromGGUF: deepSeekFromGGUF,
		defaults: settings{
			"q_lora_rank": 1536.0, "first_k_dense_replace": 3.0, "n_group": 8.0, "topk_group": 4.0,
			"routed_scaling_factor": 2.5,
		},
		ggufDefaults: settings{"norm_topk_prob": false},
	},
	"glm4_moe_lite": {
		build: deepSeekV3, countKey: routedExperts,
		defaults: settings{
			"q_lora_rank": 768.0, "first_k_dense_replace": 1.0, "routed_scaling_factor": 1.8, "rms_norm_eps": 1e-5,
		},
	},
	"glm4_moe": {
		build: glm4MoE, countKey: routedExperts, gguf: "glm4moe",
		defaults:     settings{"first_k_dense_replace": 1.0, "rms_norm_eps": 1e-5},
		ggufDefaults: settings{"norm_topk_prob": false},
	},
	"minimax_m2": {
		build: miniMaxM2, countKey: localExperts, gguf: "minimax-m2",
		defaults: settings{"head_dim": 128.0, "rope_theta": 5e6},
	},
	"gpt_oss": {
		build: gptOSS, countKey: localExperts, gguf: "gpt-oss", fromGGUF: gptOSSFromGGUF,
		defaults: settings{"head_dim": 64.0, "rope_theta": 150000.0, "rms_norm_eps": 1e-5, "sliding_window": 128.0},
	},

	// Kimi K3 and K3.1 wrap a kimi_linear, and differ from it by their settings alone.
	"kimi_linear": {build: kimi, gguf: "kimi-linear", fromGGUF: kimiFromGGUF, defaults: settings{"rms_norm_eps": 1e-5}},
	"kimi_k3":     {build: kimi, gguf: "kimi-k3", fromGGUF: kimiFromGGUF, defaults: settings{"rms_norm_eps": 1e-5}},
}

// aliases are other model types for the same families.
var aliases = map[string]string{
	"qwen3_5": "qwen3_5_text", "qwen3_5_moe": "qwen3_5_moe_text", "qwen4_exp": "qwen4_exp_text",
	"kimi_k2": "deepseek_v3", "kimi_k31": "kimi_k3",
}

// Model is an assembled network and what its checkpoint says about it.
type Model struct {
	Network *blocks.Network
	Context int // the longest sequence that it was made for; 0 if it does not say
	Skipped []checkpoint.Skipped
	// CountKeys may give the number of experts in config.json. The first is the one that transformers reads.
	CountKeys []string
}

// Build assembles a checkpoint's network, and checks that nothing of the checkpoint is left over.
func Build(c *checkpoint.Checkpoint) (Model, error) {
	var model Model
	if chosen, ok := choose(c); ok {
		b := newBuilder(c)
		if !c.Failed() {
			chosen.build(b)
		}
		model = Model{Network: b.network, Context: c.Integer(0, "max_position_embeddings")}
		model.CountKeys = slices.Clone(countKeys)
		usual := max(slices.Index(countKeys, chosen.countKey), 0)
		model.CountKeys[0], model.CountKeys[usual] = countKeys[usual], countKeys[0]
	}
	var err error
	model.Skipped, err = c.Finish()
	return model, err
}

func choose(c *checkpoint.Checkpoint) (family, bool) {
	known := families
	if c.GGUF() {
		known = map[string]family{}
		for _, row := range slices.AppendSeq(slices.Clone(ollamaFamilies), maps.Values(families)) {
			if row.gguf != "" {
				row.defaults = row.ggufDefaults
				known[row.gguf] = row
			}
		}
	}
	row, ok := known[c.Architecture]
	if !ok && !c.GGUF() {
		row, ok = known[aliases[c.Architecture]]
	}
	if !ok {
		c.Failf("the architecture %q is not supported\nsupported: %s", c.Architecture,
			strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		return row, false
	}
	c.SetDefaults(row.defaults)
	if c.GGUF() {
		c.Conversion = row.conversion
		if row.fromGGUF != nil {
			row.fromGGUF(c)
		}
	}
	return row, true
}
