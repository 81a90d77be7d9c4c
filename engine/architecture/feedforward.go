package architecture

import (
	"slices"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
)

// network names the matrices of a gated network. The gate's rows and the up's may be joined in one.
type network struct{ gate, up, down, joined checkpoint.Name }

var (
	denseNetwork  = network{checkpoint.Gate, checkpoint.Up, checkpoint.Down, checkpoint.GateUp}
	sharedNetwork = network{checkpoint.SharedGate, checkpoint.SharedUp, checkpoint.SharedDown, checkpoint.SharedGateUp}
)

func (b *builder) gated(l layer, names network, width int, biased bool) *blocks.Dense {
	dense := &blocks.Dense{Activation: b.activation}
	switch {
	case b.activation.Kind == device.SquaredReLU:
		dense.Up = l.Linear(names.up, width, b.hidden, biased)
	case l.Has(names.joined):
		both := l.Projection(names.joined, 2*width, b.hidden, biased)
		dense.Gate = both.SplitInto(names.gate).Part(width, nil)
		dense.Up = both.SplitInto(names.up).Part(width, checkpoint.From(width))
	default:
		dense.Gate = l.Linear(names.gate, width, b.hidden, biased)
		dense.Up = l.Linear(names.up, width, b.hidden, biased)
	}
	dense.Down = l.Linear(names.down, b.hidden, width, biased)
	return dense
}

// dense is a gated network of the width in intermediate_size.
func (b *builder) dense(l layer, biased bool) *blocks.Dense {
	return b.gated(l, denseNetwork, b.Size("intermediate_size"), biased)
}

func (b *builder) shared(l layer, width int) *blocks.Dense {
	return b.gated(l, sharedNetwork, width, false)
}

// bounded returns SwiGLU of a kind that has a bound. A bound of 0 is none.
func bounded(kind device.ActivationKind, bound float64) device.Activation {
	if bound == 0 {
		return device.Activation{Kind: device.SwiGLU}
	}
	return device.Activation{Kind: kind, GateBound: float32(bound), ValueBound: float32(bound)}
}

// bound gives a layer's feed-forward block its bounds: one for routed experts, and one for any other network.
func bound(block blocks.Block, kind device.ActivationKind, routed, other float64) blocks.Block {
	switch own := block.(type) {
	case *blocks.Dense:
		own.Activation = bounded(kind, other)
	case *blocks.Mixture:
		own.Activation = bounded(kind, routed)
		if own.Shared != nil {
			own.Shared.Activation = bounded(kind, other)
		}
	}
	return block
}

// GGUF's keys for those bounds.
const (
	ggufRoutedBounds = "swiglu_clamp_exp"
	ggufOtherBounds  = "swiglu_clamp_shexp"
)

// boundBySwiGLULimit is bound for the families that have one limit throughout, and apply it before the SiLU.
func (b *builder) boundBySwiGLULimit(l layer, block blocks.Block) blocks.Block {
	routed := b.NumberAt(l.index, 0, "swiglu_limit", ggufRoutedBounds)
	return bound(block, device.BoundedSwiGLU, routed, b.NumberAt(l.index, routed, ggufOtherBounds))
}

// declaredExperts lists the counts that the settings give. Pruning tools often update only one key.
func (b *builder) declaredExperts() (counts []int) {
	for _, key := range countKeys {
		if count := b.Integer(0, key); count > 0 {
			counts = append(counts, count)
		}
	}
	return counts
}

// routed is experts of a shape behind a router, whose rows give their number.
func (b *builder) routed(l layer, shape checkpoint.ExpertShape) *blocks.Mixture {
	declared, topK := b.declaredExperts(), b.Size("num_experts_per_tok", "num_experts_per_token", "experts_per_token")
	shape.Count = l.Rows(checkpoint.Router, slices.Max(append(declared, 1)))
	router := l.Stored(device.RouterWeights, checkpoint.Router, shape.Count, b.hidden).Biased(shape.Biased).All()
	if topK > shape.Count {
		b.Failf("layer %d has %d experts, fewer than the %d that %s sends each token to", l.index, shape.Count, topK,
			b.Name("num_experts_per_tok"))
	}
	b.Ignore("expert_counts")
	if len(declared) > 0 && !slices.Contains(declared, shape.Count) && !b.recounted {
		b.Notef("the settings say %d experts, but layer %d has %d; each layer's tensors decide", declared[0], l.index,
			shape.Count)
		b.recounted = true
	}
	return &blocks.Mixture{
		Router:  device.Router{Linear: router, TopK: topK, Scale: 1},
		Experts: l.Experts(shape), Activation: b.activation, Tiers: l.Tiers(shape.Count),
	}
}

// mixture is experts of a width behind a softmax router.
func (b *builder) mixture(l layer, width int, renormalise bool) *blocks.Mixture {
	b.Only("scoring_func", "softmax")
	mixture := b.routed(l, checkpoint.ExpertShape{Width: width, Hidden: b.hidden})
	mixture.Router.Renormalise = renormalise
	return mixture
}

// biasedMixture is DeepSeek V3's: sigmoid scores, a bias that only steers the choice, groups, and shared
// experts. The routed experts work on vectors of the given size.
func (b *builder) biasedMixture(l layer, width, size, usuallyShared int) *blocks.Mixture {
	mixture := b.scored(l, checkpoint.ExpertShape{Width: width, Hidden: size}, device.BySigmoid)
	b.steer(l, mixture)
	b.share(l, mixture, width, usuallyShared)
	return mixture
}

// scored is routed with DeepSeek's settings for a router's scores and groups.
func (b *builder) scored(l layer, shape checkpoint.ExpertShape, scoring device.Scoring) *blocks.Mixture {
	b.Only("scoring_func", scoring.String())
	b.Only("topk_method", "noaux_tc")
	mixture := b.routed(l, shape)
	router, count := &mixture.Router, mixture.Router.Weights.Rows
	router.Scoring = scoring
	router.Renormalise = b.Flag(true, "norm_topk_prob", "moe_renormalize")
	router.Scale = float32(b.Positive(1, "routed_scaling_factor"))
	if groups, kept := b.Integer(1, "n_group", "num_expert_group"), b.Integer(1, "topk_group"); groups > max(kept, 1) {
		router.Groups, router.KeptGroups = groups, kept
		if !router.Fits(count) {
			b.Failf("layer %d's %d experts cannot form %d equal groups, %d of which supply %d experts: "+
				"prune every group alike", l.index, count, groups, kept, router.TopK)
		}
	}
	return mixture
}

// steer gives a router the bias that only steers its choice.
func (b *builder) steer(l layer, mixture *blocks.Mixture) {
	mixture.Router.SelectionBias = l.Vector(checkpoint.SelectionBias, mixture.Router.Weights.Rows)
}

// share adds the shared experts, which are one network. Each is as wide as a routed one, unless a setting gives
// the whole width.
func (b *builder) share(l layer, mixture *blocks.Mixture, width, usualCount int) {
	if count := b.Integer(usualCount, "n_shared_experts", "num_shared_experts"); count > 0 {
		mixture.Shared = b.shared(l, b.SizeOr(count*width, "shared_expert_intermediate_size"))
	}
}

// sparse reports whether a layer has experts, in the families that have dense layers too.
func (b *builder) sparse(l layer) bool {
	const periodKey = "moe_layer_freq"
	b.Ignore("intermediate_size", periodKey)
	first := b.Integer(0, "first_k_dense_replace")
	if types := b.perLayer("mlp_layer_types", "dense", "sparse"); types != nil {
		return types[l.index] == "sparse"
	}
	if b.IsList(periodKey) {
		return b.FlagAt(l.index, periodKey)
	}
	return l.index >= first && l.index%b.SizeOr(1, periodKey) == 0
}

// denseOrBiased is the feed-forward block of DeepSeek V3 and its followers.
func (b *builder) denseOrBiased(l layer) blocks.Block {
	if !b.sparse(l) {
		return b.dense(l, false)
	}
	return b.biasedMixture(l, b.Size("moe_intermediate_size"), b.hidden, 1)
}
