package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/page"
	"github.com/moeval/moeval/results/wording"
)

const mostCostly = 10

type layer = results.Layer

// rankLayers orders the layers that have a detail, the costliest first: by attributed KLD if all have one, else
// by their isolated cosine.
func rankLayers(layers []layer) (ranked []layer, byKLD bool) {
	ranked = slices.DeleteFunc(slices.Clone(layers), func(l layer) bool { return l.LayerDetail == nil })
	byKLD = !slices.ContainsFunc(ranked, func(l layer) bool { return l.AttributedKLD == nil })
	slices.SortStableFunc(ranked, func(a, b layer) int { return cmp.Compare(cost(b, byKLD), cost(a, byKLD)) })
	return ranked, byKLD
}

func cost(l layer, byKLD bool) float64 {
	if byKLD {
		return *l.AttributedKLD
	}
	return 1 - l.IsolatedStateCos
}

func layerVerdict(ranked []layer, byKLD bool) []part {
	if len(ranked) == 0 {
		return nil
	}
	first, among := ranked[0], "Of the "+wording.Count(len(ranked), "layer")+" examined"
	switch {
	case cost(first, byKLD) <= 0:
		return []part{sentence("%s, none adds an error of its own.", among)}
	case byKLD:
		return []part{sentence("%s, layer %d costs most: with it alone taken from the coder, the KLD is %s nats%s.%s",
			among, first.Layer, wording.Three(*first.AttributedKLD), within(first.AttributedKLDCI, wording.Three),
			overlap(ranked, func(l layer) *metrics.Interval { return l.AttributedKLDCI }))}
	}
	return []part{sentence("%s, layer %d has the largest error of its own: fed the ref's input, its state's cosine is %s%s.%s",
		among, first.Layer, wording.Cosine(first.IsolatedStateCos), within(first.IsolatedStateCosCI, wording.Cosine),
		overlap(ranked, func(l layer) *metrics.Interval { return l.IsolatedStateCosCI }))}
}

// overlap warns where the first place is not clear.
func overlap(ranked []layer, of func(layer) *metrics.Interval) string {
	if len(ranked) < 2 {
		return ""
	}
	if first, second := of(ranked[0]), of(ranked[1]); first == nil || second == nil || max(first[0], second[0]) > min(first[1], second[1]) {
		return ""
	}
	return fmt.Sprintf(" That interval overlaps layer %d's, so the order may be chance.", ranked[1].Layer)
}

var layerNumber = counts("layer", func(l layer) int { return l.Layer })

// costliest lists the first of the ranked layers.
func costliest(title string, ranked []layer, byKLD bool) page.Table {
	note := "Ranked by the isolated cosine: the coder's layer is fed the ref's input, so that it inherits no error."
	fields := []page.Field[layer]{layerNumber}
	if byKLD {
		note = "Ranked by attributed KLD: that of the ref with this layer alone taken from the coder. An isolated figure has the coder's layer fed the ref's input."
		fields = append(fields,
			numbers("attributed KLD, nats", wording.Three, func(l layer) *float64 { return l.AttributedKLD }),
			intervals(wording.Three, func(l layer) *metrics.Interval { return l.AttributedKLDCI }))
	}
	fields = append(fields, numbers("isolated state cosine", wording.Cosine, func(l layer) *float64 { return &l.IsolatedStateCos }))
	if !byKLD {
		fields = append(fields, intervals(wording.Cosine, func(l layer) *metrics.Interval { return l.IsolatedStateCosCI }))
	}
	return page.Of("costliest", title, note, ranked[:min(len(ranked), mostCostly)], append(fields,
		numbers("isolated mixer cosine", wording.Cosine, func(l layer) *float64 { return &l.IsolatedMixerCos }),
		numbers("isolated feed-forward cosine", wording.Cosine, func(l layer) *float64 { return &l.IsolatedMoECos }),
		numbers("isolated routing overlap %", wording.Percent, func(l layer) *float64 { return l.IsolatedRoutingOverlap }),
		numbers("bits per weight", hundredth, func(l layer) *float64 { return &l.BitsPerWeight }))...)
}

func outsideLayers(a *results.Attribution) []part {
	if a == nil {
		return nil
	}
	return []part{{Brief: true, Note: fmt.Sprintf(
		"The embedding alone gives %s nats%s, and the head %s%s. With the layers they add up to %s, which need not be the mean KLD, for errors interact.",
		wording.Three(a.Embedding), within(a.EmbeddingCI, wording.Three), wording.Three(a.Head), within(a.HeadCI, wording.Three), wording.Three(a.Sum))}}
}

func layerDetails(ranked []layer, byKLD bool, attribution *results.Attribution) []part {
	if len(ranked) == 0 {
		return nil
	}
	var each []part
	for _, l := range slices.SortedFunc(slices.Values(ranked), func(a, b layer) int { return cmp.Compare(a.Layer, b.Layer) }) {
		var formats []string
		for _, tensor := range l.Tensors {
			formats = append(formats, tensor.Format)
		}
		slices.Sort(formats)
		title := fmt.Sprintf("Layer %d: %s, %.2f bits per weight (%s)", l.Layer, l.Kind, l.BitsPerWeight, strings.Join(slices.Compact(formats), ", "))
		each = append(each, folded(title, oneLayer(l)...)...)
	}
	if len(each) > mostCostly {
		each = folded("Each layer, with its tensors", each...)
	}
	return slices.Concat(tables(true, costliest("", ranked, byKLD)), outsideLayers(attribution), each)
}

func oneLayer(l layer) []part {
	type output struct {
		name                    string
		cosine, isolatedCosine  float64
		distance, isolatedError *float64
	}
	outputs := page.Of("outputs", "", "", []output{
		{"state", l.StateCos, l.IsolatedStateCos, l.StateError, l.IsolatedStateError},
		{"token mixer", l.MixerCos, l.IsolatedMixerCos, l.MixerError, l.IsolatedMixerError},
		{"feed-forward", l.MoECos, l.IsolatedMoECos, l.MoEError, l.IsolatedMoEError},
		{"worst token's state", l.WorstTokenCos, l.IsolatedWorstTokenCos, nil, nil},
	},
		texts("output", func(o output) string { return o.name }),
		numbers("cosine", wording.Cosine, func(o output) *float64 { return &o.cosine }),
		numbers("isolated", wording.Cosine, func(o output) *float64 { return &o.isolatedCosine }),
		numbers("relative L2 error", wording.Three, func(o output) *float64 { return o.distance }),
		numbers("isolated", wording.Three, func(o output) *float64 { return o.isolatedError }))

	more := []fact{{"Worst token", fmt.Sprintf("sequence %d, position %d", l.WorstTokenSequence, l.WorstTokenPosition)}}
	if l.AttributedKLD != nil {
		more = append(more, fact{"Attributed KLD", wording.Three(*l.AttributedKLD) + " nats" + within(l.AttributedKLDCI, wording.Three)})
	}
	if l.RoutingOverlap != nil && l.IsolatedRoutingOverlap != nil {
		more = append(more, fact{"Routing overlap", wording.Percent(*l.RoutingOverlap) + " %; isolated, " + wording.Percent(*l.IsolatedRoutingOverlap) + " %"})
	}
	if l.ExpertsRef != nil && l.ExpertsCoder != nil && l.ExpertsMatched != nil {
		more = append(more, fact{"Experts", fmt.Sprintf("ref %d, coder %d, matched %d", *l.ExpertsRef, *l.ExpertsCoder, *l.ExpertsMatched)})
	}
	if l.MissingExpertWeight != nil {
		more = append(more, fact{"Missing experts", wording.Three(*l.MissingExpertWeight) + " % of the ref's routing weight"})
	}

	type tensor = results.Tensor
	tensors := page.Of("tensors", "", "", l.Tensors,
		texts("tensor", func(t tensor) string { return t.Name }),
		texts("format", func(t tensor) string { return t.Format }),
		numbers("relative L2 error", wording.Three, func(t tensor) *float64 { return t.Error }),
		texts("ref's format", func(t tensor) string { return t.RefFormat }),
		counts("weights", func(t tensor) int { return int(t.Weights) }),
		numbers("bits per weight", hundredth, func(t tensor) *float64 { return &t.BitsPerWeight }))
	return slices.Concat(tables(false, outputs), []part{facts(more...)}, tables(false, tensors))
}

func (b benchmark) cosines() []part {
	return folded("Cosines of every layer", tables(false, page.Of("layers", "", "Each model runs on its own states, so a layer inherits the errors before it.", b.Layers,
		layerNumber,
		texts("mixer", func(l layer) string { return l.Kind }),
		numbers("state cosine", wording.Cosine, func(l layer) *float64 { return &l.StateCos }),
		intervals(wording.Cosine, func(l layer) *metrics.Interval { return l.StateCosCI }),
		numbers("feed-forward cosine", wording.Cosine, func(l layer) *float64 { return &l.MoECos }),
		intervals(wording.Cosine, func(l layer) *metrics.Interval { return l.MoECosCI })))...)
}
