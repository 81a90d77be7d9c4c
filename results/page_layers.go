package results

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/moeval/moeval/results/page"
)

// RankLayers orders the layers that add an error of their own, the costliest first: by attributed KLD if all those
// with a detail have one, else by their isolated cosine.
func RankLayers(layers []Layer) (ranked []Layer, byKLD bool) {
	ranked = Detailed(layers)
	byKLD = !slices.ContainsFunc(ranked, func(l Layer) bool { return l.AttributedKLD == nil })
	cost := func(l Layer) float64 {
		if byKLD {
			return *l.AttributedKLD
		}
		return 1 - l.IsolatedStateCos
	}
	ranked = slices.DeleteFunc(ranked, func(l Layer) bool { return cost(l) <= 0 })
	slices.SortStableFunc(ranked, func(a, b Layer) int { return cmp.Compare(cost(b), cost(a)) })
	return ranked, byKLD
}

// Detailed returns the layers that the command layers was asked about.
func Detailed(layers []Layer) []Layer {
	return slices.DeleteFunc(slices.Clone(layers), func(l Layer) bool { return l.LayerDetail == nil })
}

func layerVerdict(layers []Layer) string {
	ranked, byKLD := RankLayers(layers)
	count := len(Detailed(layers))
	among := "Of the " + page.Count(count, "layer") + " examined"
	if len(ranked) == 0 {
		return page.If(count > 0, among+", none adds an error of its own.")
	}
	first, second := ranked[0], ranked[min(1, len(ranked)-1)]
	ofFirst, ofSecond := first.IsolatedStateCosCI, second.IsolatedStateCosCI
	text := fmt.Sprintf("%s, layer %d has the largest error of its own: fed the ref's input, its state's cosine "+
		"is %s%s.", among, first.Layer, page.Cosine(first.IsolatedStateCos), page.Within(ofFirst, page.Cosine))
	if byKLD {
		ofFirst, ofSecond = first.AttributedKLDCI, second.AttributedKLDCI
		text = fmt.Sprintf("%s, layer %d costs most: with it alone taken from the coder, the KLD is %s nats%s.",
			among, first.Layer, page.ThreeDigits(*first.AttributedKLD), page.Within(ofFirst, page.ThreeDigits))
	}
	if len(ranked) > 1 && ofFirst != nil && ofSecond != nil && ofFirst[0] <= ofSecond[1] && ofSecond[0] <= ofFirst[1] {
		text += fmt.Sprintf(" That interval overlaps layer %d's, so the order may be chance.", second.Layer)
	}
	return text
}

const mostCostly = 10

func (b benchmark) layers(s *page.Section) {
	if len(b.Layers) == 0 {
		return
	}
	s.Table(page.Terminal, sparklines(b.Layers))
	layers := Detailed(b.Layers)
	b.costliest(s, len(layers))
	s.Table(page.Screens, worstWeights(layers))
	each := s
	if len(layers) > mostCostly {
		each = s.Fold("Each layer, with its tensors")
	}
	for _, layer := range layers {
		layer.show(each)
	}
	g := page.NewGrid("Cosines of every layer",
		"Each model runs on its own states, so a layer inherits the errors before it.")
	for _, l := range b.Layers {
		g.Row().Count("layer", l.Layer).Text("mixer", l.Kind)
		g.Number("state cosine", page.Cosine, &l.StateCos).Interval(page.Cosine, l.StateCosCI)
		g.Number("feed-forward cosine", page.Cosine, l.MoECos).Interval(page.Cosine, l.MoECosCI)
	}
	s.FoldTable(g.Table())
}

const sparkWidth = 32

// sparklines stands in a terminal for the figure of the layers' cosines.
func sparklines(layers []Layer) page.Table {
	// A layer with no feed-forward block gets the lowest bar.
	outputCosine := func(l Layer) float64 { return *cmp.Or(l.MoECos, new(1.0)) }
	if !slices.ContainsFunc(layers, func(l Layer) bool { return l.StateCos < 1 || outputCosine(l) < 1 }) {
		return page.NewGrid("Layers", "").Row().Text("", "Both cosines are 1 in every layer.").Table().AsBare()
	}
	perBar := (len(layers) + sparkWidth - 1) / sparkWidth
	note := fmt.Sprintf("%d to %d; a taller bar is further from the ref", layers[0].Layer, layers[len(layers)-1].Layer)
	g := page.NewGrid("Layers", note+page.If(perBar > 1, fmt.Sprintf(", and shows the worst of %d layers", perBar)))
	row := func(label string, cosine func(Layer) float64) {
		var distances []float64
		for _, layer := range layers {
			distances = append(distances, 1-cosine(layer))
		}
		ranked := slices.Clone(layers)
		slices.SortStableFunc(ranked, func(a, b Layer) int { return cmp.Compare(cosine(a), cosine(b)) })
		var worst []string
		for _, layer := range ranked[:min(len(ranked), 2)] {
			worst = append(worst, fmt.Sprintf("%s at %d", page.Cosine(cosine(layer)), layer.Layer))
		}
		g.Row().Label("output", label).Text("bars", sparkline(distances, perBar)).In(page.Accent)
		g.Text("lowest", "lowest "+strings.Join(worst, ", "))
	}
	row("State cosine", func(l Layer) float64 { return l.StateCos })
	row(feedForwardName(layers)+" cosine", outputCosine)
	return g.Table().AsBare()
}

func feedForwardName(layers []Layer) string {
	if slices.ContainsFunc(layers, func(l Layer) bool { return l.MoE }) {
		return "MoE"
	}
	return "MLP"
}

// sparkline scales from zero to the largest value. With few values, each bar is several columns wide.
func sparkline(values []float64, perBar int) string {
	bars := []rune("▁▂▃▄▅▆▇█")
	largest := slices.Max(values)
	var out strings.Builder
	for group := range slices.Chunk(values, perBar) {
		height := 0
		if largest > 0 {
			height = int(math.Round(max(0, slices.Max(group)) / largest * float64(len(bars)-1)))
		}
		out.WriteString(strings.Repeat(string(bars[height]), min(3, max(1, sparkWidth/len(values)))))
	}
	return out.String()
}

func (b benchmark) costliest(s *page.Section, count int) {
	ranked, byKLD := RankLayers(b.Layers)
	exact := count - len(ranked)
	ranked = ranked[:min(len(ranked), mostCostly)]
	note := "Ranked by the cosine of each layer's state. "
	if byKLD {
		note = "Ranked by the KLD, in nats, of the ref with that layer alone taken from the coder. "
	}
	note += "Its outputs' cosines and its routing overlap are isolated: it is fed the ref's input."
	g := page.NewGrid("Costliest layers", note)
	for _, l := range ranked {
		g.Row().Count("layer", l.Layer).Naming()
		if byKLD {
			g.Number("KLD alone", page.ThreeDigits, l.AttributedKLD).In(page.Strong)
			g.Interval(page.ThreeDigits, l.AttributedKLDCI)
		}
		g.Number("state", page.Cosine, &l.IsolatedStateCos).Interval(page.Cosine, l.IsolatedStateCosCI).Extra()
		g.Number("mixer", page.Cosine, l.IsolatedMixerCos)
		g.Number(feedForwardName(ranked), page.Cosine, l.IsolatedMoECos)
		g.Number("routing %", page.Percent, l.IsolatedRoutingOverlap)
		if slices.ContainsFunc(ranked, Layer.lacksExperts) {
			g.Number("lost", page.RoundPercent, l.MissingExpertWeight)
		}
		g.Number("bits", page.TwoDecimals, &l.BitsPerWeight)
	}
	s.Table(page.Screens, g.Table())
	if exact > 0 {
		s.Say(page.Screens, fmt.Sprintf("%d of the %s examined add no error of their own.",
			exact, page.Count(count, "layer")))
	}
	if a := b.Attribution; a != nil && b.Divergence != nil {
		s.Note(page.Screens, fmt.Sprintf("The embedding alone gives %s nats%s, and the head %s%s. "+
			"With the layers they add up to %s, which need not be the mean KLD of %s, for errors interact.",
			page.ThreeDigits(a.Embedding), page.Within(a.EmbeddingCI, page.ThreeDigits), page.ThreeDigits(a.Head),
			page.Within(a.HeadCI, page.ThreeDigits), page.ThreeDigits(a.Sum), page.ThreeDigits(b.MeanKLD)))
	}
}

func (l Layer) lacksExperts() bool { return l.MissingExpertWeight != nil && *l.MissingExpertWeight > 0 }

// worstWeights lists the tensors that are furthest from the ref's.
func worstWeights(layers []Layer) page.Table {
	var tensors []Tensor
	for _, layer := range layers {
		tensors = append(tensors, layer.Tensors...)
	}
	tensors = slices.DeleteFunc(tensors, func(t Tensor) bool { return t.Error == nil || *t.Error == 0 })
	slices.SortStableFunc(tensors, func(a, b Tensor) int { return cmp.Compare(*b.Error, *a.Error) })
	g := page.NewGrid("Worst weights", "relative L2 error")
	for _, t := range tensors[:min(len(tensors), 3)] {
		g.Row().Label("tensor", t.Name).Text("format", t.Format).Numeral("error", page.ThreeDigits(100**t.Error)+" %")
	}
	return g.Table().AsBare()
}

// show folds all that was measured of a layer with a detail.
func (l Layer) show(s *page.Section) {
	var formats []string
	tensors := page.NewGrid("", "")
	for _, t := range l.Tensors {
		formats = append(formats, t.Format)
		tensors.Row().Label("tensor", t.Name).Text("format", t.Format)
		tensors.Number("relative L2 error", page.ThreeDigits, t.Error)
		tensors.Text("ref's format", t.RefFormat).Count("weights", int(t.Weights))
		tensors.Number("bits per weight", page.TwoDecimals, &t.BitsPerWeight)
	}
	slices.Sort(formats)

	outputs := page.NewGrid("", "")
	output := func(name string, cosine, isolated, distance, isolatedDistance *float64) {
		if cosine == nil {
			return
		}
		outputs.Row().Label("output", name).Number("cosine", page.Cosine, cosine)
		outputs.Number("isolated", page.Cosine, isolated)
		outputs.Number("relative L2 error", page.ThreeDigits, distance)
		outputs.Number("isolated", page.ThreeDigits, isolatedDistance)
	}
	output("state", &l.StateCos, &l.IsolatedStateCos, l.StateError, l.IsolatedStateError)
	output("token mixer", l.MixerCos, l.IsolatedMixerCos, l.MixerError, l.IsolatedMixerError)
	output("feed-forward", l.MoECos, l.IsolatedMoECos, l.MoEError, l.IsolatedMoEError)
	output("worst token's state", &l.WorstTokenCos, &l.IsolatedWorstTokenCos, nil, nil)

	var facts page.Facts
	facts.Add("Worst token", fmt.Sprintf("sequence %d, position %d", l.WorstTokenSequence, l.WorstTokenPosition))
	if kld := l.AttributedKLD; kld != nil {
		facts.Add("Attributed KLD", page.ThreeDigits(*kld)+" nats"+page.Within(l.AttributedKLDCI, page.ThreeDigits))
	}
	if own, isolated := l.RoutingOverlap, l.IsolatedRoutingOverlap; own != nil && isolated != nil {
		facts.Add("Routing overlap", page.Percent(*own)+" %; isolated, "+page.Percent(*isolated)+" %")
	}
	if l.ExpertsRef != nil && l.ExpertsCoder != nil && l.ExpertsMatched != nil {
		facts.Add("Experts",
			fmt.Sprintf("ref %d, coder %d, matched %d", *l.ExpertsRef, *l.ExpertsCoder, *l.ExpertsMatched))
	}
	if l.MissingExpertWeight != nil {
		facts.Add("Missing experts", page.ThreeDigits(*l.MissingExpertWeight)+" % of the ref's routing weight")
	}
	folded := s.Fold(fmt.Sprintf("Layer %d: %s, %.2f bits per weight (%s)",
		l.Layer, l.Kind, l.BitsPerWeight, strings.Join(slices.Compact(formats), ", ")))
	folded.Table(page.Report, outputs.Table())
	folded.Facts(page.Report, facts)
	folded.Table(page.Report, tensors.Table())
}
