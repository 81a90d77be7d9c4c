package architecture

import (
	"math"
	"slices"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
)

var (
	layerScalar = checkpoint.Named("layer_scalar", "layer_output_scale")

	layerTable          = checkpoint.Named("embed_tokens_per_layer", "per_layer_token_embd")
	layerProjection     = checkpoint.Named("per_layer_model_projection", "per_layer_model_proj")
	layerProjectionNorm = checkpoint.Named("per_layer_projection_norm", "per_layer_proj_norm")
	layerInputGate      = checkpoint.Named("per_layer_input_gate", "inp_gate")
	layerInputOutput    = checkpoint.Named("per_layer_projection", "proj")
	layerInputNorm      = checkpoint.Named("post_per_layer_input_norm", "post_norm")

	routerScale      = checkpoint.Named("router.scale", "ffn_gate_inp.scale")
	expertScales     = checkpoint.Named("router.per_expert_scale", "ffn_down_exps.scale")
	routedInputNorm  = checkpoint.Named("pre_feedforward_layernorm_2", "pre_ffw_norm_2")
	routedOutputNorm = checkpoint.Named("post_feedforward_layernorm_2", "post_ffw_norm_2")
	sharedOutputNorm = checkpoint.Named("post_feedforward_layernorm_1", "post_ffw_norm_1")
)

// gemma4 has wider heads in its full layers. The small models give each layer an embedding of its own, and their last
// layers reuse keys and values. The MoE has its experts beside the dense network.
func gemma4(b *builder) {
	g := &gemma4Parts{builder: b, types: b.gemma(), sparse: b.Flag(false, "enable_moe_block")}
	if last := len(g.types) - 1; last >= 0 {
		g.types[last] = fullAttention // as transformers insists
	}
	embedding := g.layerEmbeddings()
	g.readAttention()
	b.residuals.layer = func(l layer) (_, _ blocks.Residual) {
		mixer := b.sandwiched(l, checkpoint.MixerNorm, mixerOutputNorm, b.epsilon)
		end := blocks.LayerEnd{Sum: blocks.Sum{Scale: 1}, Embedding: embedding(l)}
		end.OutputNorm = b.norm(l.Scope, feedForwardOutputNorm, b.hidden)
		if !g.sparse { // or else each branch has its own
			end.Norm = b.norm(l.Scope, feedForwardInputNorm, b.hidden)
		}
		if !b.GGUF() || b.InAnyLayer(layerScalar) {
			end.Scalar = l.Vector(layerScalar, 1)
		}
		return mixer, end
	}
	b.layers(func(l layer) (blocks.Mixer, blocks.Block) { return g.mixer(l), g.feedForward(l) })
}

type gemma4Parts struct {
	*builder
	types        []string
	sparse       bool
	attentions   map[string]*attention // by kind
	sharedAt     map[string]int        // by kind: see blocks.Attention
	firstReusing int                   // of the layers that take their keys and values from an earlier one
}

// layerEmbeddings returns a function that gives a layer's own embedding, or nil if the model has none.
func (g *gemma4Parts) layerEmbeddings() func(layer) *blocks.LayerEmbedding {
	g.Ignore("vocab_size_per_layer_input") // the table must have a row for every id
	size := g.Integer(0, "hidden_size_per_layer_input", "embedding_length_per_layer_input")
	if size == 0 {
		return func(layer) *blocks.LayerEmbedding { return nil }
	}
	g.network.CarriesEmbedding, g.network.StateWidth = true, 2*g.hidden
	ids := max(g.top.Rows(layerTable, 1), g.network.Embedding.Rows)
	table := g.top.Matrix(device.Table, layerTable, ids, g.depth*size)
	projections := g.top.Projection(layerProjection, g.depth*size, g.hidden, false)
	norm := g.norm(g.top, layerProjectionNorm, size)
	return func(l layer) *blocks.LayerEmbedding {
		return &blocks.LayerEmbedding{
			Table: table, FirstColumn: l.index * size,
			Projection: projections.Part(size, checkpoint.From(l.index*size)), ProjectionNorm: norm,
			Gate:   l.Linear(layerInputGate, size, g.hidden, false),
			Output: l.Linear(layerInputOutput, g.hidden, size, false),
			Norm:   g.norm(l.Scope, layerInputNorm, g.hidden),
		}
	}
}

func (g *gemma4Parts) readAttention() {
	sliding := g.unrotatedAttention()
	sliding.Scale = 1
	full := sliding.copy()
	sliding.Window = g.Size("sliding_window")
	full.noValues = g.Flag(false, "attention_k_eq_v")
	fullHeads := g.SizeOr(full.KeyValueHeads, "num_global_key_value_heads")
	if !full.noValues && !g.GGUF() {
		fullHeads = full.KeyValueHeads
	}
	full.KeyValueHeads = g.overridden(g.types, fullAttention, keyValueHeads, fullHeads, full.KeyValueHeads)
	full.KeySize = g.overridden(g.types, fullAttention, "head_dim", g.SizeOr(512, "global_head_dim"), full.KeySize)
	full.ValueSize = full.KeySize
	full.rope = g.rotaryOf(fullAttention, g.Positive(1e6, "rope_theta")).rope(full.KeySize)
	sliding.rope = g.rotaryOf(slidingAttention, g.Positive(1e4, slidingTheta)).rope(sliding.KeySize)
	g.attentions = map[string]*attention{fullAttention: full, slidingAttention: sliding}

	g.firstReusing = max(g.depth-g.Integer(0, "num_kv_shared_layers", "attention.shared_kv_layers"), 0)
	g.sharedAt = map[string]int{}
	for _, kind := range g.types[g.firstReusing:] {
		if !slices.Contains(g.types[:g.firstReusing], kind) {
			g.Failf("the last layers are to reuse keys and values, but no earlier one is of the kind %s", kind)
		} else if g.sharedAt[kind] == 0 {
			g.sharedAt[kind] = g.network.StateWidth
			g.network.StateWidth += 2 * g.attentions[kind].KeyValueHeads * g.attentions[kind].KeySize
		}
	}
}

func (g *gemma4Parts) mixer(l layer) *blocks.Attention {
	kind := g.types[l.index]
	a := g.attentions[kind].copy()
	a.noKeys = l.index >= g.firstReusing
	block := a.block(l)
	block.QueryNorm = g.norm(l.Scope, checkpoint.QueryNorm, a.KeySize)
	if a.noKeys || !slices.Contains(g.types[l.index+1:g.firstReusing], kind) {
		block.SharedAt = g.sharedAt[kind]
	}
	if a.noKeys {
		l.Spare(checkpoint.Key, checkpoint.Value, checkpoint.KeyNorm)
	} else {
		block.KeyNorm, block.ValueNorm = g.norm(l.Scope, checkpoint.KeyNorm, a.KeySize), g.weightless(a.KeySize)
	}
	return block
}

func (g *gemma4Parts) feedForward(l layer) blocks.Block {
	g.Require("intermediate_size")
	width := max(g.IntegerAt(l.index, 1, "intermediate_size"), 1)
	if g.Flag(false, "use_double_wide_mlp") && l.index >= g.firstReusing {
		width *= 2
	}
	dense := g.gated(l, denseNetwork, width, false)
	if !g.sparse {
		g.Ignore("num_experts", "num_experts_per_tok", "moe_intermediate_size")
		return dense
	}
	mixture := g.mixture(l, g.Size("moe_intermediate_size", "expert_intermediate_size"), true)
	router := &mixture.Router
	scales := l.ScaledVector(routerScale, g.hidden, float32(1/math.Sqrt(float64(g.hidden))))
	router.Norm = device.Norm{Weights: scales, Epsilon: g.epsilon}
	router.ExpertScales = l.ExpertScales(expertScales, router.Weights.Rows)
	norm := func(name checkpoint.Name) device.Norm { return g.norm(l.Scope, name, g.hidden) }
	mixture.Shared, mixture.Branches = dense, &blocks.Branches{
		RoutedInput: norm(routedInputNorm), RoutedOutput: norm(routedOutputNorm),
		SharedInput: norm(feedForwardInputNorm), SharedOutput: norm(sharedOutputNorm),
	}
	return mixture
}

// gemma4FromGGUF restates the sizes of heads: GGUF's plain keys are the full layers', and config.json's the sliding's.
func gemma4FromGGUF(c *checkpoint.Checkpoint) {
	slides := typesFromPattern(c, 6)
	splitByKind(c, keyValueHeads, "sliding_heads", slides)
	c.Rename(keyValueHeads, "num_global_key_value_heads")
	c.Rename("sliding_heads", keyValueHeads)
	c.Rename("head_dim", "global_head_dim")
	c.Rename("attention.key_length_swa", "head_dim")
	for _, key := range []string{"v_head_dim", "rotary_dim"} {
		c.Only(key, float64(c.Size("global_head_dim")))
	}
	for _, key := range []string{"attention.value_length_swa", "rope.dimension_count_swa"} {
		c.Only(key, float64(c.Size("head_dim")))
	}
	c.Set("enable_moe_block", c.InAnyLayer(checkpoint.Router))
	for layer := range c.Depth() {
		if !slides(layer) {
			c.Set("attention_k_eq_v", c.Layer(layer).Has(checkpoint.Key) && !c.Layer(layer).Has(checkpoint.Value))
			break
		}
	}
}
