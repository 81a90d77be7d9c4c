package architecture

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
)

// builder holds what every family shares. A family's function changes what it must, and calls layers.
type builder struct {
	*checkpoint.Checkpoint
	top     *checkpoint.Scope
	network *blocks.Network

	hidden, depth   int
	epsilon         float64
	residualScale   float32
	centredNorms    bool // their weights are stored less 1
	residuals       residuals
	activation      device.Activation // of feed-forward networks
	activationNames []any             // what hidden_act may then be
	paddedDivisors  int               // the length of GGUF's rotary divisors, if that is more than are used
	drafts          int               // layers that predict further tokens, for which lists may have entries
	recounted       bool              // a note says that the tensors hold another number of experts than the settings
}

// layer is one layer while it is assembled.
type layer struct {
	*checkpoint.Scope
	index int
}

func newBuilder(c *checkpoint.Checkpoint) *builder {
	b := &builder{
		Checkpoint: c, top: c.Top(), hidden: c.Size("hidden_size"), depth: c.Depth(),
		epsilon: c.Positive(1e-6, "rms_norm_eps"), residualScale: 1,
		drafts:     c.Integer(0, "num_nextn_predict_layers"),
		activation: device.Activation{Kind: device.SwiGLU}, activationNames: []any{"silu", "swish"},
	}
	b.residuals = residuals{
		layer: func(l layer) (_, _ blocks.Residual) {
			return b.sum(l.Scope, checkpoint.MixerNorm), b.sum(l.Scope, checkpoint.FeedForwardNorm)
		},
		final: func() blocks.Residual { return b.sum(b.top, checkpoint.FinalNorm) },
	}
	c.Only("is_causal", true)

	vocabulary := c.SizeOr(b.top.Rows(checkpoint.Embedding, 1), "vocab_size")
	b.network = &blocks.Network{
		Hidden: b.hidden, StateWidth: b.hidden, ComparedWidth: b.hidden, EmbeddingScale: 1, LogitScale: 1,
		Embedding: b.top.Matrix(device.Table, checkpoint.Embedding, vocabulary, b.hidden),
	}
	// A head of its own wins over a setting that says it is tied, as in transformers.
	b.network.Head = b.network.Embedding
	if tied := c.Flag(false, "tie_word_embeddings"); !tied || b.top.Has(checkpoint.Head) {
		b.network.Head = b.top.Matrix(device.Table, checkpoint.Head, vocabulary, b.hidden)
	}
	return b
}

func (b *builder) norm(scope *checkpoint.Scope, name checkpoint.Name, size int) device.Norm {
	if b.centredNorms {
		return device.Norm{Weights: scope.CentredVector(name, size), Epsilon: b.epsilon}
	}
	return device.Norm{Weights: scope.Vector(name, size), Epsilon: b.epsilon}
}

// sum is the usual residual connection.
func (b *builder) sum(scope *checkpoint.Scope, norm checkpoint.Name) blocks.Sum {
	return blocks.Sum{Norm: b.norm(scope, norm, b.hidden), Scale: b.residualScale}
}

// residuals is a family's way to connect its blocks.
type residuals struct {
	layer func(layer) (mixer, feedForward blocks.Residual)
	final func() blocks.Residual
}

// layers assembles the stack.
func (b *builder) layers(assemble func(layer) (mixer blocks.Mixer, feedForward blocks.Block)) {
	b.Only("hidden_act", b.activationNames...)
	for index := 0; index < b.depth && !b.Failed(); index++ {
		l, built := layer{b.Layer(index), index}, blocks.Layer{}
		built.MixerResidual, built.FeedForwardResidual = b.residuals.layer(l)
		built.Mixer, built.FeedForward = assemble(l)
		built.Weights = l.Weights
		b.network.Layers = append(b.network.Layers, built)
	}
	b.network.Final = b.residuals.final()
	b.network.Weights = b.top.Weights
}

// olderKinds are what publishers call some kinds of layer, with transformers' names for them.
var olderKinds = map[string]string{
	"mamba": linearAttention, "attention": fullAttention, "deepseek_sparse_attention": indexedAttention,
	"qwen_sparse_attention": indexedAttention, "minimax_m3_sparse": indexedAttention,
}

// Kinds of layer.
const (
	fullAttention    = "full_attention"
	slidingAttention = "sliding_attention"
	linearAttention  = "linear_attention"
	indexedAttention = "indexed_attention"
)

// perLayer reads a list with one of some kinds for each layer. It returns nil if there is none.
func (b *builder) perLayer(key string, kinds ...string) []string {
	list := b.Texts(key)
	if list == nil {
		return nil
	}
	if len(list) != b.depth && len(list) != b.depth+b.drafts {
		b.Failf("setting %s has %d entries for %d layers", key, len(list), b.depth)
		return nil
	}
	for index, kind := range list[:b.depth] {
		list[index] = cmp.Or(olderKinds[kind], kind)
		if !slices.Contains(kinds, list[index]) {
			b.Refuse(key)
		}
	}
	return list[:b.depth]
}

// layerTypes is perLayer for the key layer_types, with a rule for settings that lack it: a layer for which that holds
// is of the first kind, and any other of the second.
func (b *builder) layerTypes(rule func(index int) bool, kinds ...string) []string {
	types := b.perLayer("layer_types", kinds...)
	for index := len(types); index < b.depth; index++ {
		if rule(index) {
			types = append(types, kinds[0])
		} else {
			types = append(types, kinds[1])
		}
	}
	return types
}

// lastOfEvery is the rule that holds for the last layer of each run of so many.
func lastOfEvery(period int) func(index int) bool {
	return func(index int) bool { return (index+1)%period == 0 }
}

// weightless is a norm without weights, of each run of size values.
func (b *builder) weightless(size int) device.Norm {
	return device.Norm{Size: size, Epsilon: b.epsilon}
}

// overridden returns a size that the layers of one kind have. per_layer_config may give it for each of them, and where
// that is there and does not, it is the model's own. Without per_layer_config it is the fallback.
func (b *builder) overridden(types []string, kind, key string, fallback, own int) int {
	const overridesKey = "per_layer_config"
	if !b.Has(overridesKey) {
		return fallback
	}
	overrides, byLayer := b.Object(overridesKey), map[int]int{}
	for _, number := range overrides.Keys() {
		if index, err := strconv.Atoi(number); err == nil && index >= 0 && index < len(types) && types[index] == kind {
			byLayer[index] = overrides.Object(number).SizeOr(own, key)
		}
	}
	size := 0
	for index := range types {
		if types[index] == kind {
			if size != 0 && size != cmp.Or(byLayer[index], own) {
				b.Refuse(overridesKey)
			}
			size = cmp.Or(byLayer[index], own)
		}
	}
	return cmp.Or(size, own)
}
