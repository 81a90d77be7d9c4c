package architecture

import (
	"slices"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/checkpoint"
	"github.com/moeval/moeval/engine/device"
)

func (b *builder) gated(l layer, gate, up, down checkpoint.Name, width int, biased bool) *blocks.Dense {
	return &blocks.Dense{Activation: b.activation, Gated: device.Gated{
		Gate: l.Linear(gate, width, b.hidden, biased),
		Up:   l.Linear(up, width, b.hidden, biased),
		Down: l.Linear(down, b.hidden, width, biased),
	}}
}

// dense is a gated network of the width in intermediate_size.
func (b *builder) dense(l layer, biased bool) *blocks.Dense {
	return b.gated(l, checkpoint.Gate, checkpoint.Up, checkpoint.Down, b.Size("intermediate_size"), biased)
}

func (b *builder) shared(l layer, width int) *blocks.Dense {
	return b.gated(l, checkpoint.SharedGate, checkpoint.SharedUp, checkpoint.SharedDown, width, false)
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
	b.Only("scoring_func", "sigmoid")
	b.Only("topk_method", "noaux_tc")
	mixture := b.routed(l, checkpoint.ExpertShape{Width: width, Hidden: size})
	router, count := &mixture.Router, mixture.Router.Weights.Rows
	router.Sigmoid, router.SelectionBias = true, l.Vector(checkpoint.SelectionBias, count)
	router.Renormalise = b.Flag(true, "norm_topk_prob", "moe_renormalize")
	router.Scale = float32(b.Positive(1, "routed_scaling_factor"))
	if groups, kept := b.Integer(1, "n_group", "num_expert_group"), b.Integer(1, "topk_group"); groups > max(kept, 1) {
		router.Groups, router.KeptGroups = groups, kept
		if !router.Fits(count) {
			b.Failf("layer %d's %d experts cannot form %d equal groups, %d of which supply %d experts: "+
				"prune every group alike", l.index, count, groups, kept, router.TopK)
		}
	}
	if shared := b.Integer(usuallyShared, "n_shared_experts", "num_shared_experts"); shared > 0 {
		mixture.Shared = b.shared(l, shared*width)
	}
	return mixture
}

// sparse reports whether a layer has experts, in the families whose first layers are dense.
func (b *builder) sparse(l layer) bool {
	b.Ignore("intermediate_size")
	first, period := b.Integer(0, "first_k_dense_replace"), b.SizeOr(1, "moe_layer_freq")
	if types := b.perLayer("mlp_layer_types", "dense", "sparse"); types != nil {
		return types[l.index] == "sparse"
	}
	return l.index >= first && l.index%period == 0
}

// denseOrBiased is the feed-forward block of DeepSeek V3 and its followers.
func (b *builder) denseOrBiased(l layer) blocks.Block {
	if !b.sparse(l) {
		return b.dense(l, false)
	}
	return b.biasedMixture(l, b.Size("moe_intermediate_size"), b.hidden, 1)
}
