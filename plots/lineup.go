package plots

import (
	"cmp"
	"image/color"
	"slices"
	"strings"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"

	"github.com/moeval/moeval/internal/viewname"
	"github.com/moeval/moeval/results/compare"
)

// lineup is those of a group's runs that a figure shows. A run's label and colour are the same in all figures.
type lineup struct {
	m          medium
	group      compare.Group
	runs       []compare.Entry
	places     []int    // of each run in the group
	publishers []string // of the whole group; nil unless there are several
}

// mixPublisher sets the mixes off from all other runs.
const mixPublisher = "moeval mix"

// runsWith returns the runs that have a figure's data.
func runsWith(m medium, group compare.Group, has func(compare.Entry) bool) lineup {
	group.Entries = slices.Clone(group.Entries)
	for place, run := range group.Entries {
		if viewname.IsMix(run.Model) {
			group.Entries[place].Publisher = mixPublisher
		}
	}
	l := lineup{m: m, group: group}
	for place, run := range group.Entries {
		if has(run) {
			l.runs, l.places = append(l.runs, run), append(l.places, place)
		}
	}
	// In the order of the alphabet, colours do not change with the ranking.
	publishers := sortedSet(each(group.Entries, func(run compare.Entry) string { return run.Publisher }))
	if len(publishers) > 1 {
		if publishers[0] == "" {
			publishers = append(publishers[1:], "")
		}
		l.publishers = publishers
	}
	return l
}

// look returns that of a run's publisher.
func (l lineup) look(run int) int { return max(0, slices.Index(l.publishers, l.runs[run].Publisher)) }

// labels name the publishers too.
func (l lineup) labels(width vg.Length) []string {
	all := l.m.labels(each(l.group.Entries, func(run compare.Entry) string { return run.Label }), width)
	return each(l.places, func(place int) string { return all[place] })
}

// shortLabels leave the publishers to the colours, if there are enough of those.
func (l lineup) shortLabels(width vg.Length) []string {
	if len(l.publishers) > len(palette) {
		return l.labels(width)
	}
	short := func(run compare.Entry) string { return cmp.Or(run.ShortLabel, run.Label) }
	names := sortedSet(each(l.group.Entries, short))
	fitted := l.m.labels(names, width)
	return each(l.runs, func(run compare.Entry) string { return fitted[slices.Index(names, short(run))] })
}

// legend explains the marks of the publishers that are shown.
func (l lineup) legend() []entry { return l.explain(key) }

// legendOfColours is for a figure whose shapes mean something else.
func (l lineup) legendOfColours() []entry {
	return l.explain(func(name string, look int) entry {
		colour, _ := lookOf(look)
		return explain(name, area{colour: colour})
	})
}

func (l lineup) explain(as func(name string, look int) entry) (legend []entry) {
	for look, publisher := range l.publishers {
		if slices.ContainsFunc(l.runs, func(run compare.Entry) bool { return run.Publisher == publisher }) {
			legend = append(legend, as(l.m.shorten(cmp.Or(publisher, "others"), noteStyle, nameWidth), look))
		}
	}
	return legend
}

// tints gives each of the runs' labels its publisher's colour. It is nil for one publisher.
func (l lineup) tints(labels []string) map[string]color.Color {
	if l.publishers == nil {
		return nil
	}
	tints := map[string]color.Color{}
	for run := range l.runs {
		colour, _ := lookOf(l.look(run))
		tints[labels[run]] = forText(colour)
	}
	return tints
}

// rowPanels has a row for each run.
func (l lineup) rowPanels(axes ...axis) []panel {
	labels := l.labels(nameWidth)
	panels := rowPanels(labels, axes...)
	tint(&panels[0].plot.Y.Tick.Label, l.tints(labels))
	return panels
}

// qualify says what a figure of KLDs leaves out, and what they are not.
func (l lineup) qualify(f *sheet) *sheet {
	if slices.ContainsFunc(l.runs, func(run compare.Entry) bool { return run.LowerBound }) {
		f.note(l.m, "These KL divergences are lower bounds, from a server's most probable tokens, and are not ranked.")
	}
	return l.partial(f)
}

func (l lineup) partial(f *sheet) *sheet { return f.partial(l.m, len(l.runs), len(l.group.Entries)) }

// minus joins the two labels of a pair.
const minus = "  minus  "

// tinter sets some labels in colours of their own, also within a pair's. An axis has only one style for all its ticks.
type tinter struct {
	text.Handler
	tints map[string]color.Color
}

func tint(style *text.Style, tints map[string]color.Color) {
	if tints != nil {
		style.Handler = tinter{style.Handler, tints}
	}
}

func (t tinter) Draw(canvas vg.Canvas, line string, style text.Style, at vg.Point) {
	parts := []string{line}
	if second, first, isPair := strings.Cut(line, minus); isPair {
		parts = []string{second, minus, first}
	}
	at.X += vg.Length(style.XAlign) * style.Width(line)
	style.XAlign = text.XLeft
	for _, part := range parts {
		own := style
		own.Color = cmp.Or(t.tints[part], style.Color)
		t.Handler.Draw(canvas, part, own, at)
		at.X += style.Width(part)
	}
}
