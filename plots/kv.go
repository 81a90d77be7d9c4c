package plots

import (
	"fmt"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/moeval/moeval/results/kv"
	"github.com/moeval/moeval/results/page"
)

// OfKV returns the figures of a run of the command kv.
func OfKV(d kv.Document) []Figure {
	subtitle := func(facts string) func(medium) string {
		return func(m medium) string {
			facts := separator + m.shorten(facts, noteStyle, textWidth*2/3)
			return m.shorten(modelName(d.Model), noteStyle, textWidth-noteStyle.Width(facts)) + facts
		}
	}
	var figures gallery
	for _, context := range d.Contexts(d.BackendTruth) {
		item := d.At(d.BackendTruth, context)
		facts := page.Count(item.ScoredTokens, "teacher-forced token") + " after " + page.Count(item.Prompts, "prompt")
		figures.add(fmt.Sprint("kv-kld-bytes-", context), subtitle(facts), func(m medium) *sheet {
			return kldAgainstBytes(m, d, context)
		})
	}
	figures.add("kv-latency", subtitle(d.Hardware), func(m medium) *sheet { return latencyAgainstContext(m, d) })
	ownTokens := subtitle("from each profile's own tokens")
	figures.add("kv-tasks", ownTokens, func(m medium) *sheet { return taskSuccess(m, d) })
	figures.add("kv-longbench", ownTokens, func(m medium) *sheet { return answerScores(m, d) })
	return figures
}

// profileLooks gives each profile its label and look, the same in every figure. Dense is plain.
func profileLooks(m medium, d kv.Document) (labels map[string]string, looks map[string]int) {
	labels, looks = map[string]string{}, map[string]int{}
	for i, label := range m.labels(each(d.Profiles, func(p kv.Definition) string { return p.Name }), 130) {
		labels[d.Profiles[i].Name], looks[d.Profiles[i].Name] = label, plain+i
	}
	return labels, looks
}

// kldAgainstBytes tags each mark with one name, since 4-bit profiles crowd together; the legend has the rest.
func kldAgainstBytes(m medium, d kv.Document, context int) *sheet {
	labels, looks := profileLooks(m, d)
	var options []option
	var names []string // of each option's first profile
	widest := 1.0
	for _, line := range d.Lines(d.BackendTruth) {
		// Dense has a KLD of 0 by definition, and its float32 bytes would crowd the others into a corner.
		if line.Context != context || line.Name == kv.Dense || line.MeanKLD == nil || line.HalfRatio == nil {
			continue
		}
		o := option{label: labels[line.Name], x: *line.HalfRatio, kld: *line.MeanKLD, interval: line.MeanKLDCI}
		if line.Has(kv.NotExercised) {
			o.label += " (" + kv.NotExercised + ")"
		}
		coincides := func(other option) bool { return other.x == o.x && other.kld == o.kld }
		if twin := slices.IndexFunc(options, coincides); twin >= 0 {
			options[twin].label = m.shorten(options[twin].label+" = "+o.label, noteStyle, textWidth*4/5)
		} else {
			options, names, widest = append(options, o), append(names, line.Name), max(widest, o.x)
		}
	}
	if len(options) == 0 {
		return nil
	}
	x := linearAxis("bytes held, as a multiple of a dense fp16 cache's", 0, widest*1.05)
	klds := kldsOf(options)
	if slices.ContainsFunc(options, func(o option) bool { return o.interval != nil && o.interval[0] == 0 }) {
		klds = append(klds, 0) // or on a log scale its bar would seem to end at the lowest decade
	}
	y := scaleFor(meanKLD, "", klds)
	p, beyond := newPlot(x, y.axis), box(1, x.high, y.low, y.high, faint(orange))
	border := [2]plotter.XY{{X: 1, Y: y.low}, {X: 1, Y: y.high}}
	p.Add(beyond, curve{dashed(grey), border[:]})
	f := &sheet{
		title: fmt.Sprintf("Divergence from dense against bytes at %s tokens (lower left is better)",
			page.Thousands(context)),
		about: "Each profile's mean KL divergence from the dense cache against the bytes that it holds, at " +
			page.Thousands(context) + " tokens",
		panels: []panel{{plot: p, share: 1}},
	}
	tagged := tags{lines: [][2]plotter.XY{border}}
	for i, o := range options {
		colour, shape := lookOf(looks[names[i]])
		if o.interval != nil {
			bar := [2]plotter.XY{{X: o.x, Y: y.at(o.interval[0])}, {X: o.x, Y: y.at(o.interval[1])}}
			tagged.lines = append(tagged.lines, bar)
			p.Add(curve{solid(colour), bar[:]})
		}
		tagged.points = append(tagged.points, plotter.XY{X: o.x, Y: y.at(o.kld)})
		tagged.texts = append(tagged.texts, labels[names[i]])
		p.Add(steady{dots(tagged.points[i:i+1], colour, shape)})
		f.legend = append(f.legend, key(o.label, looks[names[i]]))
	}
	if len(options) <= mostNamed {
		p.Add(tagged)
	}
	if slices.ContainsFunc(options, func(o option) bool { return o.interval != nil }) {
		f.legend = append(f.legend, explain("95 % interval", line(solid(grey))))
	}
	f.legend = append(f.legend,
		explain("dense fp16: "+page.Size(*d.At(d.BackendTruth, context).Profiles[kv.Dense].HalfBytes),
			line(dashed(grey))),
		explain(kv.NoSaving, beyond))
	f.height = figureHeight + legendHeight(f.legend) + 20
	return f
}

func latencyAgainstContext(m medium, d kv.Document) *sheet {
	contexts, lines := d.Contexts(d.BackendTruth), d.Lines(d.BackendTruth)
	if !slices.ContainsFunc(lines, func(l kv.Row) bool { return l.LatencyMilliseconds != nil }) {
		return nil
	}
	x := axis{
		label: "context (tokens)", high: 1.06 * float64(contexts[len(contexts)-1]), ticks: []plot.Tick{{Label: "0"}},
	}
	labelled := 0.0
	for _, context := range contexts {
		tick := plot.Tick{Value: float64(context)}
		if tick.Value-labelled > x.high/9 {
			tick.Label, labelled = page.Thousands(context), tick.Value
		}
		x.ticks = append(x.ticks, tick)
	}
	labels, looks := profileLooks(m, d)
	f := &sheet{
		title: "Latency against context (lower is better)",
		about: "Each profile's median time for a decode step, and for the paged layers' attention within it, by " +
			"context",
	}
	view := func(label string, read func(kv.Row) *float64) panel {
		var times []float64
		points := map[string]plotter.XYs{}
		for _, l := range lines {
			if time := read(l); time != nil {
				times = append(times, *time)
				points[l.Name] = append(points[l.Name], plotter.XY{X: float64(l.Context), Y: *time})
			}
		}
		p := newPlot(x, fromZero(label, "ms", slices.Max(append(times, 0))).axis)
		f.legend = nil
		for _, profile := range slices.Backward(d.Profiles) { // so that dense is on top
			colour, shape := lookOf(looks[profile.Name])
			style, marks := solid(colour), dots(points[profile.Name], colour, shape)
			if looks[profile.Name] >= len(palette) { // the colours repeat
				style = dashed(colour)
			}
			p.Add(curve{style, points[profile.Name]}, steady{marks})
			f.legend = slices.Insert(f.legend, 0, explain(labels[profile.Name], line(style), marks))
		}
		return panel{plot: p, share: 0.5}
	}
	f.panels = []panel{
		view("a whole decode step", func(l kv.Row) *float64 { return l.LatencyMilliseconds }),
		view("attention in the paged layers", func(l kv.Row) *float64 { return l.AttentionMilliseconds }),
	}
	f.height = figureHeight + legendHeight(f.legend) - 14
	return f
}

// byProfile has a row for each line of a section, and a rule between contexts.
func byProfile(m medium, d kv.Document, section kv.Section, axes []axis) *sheet {
	labels, _ := profileLooks(m, d)
	rows := each(d.Lines(section), func(l kv.Row) string {
		return labels[l.Name] + ", " + page.Thousands(l.Context) + " tokens"
	})
	return &sheet{
		panels: ruledPanels(rows, slices.Repeat([]int{len(d.Profiles)}, len(d.Contexts(section))), axes),
		legend: []entry{explain("95 % interval", line(solid(grey)))},
		height: 125 + 14*vg.Length(len(rows)),
	}
}

// withheld writes a row's verdict in place of its mark, if it has one: such a score is not to be compared.
func withheld(p *plot.Plot, row int, verdicts []string) bool {
	if len(verdicts) > 0 {
		p.Add(caption{(p.X.Min + p.X.Max) / 2, -float64(row), verdicts[len(verdicts)-1], centred(warningStyle)})
	}
	return len(verdicts) > 0
}

func taskSuccess(m medium, d kv.Document) *sheet {
	var tasks []string
	var axes []axis
	for _, l := range d.TaskLines() {
		if !slices.Contains(tasks, l.Task.Name) {
			x := axis{label: fmt.Sprintf("%s (%% of %d)", kv.TaskLabel(l.Task.Name), len(l.Task.Instances)), high: 100}
			x.ticks = []plot.Tick{{Label: "0"}, {Value: 50, Label: "50"}, {Value: 100, Label: "100"}}
			tasks, axes = append(tasks, l.Task.Name), append(axes, x.padded())
		}
	}
	informative := func(l kv.TaskLine) bool { return !slices.Contains(l.Task.Verdicts, kv.Uninformative) }
	if !slices.ContainsFunc(d.TaskLines(), informative) {
		return nil
	}
	f := byProfile(m, d, d.CompactTask, axes)
	f.title = "Task success (further right is better)"
	f.about = "Each profile's lenient and strict success on each task, by context, with Wilson's intervals"
	f.legend = append(f.legend, key("solved", plain), explain("solved strictly", dots(nil, ink, draw.CrossGlyph{})))
	_, looks := profileLooks(m, d)
	for row, l := range d.Lines(d.CompactTask) {
		for _, task := range l.Case.Tasks {
			p, rate := f.panels[slices.Index(tasks, task.Name)].plot, task.Profiles[l.Name]
			if !withheld(p, row, slices.Concat(rate.Verdicts, task.Verdicts)) {
				estimate(p, scale{}, -float64(row), &rate.Success, rate.SuccessCI, looks[l.Name])
				p.Add(steady{dots(plotter.XYs{{X: rate.Strict, Y: -float64(row)}}, ink, draw.CrossGlyph{})})
			}
		}
	}
	return f
}

func answerScores(m medium, d kv.Document) *sheet {
	lines := d.Lines(d.LongBenchMini)
	if !slices.ContainsFunc(lines, func(l kv.Row) bool { return !l.Has(kv.Uninformative) }) {
		return nil
	}
	f := byProfile(m, d, d.LongBenchMini,
		[]axis{linearAxis("mean F1 over "+page.Count(len(lines[0].Case.Rows), "row")+" (0 to 1)", 0, 1).padded()})
	f.title = "LongBench answers (further right is better)"
	f.about = "Each profile's mean F1 on the LongBench rows, by context"
	_, looks := profileLooks(m, d)
	for row, l := range lines {
		if p := f.panels[0].plot; !withheld(p, row, l.Verdicts) {
			estimate(p, scale{}, -float64(row), l.F1, l.F1CI, looks[l.Name])
		}
	}
	return f
}
