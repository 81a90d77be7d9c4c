package plots

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/page"
)

// breakdown is a way to sort the tokens into bins.
type breakdown struct {
	title, about, label string
	edge                func(float64) string
	ofEntry             func(compare.Entry) []results.Bin
	// thinsOut says that only long sequences reach the later bins.
	thinsOut bool
}

var (
	byPosition = breakdown{
		title: "KL divergence by position in the context", about: "their position in the context",
		label: "position of the token in the context", edge: page.Grouped, thinsOut: true,
		ofEntry: func(run compare.Entry) []results.Bin { return run.ByPosition },
	}
	byConfidence = breakdown{
		title: "KL divergence by the reference's confidence", about: "the probability of the reference's top token",
		label:   "probability that the reference gives to its own top token (%)",
		edge:    func(probability float64) string { return page.NoDecimals(100 * probability) },
		ofEntry: func(run compare.Entry) []results.Bin { return run.ByConfidence },
	}
)

// leastBinned is the number of tokens below which a figure of their bins would show only noise.
const leastBinned = 500

func tokensIn(bins []results.Bin) (tokens int) {
	for _, bin := range bins {
		tokens += bin.ScoredTokens
	}
	return tokens
}

func worthDrawing(bins []results.Bin) bool { return len(bins) > 1 && tokensIn(bins) >= leastBinned }

// edges are those of some lists of bins, ascending. Edge i stands at i, so bins look equally wide.
type edges []float64

func edgesOf(lists [][]results.Bin) (all edges) {
	for _, bin := range slices.Concat(lists...) {
		all = append(all, bin.From, bin.To)
	}
	return sortedSet(all)
}

func (e edges) at(edge float64) float64 { return float64(slices.Index(e, edge)) }

func (e edges) middle(bin results.Bin) float64 { return (e.at(bin.From) + e.at(bin.To)) / 2 }

// trace moves its points aside by a share of a bin.
func (e edges) trace(bins []results.Bin, aside float64) (t trace) {
	for _, bin := range bins {
		t.points = append(t.points, plotter.XY{X: e.middle(bin) + aside, Y: bin.MeanKLD})
	}
	return t
}

// addIntervals draws those of the bins that a trace was made of.
func addIntervals(p *plot.Plot, y scale, t trace, bins []results.Bin, look int) {
	colour, _ := lookOf(look)
	for i, bin := range bins {
		if x, span := t.points[i].X, bin.MeanKLDCI; span != nil {
			p.Add(curve{whisker(colour), plotter.XYs{{X: x, Y: y.at(span[0])}, {X: x, Y: y.at(span[1])}}})
		}
	}
}

func hasInterval(bin results.Bin) bool { return bin.MeanKLDCI != nil }

func binKLDs(bins []results.Bin, withIntervals bool) (klds []float64) {
	for _, bin := range bins {
		if !withIntervals {
			bin.MeanKLDCI = nil
		}
		klds = nearExtent(klds, bin.MeanKLD, bin.MeanKLDCI)
	}
	return klds
}

// frame returns a sheet whose one panel has all but the KLDs: the bins, and how much text each rests on.
func (b breakdown) frame(m medium, lists [][]results.Bin, y axis) *sheet {
	e := edgesOf(lists)
	x := axis{label: b.label, high: max(1, float64(len(e)-1))}
	for i, edge := range e {
		x.ticks = append(x.ticks, plot.Tick{Value: float64(i), Label: b.edge(edge)})
	}
	const leastWidth = textWidth * 0.6 // of the plot, beside the names of its lines
	x = x.thinned(max(1, int(leastWidth/(noteStyle.Width(b.edge(e[len(e)-1]))+3))))
	shareRow := y.high + (y.high-y.low)/30
	y.high += (y.high - y.low) / 15
	p := newPlot(x, y)
	f := &sheet{
		title: b.title, about: "The tokens' mean KL divergence from the reference, by " + b.about,
		panels: []panel{{plot: p, share: 1}},
	}
	rough := slices.DeleteFunc(slices.Concat(lists...), hasInterval)
	for i := range len(e) - 1 {
		if slices.ContainsFunc(rough, func(bin results.Bin) bool { return bin.From <= e[i] && e[i] < bin.To }) {
			p.Add(box(float64(i), float64(i+1), y.low, y.high, haze))
		}
	}
	addUprightGrid(p, x, y)
	if len(rough) > 0 {
		f.legend = append(f.legend, explain("rough: too little text for an interval", area{colour: haze}))
	}
	first := lists[0]
	sameEdges := func(a, b results.Bin) bool { return a.From == b.From && a.To == b.To }
	differs := func(bins []results.Bin) bool {
		return !slices.EqualFunc(bins, first, sameEdges) || !slices.Equal(sharesOf(bins), sharesOf(first))
	}
	if !slices.ContainsFunc(lists, differs) {
		for i, share := range sharesOf(first) {
			p.Add(caption{e.middle(first[i]), shareRow, share, centred(smallStyle)})
		}
		f.legend = append(f.legend, explain("top row: share of the tokens"))
	}
	most := slices.Max(each(first, func(bin results.Bin) int { return bin.Sequences }))
	if last := first[len(first)-1].Sequences; b.thinsOut && 4*last < 3*most {
		f.note(m, fmt.Sprintf("The texts differ along the axis: its last step rests on %s, and its fullest on %s.",
			page.Count(last, "text"), page.Thousands(most)))
	}
	return f
}

// sharesOf words each bin's share of the tokens.
func sharesOf(bins []results.Bin) []string {
	all := float64(tokensIn(bins))
	return each(bins, func(bin results.Bin) string {
		share := 100 * float64(bin.ScoredTokens) / all
		if share < 1 {
			return "<1%"
		}
		return fmt.Sprint(math.Round(share), "%")
	})
}

func (b breakdown) ofRun(m medium, block *results.Block, bins []results.Bin) *sheet {
	if block.Divergence == nil || !worthDrawing(bins) {
		return nil
	}
	klds := append(binKLDs(bins, true), block.MeanKLD)
	y, e := scaleFor(meanKLD, "", klds), edgesOf([][]results.Bin{bins})
	if y.log { // on this one, an interval that reaches 0 runs off the axis, rather than end at a tick
		y = logScale(meanKLD, klds)
	}
	f := b.frame(m, [][]results.Bin{bins}, y.axis)
	f.margin = 16 // for half of the last tick's label
	p, level := f.panels[0].plot, y.at(block.MeanKLD)
	overall := draw.LineStyle{Color: grey, Width: 0.8, Dashes: dashed(grey).Dashes}
	p.Add(curve{overall, plotter.XYs{{X: p.X.Min, Y: level}, {X: p.X.Max, Y: level}}})
	means := e.trace(bins, 0)
	addIntervals(p, y, means, bins, 0)
	means.addTo(p, y)
	legend := []entry{explain("all tokens: "+page.ThreeDigits(block.MeanKLD), line(overall))}
	if slices.ContainsFunc(bins, hasInterval) {
		legend = append(legend, explain("95 % interval", upright{whisker(blue)}))
	}
	f.legend = append(legend, f.legend...)
	if block.LowerBound {
		f.note(m, fmt.Sprintf("These are lower bounds, from a server's top %d tokens.", block.TopK))
	}
	return f
}

func (b breakdown) ofGroup(m medium, group compare.Group) *sheet {
	l := runsWith(m, group, func(run compare.Entry) bool { return worthDrawing(b.ofEntry(run)) })
	if len(l.runs) == 0 {
		return nil
	}
	lists := each(l.runs, b.ofEntry)
	all, e := slices.Concat(lists...), edgesOf(lists)
	const mostWithIntervals = 4 // lines; more would hide each other's
	withIntervals := len(lists) <= mostWithIntervals && slices.ContainsFunc(all, hasInterval)
	y := logScale(meanKLD, binKLDs(all, withIntervals))
	f := b.frame(m, lists, y.axis)
	p, legend := f.panels[0].plot, l.legend()
	traces := each(lists, func(bins []results.Bin) trace { return e.trace(bins, 0) })
	if withIntervals {
		for run, bins := range lists {
			traces[run] = e.trace(bins, float64(2*run+1-len(lists))/32) // side by side
			addIntervals(p, y, traces[run], bins, l.lineLook(run))
		}
		legend = append(legend, explain("95 % interval", upright{whisker(grey)}))
	}
	f.panels[0] = l.linesPanel(p, y, traces, 130)
	f.legend = append(legend, f.legend...)
	f.height = linesHeight(len(lists)) + noteHeight*vg.Length(len(f.notes))
	return l.qualify(f)
}
