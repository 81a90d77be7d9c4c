package plots

import (
	"fmt"
	"path"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"

	"github.com/moeval/moeval/results/kv"
)

var kvSections = []struct{ name, figure string }{
	{kv.BackendTruth, "kv-backend-truth"},
	{kv.CompactTask, "kv-compact-task"},
	{kv.LongBenchMini, "kv-longbench-mini"},
}

// measure is one figure of the rows of a section, on its axis.
type measure struct {
	scale
	read func(kv.Row) *float64
}

func (s measure) of(rows []kv.Row) (values []float64) {
	for _, row := range rows {
		values = extent(values, s.read(row), nil)
	}
	return values
}

func amount(rows []kv.Row, quantity, unit string, read func(kv.Row) *float64) measure {
	return measure{scaleFor(quantity, unit, measure{read: read}.of(rows)), read}
}

func latency(rows []kv.Row) measure {
	return amount(rows, "latency", "ms", func(row kv.Row) *float64 { return row.LatencyMilliseconds })
}

func memory(rows []kv.Row) measure {
	return amount(rows, "resident", "MB", func(row kv.Row) *float64 {
		if row.ResidentBytes == nil {
			return nil
		}
		return new(float64(*row.ResidentBytes) / 1e6)
	})
}

// quality returns the most telling measure of quality that the rows have; if they have none, it reads nothing.
func quality(rows []kv.Row) measure {
	yesOrNo := func(label string, read func(kv.Row) *bool) measure {
		ticks := []plot.Tick{{Value: 0, Label: "no"}, {Value: 1, Label: "yes"}}
		return measure{scale{axis: axis{label, -0.3, 1.3, ticks}}, func(row kv.Row) *float64 {
			switch answer := read(row); {
			case answer == nil:
				return nil
			case *answer:
				return new(1.0)
			}
			return new(0.0)
		}}
	}
	candidates := []measure{
		{scale{axis: linearAxis("answer's F1 (0 to 1)", 0, 1).padded()}, func(row kv.Row) *float64 { return row.F1 }},
		yesOrNo("task solved", func(row kv.Row) *bool { return row.Success }),
		amount(rows, "mean KLD", "", func(row kv.Row) *float64 { return row.MeanKLD }),
		yesOrNo("same output as exact", func(row kv.Row) *bool { return row.OutputMatch }),
	}
	best := candidates[max(0, slices.IndexFunc(candidates, func(s measure) bool { return len(s.of(rows)) > 0 }))]
	return measure{best.scale, func(row kv.Row) *float64 {
		if row.Has(kv.Uninformative) {
			return nil
		}
		return best.read(row)
	}}
}

func sectionOf(rows []kv.Row, section string) []kv.Row {
	return slices.DeleteFunc(slices.Clone(rows), func(row kv.Row) bool { return row.Section != section })
}

func profileName(row kv.Row) string { return row.Name }

// profileKeys explains the profiles that are shown. Each has the same look in all figures, of every document.
func profileKeys(m medium, all, shown []string) (legend []entry) {
	for look, label := range m.labels(all, nameWidth) {
		if slices.Contains(shown, all[look]) {
			legend = append(legend, key(label, look))
		}
	}
	return legend
}

// doubt says what the marks of some of a document's rows do not show. The sheet may be nil.
func (f *sheet) doubt(m medium, document kv.Compared, rows []kv.Row) *sheet {
	if f == nil {
		return nil
	}
	scored := func(row kv.Row) bool { return row.Success != nil || row.F1 != nil }
	if document.HasSharedScores() && slices.ContainsFunc(rows, scored) {
		f.note(m, kv.SharedScores)
	}
	informative := func(row kv.Row) bool { return row.Success != nil && !row.Has(kv.Uninformative) }
	if document.Own && slices.ContainsFunc(rows, informative) {
		f.note(m, "Solved means every instance of one task. The run's own report has the rates of all tasks.")
	}
	if slices.ContainsFunc(rows, func(row kv.Row) bool { return row.Has(kv.NotExercised) }) {
		f.note(m, "Some marks are of a profile that was not exercised: the tables say which.")
	}
	if slices.ContainsFunc(rows, func(row kv.Row) bool { return row.Has(kv.Uninformative) }) {
		f.note(m, "Where dense itself fails, the scores are uninformative and have no marks.")
	}
	return f
}

func kvSpeed(m medium, all []kv.Row, profiles []string) *sheet {
	f := &sheet{
		title: "KV profiles: quality against speed, with a mark for each case",
		about: "The quality of each KV-cache profile against its latency, for each section of the document",
	}
	var shown []string
	for _, section := range kvSections {
		rows := sectionOf(all, section.name)
		x, y := latency(rows), quality(rows)
		view := panel{plot: newPlot(x.thinned(4), y.axis), legend: []entry{explain(section.name)}}
		before := len(shown)
		for _, row := range rows {
			if time, value := x.read(row), y.read(row); time != nil && value != nil {
				estimate(view.plot, x.scale, y.at(*value), time, nil, slices.Index(profiles, row.Name))
				shown = append(shown, row.Name)
			}
		}
		if len(shown) > before {
			f.panels = append(f.panels, view)
		}
	}
	if len(shown) == 0 {
		return nil
	}
	for i := range f.panels {
		f.panels[i].share = 1 / vg.Length(len(f.panels))
	}
	f.legend = profileKeys(m, profiles, shown)
	f.height = 230 + legendHeight(f.legend)
	return f
}

// kvCases sets the profiles side by side on each case, since only there do they share a model and a prompt.
func kvCases(m medium, rows []kv.Row, section string, profiles []string) *sheet {
	measures := slices.DeleteFunc([]measure{latency(rows), memory(rows), quality(rows)},
		func(s measure) bool { return len(s.of(rows)) == 0 })
	if len(measures) == 0 {
		return nil
	}
	models := sortedSet(each(rows, func(row kv.Row) string { return row.Model }))
	short := m.labels(publicNames(models), 100)
	if len(models) == 1 { // its folder or organisation tells it from no other
		short = m.labels([]string{path.Base(models[0])}, 110)
	}
	caseOf := func(row kv.Row) string {
		return fmt.Sprintf("%s, %d tokens", short[slices.Index(models, row.Model)], row.Context)
	}
	cases, shown := slices.Compact(each(rows, caseOf)), sortedSet(each(rows, profileName))
	f := &sheet{
		title: "KV profiles case by case: " + section,
		about: "The latency, memory and quality of each KV-cache profile, by model and context, in the section " +
			section,
		panels: ruledPanels(cases, slices.Repeat([]int{1}, len(cases)),
			each(measures, func(s measure) axis { return s.axis })),
		legend: profileKeys(m, profiles, shown),
	}
	f.height = 110 + legendHeight(f.legend) + vg.Length(len(cases)*max(18, 8*len(shown)))
	for _, row := range rows {
		line, place := float64(slices.Index(cases, caseOf(row))), float64(slices.Index(shown, row.Name))
		y := 0.35 - line - 0.7*(place+0.5)/float64(len(shown))
		for i, s := range measures {
			estimate(f.panels[i].plot, s.scale, y, s.read(row), nil, slices.Index(profiles, row.Name))
		}
	}
	return f
}
