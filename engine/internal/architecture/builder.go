package architecture

import (
	"slices"

	"github.com/moeval/moeval/engine/internal/checkpoint"
	"github.com/moeval/moeval/internal/engine/blocks"
	"github.com/moeval/moeval/internal/engine/compute"
	"github.com/moeval/moeval/internal/kernels/vector"
)

// builder holds what every family shares. A family's function changes what it must, and calls layers.
type builder struct {
	*checkpoint.Checkpoint
	top     *checkpoint.Scope
	network *blocks.Network

	hidden, depth int
	epsilon       float64
	residualScale float32
	recounted     bool // a note says that the tensors hold another number of experts than the settings
}

// layer is one layer while it is assembled.
type layer struct {
	*checkpoint.Scope
	index int
}

func newBuilder(c *checkpoint.Checkpoint) *builder {
	if c.Has("quantization_config") {
		c.Failf("safetensors quantised by %q are not supported: use a GGUF file, or weights in BF16, F16 or F32",
			c.Object("quantization_config").Text("", "quant_method"))
	}
	b := &builder{
		Checkpoint: c, top: c.Top(), hidden: c.Size("hidden_size"), depth: c.Depth(),
		epsilon: c.Positive(1e-6, "rms_norm_eps"), residualScale: 1,
	}
	c.Only("hidden_act", "silu", "swish")
	c.Only("is_causal", true)

	vocabulary := c.SizeOr(b.top.Rows(checkpoint.Embedding), "vocab_size")
	b.network = &blocks.Network{
		Hidden: b.hidden, StateWidth: b.hidden, ComparedWidth: b.hidden, EmbeddingScale: 1, LogitScale: 1,
		Embedding: b.top.Matrix(compute.Table, checkpoint.Embedding, vocabulary, b.hidden),
	}
	// A head of its own wins over a setting that says it is tied, as in transformers.
	b.network.Head = b.network.Embedding
	if tied := c.Flag(false, "tie_word_embeddings"); !tied || b.top.Has(checkpoint.Head) {
		b.network.Head = b.top.Matrix(compute.Table, checkpoint.Head, vocabulary, b.hidden)
	}
	return b
}

func (b *builder) norm(scope *checkpoint.Scope, name checkpoint.Name, size int) blocks.Norm {
	return blocks.Norm{Weights: scope.Vector(name, size), Epsilon: b.epsilon}
}

// layers assembles the usual stack: each block reads the normalised state, and is added to it.
func (b *builder) layers(assemble func(layer) (mixer blocks.Mixer, feedForward blocks.Block)) {
	for index := 0; index < b.depth && !b.Failed(); index++ {
		l := layer{b.Layer(index), index}
		built := blocks.Layer{
			MixerResidual:       blocks.Sum{Norm: b.norm(l.Scope, checkpoint.MixerNorm, b.hidden), Scale: b.residualScale},
			FeedForwardResidual: blocks.Sum{Norm: b.norm(l.Scope, checkpoint.FeedForwardNorm, b.hidden), Scale: b.residualScale},
		}
		built.Mixer, built.FeedForward = assemble(l)
		built.Weights = l.Weights
		b.network.Layers = append(b.network.Layers, built)
	}
	b.network.Final = blocks.Sum{Norm: b.norm(b.top, checkpoint.FinalNorm, b.hidden)}
	b.network.Weights = b.top.Weights
}

// dense is a SwiGLU network of the width in intermediate_size.
func (b *builder) dense(l layer, biased bool) *blocks.Dense {
	width := b.Size("intermediate_size")
	return &blocks.Dense{Activation: vector.GateSiLU, Gated: compute.Gated{
		Gate: l.Linear(checkpoint.Gate, width, b.hidden, biased),
		Up:   l.Linear(checkpoint.Up, width, b.hidden, biased),
		Down: l.Linear(checkpoint.Down, b.hidden, width, biased),
	}}
}

var expertCountKeys = []string{"num_experts", "num_local_experts", "n_routed_experts"}

// declaredExperts lists the counts that the settings give. Pruning tools often update only one key.
func (b *builder) declaredExperts() (counts []int) {
	for _, key := range expertCountKeys {
		if count := b.Integer(0, key); count > 0 {
			counts = append(counts, count)
		}
	}
	return counts
}

// mixture is SwiGLU experts of a width behind a softmax router. The router's rows give their number.
func (b *builder) mixture(l layer, width int, renormalise bool) *blocks.Mixture {
	count, topK := l.Rows(checkpoint.Router), b.Size("num_experts_per_tok")
	router := blocks.Router{TopK: topK, Renormalise: renormalise}
	router.Weights = l.Matrix(compute.Router, checkpoint.Router, count, b.hidden)
	if topK > count {
		b.Failf("layer %d has %d experts, fewer than the %d that %s sends each token to", l.index, count, topK, b.Name("num_experts_per_tok"))
	}
	b.Only("scoring_func", "softmax")
	b.Ignore("expert_counts")
	if declared := b.declaredExperts(); len(declared) > 0 && !slices.Contains(declared, count) && !b.recounted {
		b.Notef("the settings say %d experts, but layer %d has %d; each layer's tensors decide", declared[0], l.index, count)
		b.recounted = true
	}
	return &blocks.Mixture{Router: router, Experts: l.Experts(count, width, b.hidden), Activation: vector.GateSiLU}
}
