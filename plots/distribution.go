package plots

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"

	"github.com/moeval/moeval/results"
)

const (
	kldLabel    = "KL divergence per token (log scale)"
	mostDecades = 9
)

// logKLDs returns the sorted base-10 logarithms of the chosen tokens' KLDs; that of 0 is -Inf.
func logKLDs(tokens []results.Token, keep func(results.Token) bool) []float64 {
	count := 0
	for _, token := range tokens {
		if keep(token) {
			count++
		}
	}
	logs := make([]float64, 0, count)
	for _, token := range tokens {
		if keep(token) && !math.IsNaN(token.KLD) && !math.IsInf(token.KLD, 0) {
			logs = append(logs, math.Log10(max(token.KLD, 0)))
		}
	}
	slices.Sort(logs)
	return logs
}

func kldDistribution(m medium, block *results.Block, tokens []results.Token) *sheet {
	logs := logKLDs(tokens, func(results.Token) bool { return true })
	if len(logs) == 0 || block.Divergence == nil {
		return nil
	}
	f := &sheet{
		title: "How far the next-token predictions are from the reference's",
		about: "A histogram of the tokens' KL divergence, beside the share of tokens above each divergence",
	}
	if block.LowerBound {
		f.title = fmt.Sprintf("A lower bound on the KL divergence, from a server's top %d tokens", block.TopK)
	} else if block.Generation != nil {
		f.title += ", on its responses"
	}
	if math.IsInf(logs[len(logs)-1], -1) {
		p := newPlot(logAxis(kldLabel, -6, 0), linearAxis("share of tokens (%)", 0, 100))
		p.Add(caption{-3, 50, "It is exactly 0 at every scored token.", centred(labelStyle)})
		f.panels = []panel{{plot: p, share: 1}}
		return f
	}
	high := int(math.Floor(logs[len(logs)-1])) + 1
	low := int(math.Floor(max(logs[len(logs)/200], float64(high-mostDecades))))
	x := logAxis(kldLabel, min(low, high-2), high)
	f.panels = []panel{histogram(block, logs, x), tails(m, block, tokens, logs, x)}
	return f
}

func histogram(block *results.Block, logs []float64, x axis) panel {
	decades := x.high - x.low
	perDecade := math.Ceil(min(36, 2*math.Sqrt(float64(len(logs)))) / decades)
	shares := make([]float64, int(decades*perDecade))
	below := 0.0 // off the scale: zeros, and next to nothing
	for _, value := range logs {
		if value < x.low {
			below += 100 / float64(len(logs))
		} else {
			shares[min(int((value-x.low)*perDecade), len(shares)-1)] += 100 / float64(len(logs))
		}
	}
	y := linearAxis("share of tokens (%)", 0, slices.Max(shares))
	p := newPlot(x, y)
	for bin, share := range shares {
		left := x.low + float64(bin)/perDecade
		p.Add(box(left+0.06/perDecade, left+0.94/perDecade, 0, share, sky))
	}
	var legend []entry
	for _, mark := range []struct {
		name  string
		value float64
		style draw.LineStyle
	}{{"median", block.MedianKLD, dashed(ink)}, {"mean", block.MeanKLD, solid(ink)},
		{"99 % point", block.P99KLD, dashed(vermilion)}} {
		at := math.Log10(mark.value)
		marker := line(mark.style, plotter.XY{X: at}, plotter.XY{X: at, Y: y.high})
		if at >= x.low && at <= x.high {
			p.Add(marker)
		}
		legend = append(legend, explain(fmt.Sprintf("%s %.3g", mark.name, mark.value), marker))
	}
	if below >= 0.5 {
		p.X.Label.Text = fmt.Sprintf("KL divergence; %.1f %% of tokens are below the scale", below)
	}
	return panel{plot: p, share: 0.5, legend: legend}
}

// tails shows how many tokens exceed each KLD: the rare, large errors that a mean hides.
func tails(m medium, block *results.Block, tokens []results.Token, logs []float64, x axis) panel {
	rarest := min(0, int(math.Floor(math.Log10(100/float64(len(logs))))))
	y := logAxis("tokens above it (%, log scale)", rarest, 2)
	y.high += (y.high - y.low) / 50
	view := panel{plot: newPlot(x, y), share: 0.5}
	add := func(label string, style draw.LineStyle, logs []float64) {
		const steps = 400
		curve := line(style)
		for step := range steps + 1 {
			at := x.low + (x.high-x.low)*float64(step)/steps
			larger := len(logs) - sort.SearchFloat64s(logs, at)
			if larger == 0 {
				break
			}
			curve.XYs = append(curve.XYs, plotter.XY{X: at, Y: math.Log10(100 * float64(larger) / float64(len(logs)))})
		}
		if len(curve.XYs) > 1 {
			view.plot.Add(curve)
		}
		view.legend = append(view.legend, explain(label, curve))
	}

	domains, overall := slices.Clone(block.Domains), "all tokens"
	domains = slices.DeleteFunc(domains, func(domain results.Domain) bool { // those outside the block's headline
		return !slices.ContainsFunc(tokens, func(token results.Token) bool { return token.Domain == domain.Name })
	})
	if len(domains) > len(palette) {
		slices.SortStableFunc(domains, func(a, b results.Domain) int { return cmp.Compare(b.MeanKLD, a.MeanKLD) })
		overall = fmt.Sprintf("all %d domains (the worst %d are shown)", len(domains), len(palette))
		domains = domains[:len(palette)]
	}
	if len(domains) == 0 || domains[0].ScoredTokens >= len(tokens) {
		add(overall, solid(blue), logs)
		return view
	}
	labels := m.labels(each(domains, func(domain results.Domain) string { return domain.Name }), 125)
	for i, domain := range domains {
		add(labels[i], solid(palette[i]),
			logKLDs(tokens, func(token results.Token) bool { return token.Domain == domain.Name }))
	}
	add(overall, dashed(ink), logs)
	return view
}
