//go:build gpu

package gpu

import (
	"math"

	"github.com/moeval/moeval/engine/device"
)

// mostRoutedExperts is the limit of route.comp.
const mostRoutedExperts = 1024

func (w *workspace) Route(
	routing device.Routing, logits device.Tensor, router *device.Router, batch *device.Batch, prior *device.CachePrior,
) {
	if prior != nil || logits.Width > mostRoutedExperts {
		defer w.fallBack("Route", &routing, &logits)()
		w.host.Route(routing, logits, router, batch, prior)
		return
	}
	defer w.Release(w.Mark())
	bias, scales := w.small(router.SelectionBias), w.small(router.ExpertScales)
	experts, topK := logits.Width, routing.Weights.Width
	chosen := w.Tensor(logits.Rows, topK)
	if w.Idle() {
		return
	}
	if router.Table != nil && !routing.Pinned {
		for token := range logits.Rows {
			copy(routing.Of(token), router.Table[int(batch.Tokens[token])*topK:])
		}
	}
	given := routing.Pinned || router.Table != nil
	if given {
		send(w, chosen, Routing, routing.Experts[:extent(chosen)])
	}
	workPerRow := experts * (4*experts + workPerValue)
	for first, count := range w.rowRuns(logits.Rows, workPerRow) {
		w.run(dispatch{
			shader: "route", groups: linear(count), work: float64(count * workPerRow),
			tensors: []binding{
				writes(routing.Weights.Slice(first, count)), writes(chosen.Slice(first, count)),
				reads(logits.Slice(first, count)), reads(bias), reads(scales),
			},
			push: []any{
				count, experts, topK, router.Groups, router.KeptGroups,
				int(router.Scoring), router.Renormalise, bias.Rows > 0, scales.Rows > 0, given, router.Scale,
			},
		})
	}
	if !given {
		receive(w, routing.Experts, Routing, chosen)
		w.wait()
	}
}

// routed returns a router's choices, in new scratch.
func (t *trial) routed(logits device.Tensor, router *device.Router, batch *device.Batch) device.Routing {
	routing := device.Routing{
		Experts: t.Indices(logits.Rows * router.TopK), Weights: t.Tensor(logits.Rows, router.TopK),
	}
	t.Route(routing, logits, router, batch, nil)
	return routing
}

var _ = register(check{name: "Route", tolerance: 1e-5, run: func(t *trial) {
	const tokens, experts = 5, 70
	batch, vector := batchOfSegments(device.Segment{Length: tokens}), t.matrix("F32", 1, experts)
	for _, router := range []device.Router{
		{TopK: 3, Scale: 1},
		{TopK: 8, Scale: 1, Renormalise: true, ExpertScales: vector},
		{TopK: 5, Scale: 2.5, Scoring: device.BySigmoid, SelectionBias: vector, Groups: 7, KeptGroups: 3},
		{TopK: 2, Scale: 1.5, Scoring: device.BySqrtSoftplus, Renormalise: true, SelectionBias: vector},
	} {
		logits := t.random(tokens, experts)
		t.Zero(logits.Slice(2, 1)) // ties
		routing := t.routed(logits, &router, batch)
		note(t, routing.Experts...)
		t.keep(routing.Weights)

		logits, routing.Pinned = t.random(tokens, experts), true
		t.set(logits, 0, 69, math.Inf(-1))
		t.set(logits, 3, 1, math.NaN())
		t.Route(routing, logits, &router, batch, nil)
		t.keep(routing.Weights)
	}
}})
