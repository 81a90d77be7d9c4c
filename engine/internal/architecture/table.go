// Package architecture assembles networks from shared blocks: one short file for each family.
package architecture

import (
	"maps"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/internal/checkpoint"
	"github.com/moeval/moeval/internal/engine/blocks"
)

// settings are values for keys that a checkpoint leaves out.
type settings = map[string]any

// family is one row of the table.
type family struct {
	build func(*builder)
	// defaults are those of transformers; ggufDefaults are what llama.cpp assumes without a key.
	defaults, ggufDefaults settings
	gguf                   string // general.architecture, if it leads to this row
	interleaved            bool   // see checkpoint.Checkpoint
}

// families is keyed by config.json's model_type.
var families = map[string]family{
	"llama":   {build: llama, gguf: "llama", interleaved: true},
	"mistral": {build: mistral, defaults: settings{"sliding_window": 4096.0}},
	"mixtral": {build: mixtral, defaults: settings{"rms_norm_eps": 1e-5, "rope_theta": 1e6}},
	"smollm3": {build: smolLM3, gguf: "smollm3", interleaved: true, defaults: settings{"rope_theta": 2e6, "tie_word_embeddings": true}},

	"qwen2":     {build: qwen2, gguf: "qwen2"},
	"qwen3":     {build: qwen3, gguf: "qwen3", defaults: settings{"head_dim": 128.0}},
	"qwen3_moe": {build: qwen3MoE, gguf: "qwen3moe", ggufDefaults: settings{"norm_topk_prob": true}},

	"olmoe":      {build: olMoE, gguf: "olmoe", defaults: settings{"rms_norm_eps": 1e-5}},
	"granitemoe": {build: graniteMoE, gguf: "granitemoe", interleaved: true, defaults: settings{"attention_multiplier": 1.0}},
}

// Model is an assembled network and what its checkpoint says about it.
type Model struct {
	Network *blocks.Network
	Context int // the longest sequence that it was made for; 0 if it does not say
	Skipped []checkpoint.Skipped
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
	}
	var err error
	model.Skipped, err = c.Finish()
	return model, err
}

func choose(c *checkpoint.Checkpoint) (family, bool) {
	known := families
	if c.GGUF() {
		known = map[string]family{}
		for _, row := range families {
			if row.gguf != "" {
				row.defaults = row.ggufDefaults
				known[row.gguf] = row
			}
		}
	}
	row, ok := known[c.Architecture]
	if !ok {
		c.Failf("the architecture %q is not supported\nsupported: %s", c.Architecture, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		return row, false
	}
	c.SetDefaults(row.defaults)
	c.Interleaved = c.GGUF() && row.interleaved
	return row, true
}
