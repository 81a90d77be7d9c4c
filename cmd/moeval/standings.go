package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/results/label"
	"github.com/moeval/moeval/results/page"
)

// This file words the coders' figures while they are being measured.

const (
	// A coder is marked if it is farFactor times as far from the ref as one of at most its size, and if it is
	// far enough for that to matter.
	farFactor        = 10
	leastFarKLD      = 0.01
	leastFarDistance = 0.001 // of a cosine from 1

	farMark = "!"

	// A log gets the figures of all coders again when they rest on logGrowth times as much. In between, it gets those
	// of the fewInLog furthest.
	logGrowth = 4
	fewInLog  = 3
	logWidth  = 100
)

// standings are the latest figures of a run's coders.
type standings struct {
	coders map[string]contender // by the model's name
	// sets has an entry for each set of coders that are measured together.
	sets []*coderSet
}

type contender struct {
	label string
	model *llm.Model // whose size is read late, since a mix gets its own only during the run
}

type coderSet struct {
	stream.Interim
	// tabled is what the log's last table rested on, and logged what its last figures did.
	tabled, logged basis
}

// basis is what figures rest on.
type basis struct{ layers, scored int }

func (s *coderSet) basis() basis { return basis{s.Layers, s.Scored} }

// name labels the coders. given has the names that the user gave, by model.
func (s *standings) name(coders []llm.Model, given map[string]string) {
	var models []label.Model
	for _, coder := range coders {
		models = append(models, label.Model{Source: coder.Name, Given: given[coder.Name]})
	}
	s.coders = map[string]contender{}
	for index, own := range label.All(models) {
		s.coders[coders[index].Name] = contender{own.Text, &coders[index]}
	}
}

func (s *standings) labelOf(coder stream.Standing) string {
	return page.Escape(cmp.Or(s.coders[coder.Name].label, coder.Name))
}

// bytesOf returns the size of a coder's weights, or 0 if that is unknown.
func (s *standings) bytesOf(coder stream.Standing) int64 {
	if model := s.coders[coder.Name].model; model != nil {
		return model.Bytes
	}
	return 0
}

// take replaces the earlier figures of the same coders.
func (s *standings) take(interim stream.Interim) {
	furthestFirst := func(a, b stream.Standing) int {
		return cmp.Or(cmp.Compare(b.KLD, a.KLD), cmp.Compare(1-b.StateCosine, 1-a.StateCosine))
	}
	interim.Coders = slices.SortedStableFunc(slices.Values(interim.Coders), furthestFirst)
	for _, set := range s.sets {
		for _, earlier := range set.Coders {
			if slices.ContainsFunc(interim.Coders, func(own stream.Standing) bool { return own.Name == earlier.Name }) {
				set.Interim = interim
				return
			}
		}
	}
	s.sets = append(s.sets, &coderSet{Interim: interim})
}

func (s *coderSet) hasCosines() bool {
	return slices.ContainsFunc(s.Coders, func(coder stream.Standing) bool { return !math.IsNaN(coder.StateCosine) })
}

func (s *coderSet) hasFigures() bool { return len(s.Coders) > 0 && (s.Scored > 0 || s.hasCosines()) }

// heading names the figures of each row.
func (s *coderSet) heading() string {
	cosine := fmt.Sprintf("state cosine after %d of %d layers", s.Layers, s.Depth)
	if s.Scored == 0 {
		return "Partial: " + cosine
	}
	kld := fmt.Sprintf("mean KLD on %s of %s tokens", page.Thousands(s.Scored), page.Thousands(s.AllScored))
	state := "Partial: "
	if s.Scored == s.AllScored { // as while a later phase runs
		state = "Measured: "
	}
	return state + kld + page.If(s.hasCosines(), ", and last state cosine")
}

// figures has those that the heading names.
func (s *coderSet) figures(coder stream.Standing) (figures []string) {
	show := func(value float64, format page.Format) string {
		if math.IsNaN(value) {
			return "-"
		}
		return format(value)
	}
	if s.Scored > 0 {
		figures = append(figures, show(coder.KLD, page.ThreeDigits))
	}
	if s.hasCosines() {
		figures = append(figures, show(coder.StateCosine, page.Cosine))
	}
	return figures
}

// isFar reports whether a coder is far worse than one that is no larger. Cosines count only at the same layer, and
// only until there are KLDs, since a model with rotated states may yet be close.
func (s *standings) isFar(set *coderSet, coder stream.Standing) bool {
	for _, otherSet := range s.sets {
		for _, other := range otherSet.Coders {
			if bytes := s.bytesOf(other); bytes == 0 || bytes > s.bytesOf(coder) {
				continue
			}
			byKLD := coder.KLD > max(farFactor*other.KLD, leastFarKLD)
			byCosine := 1-coder.StateCosine > max(farFactor*(1-other.StateCosine), leastFarDistance)
			if byKLD || byCosine && set.Scored == 0 && set.Layers == otherSet.Layers {
				return true
			}
		}
	}
	return false
}

// legend explains the mark, if any coder of some sets has it.
func (s *standings) legend(sets []*coderSet, width int) []string {
	for _, set := range sets {
		if slices.ContainsFunc(set.Coders, func(coder stream.Standing) bool { return s.isFar(set, coder) }) {
			text := fmt.Sprintf("over %d times as far from the ref as a coder of its size or less", farFactor)
			return hang(farMark+" ", text, width)
		}
	}
	return nil
}

// cells has a row for each coder, all of one width and within the given one.
func (s *standings) cells(set *coderSet, width int) []string {
	const mostLabel, leastLabel = 40, 8
	labelWidth, figureWidths := 0, make([]int, 2)
	for _, coder := range set.Coders {
		labelWidth = max(labelWidth, columnsOf(s.labelOf(coder)))
		for index, figure := range set.figures(coder) {
			figureWidths[index] = max(figureWidths[index], 2+len(figure))
		}
	}
	const markWidth = 2
	labelWidth = min(labelWidth, mostLabel, max(width-markWidth-figureWidths[0]-figureWidths[1], leastLabel))
	var cells []string
	for _, coder := range set.Coders {
		cell := padTo(page.If(s.isFar(set, coder), farMark), markWidth)
		cell += padTo(cutTo(s.labelOf(coder), labelWidth), labelWidth)
		for index, figure := range set.figures(coder) {
			cell += padTo("  "+figure, figureWidths[index])
		}
		cells = append(cells, cell)
	}
	return cells
}

// inColumns sets cells of one width down columns. Those that do not fit are counted in the last line.
func inColumns(cells []string, width, height int) []string {
	const gap, easyRows = "   ", 8
	mostColumns := max((width+len(gap))/(columnsOf(cells[0])+len(gap)), 1)
	rows := max(min(len(cells), easyRows, height), (len(cells)+mostColumns-1)/mostColumns)
	var rest []string
	if rows > height {
		rows = max(height-1, 0)
		rest = []string{fmt.Sprintf("  and %d closer to the ref", len(cells)-rows*mostColumns)}
		cells = cells[:rows*mostColumns]
	}
	lines := make([]string, rows)
	for index, cell := range cells {
		lines[index%rows] += cell + gap
	}
	for index, line := range lines {
		lines[index] = strings.TrimRight(line, " ")
	}
	return append(lines, rest...)
}

// table lists every coder that has figures, as far as a number of lines allows.
func (s *standings) table(width, height int) []string {
	sets := slices.DeleteFunc(slices.Clone(s.sets), func(set *coderSet) bool { return !set.hasFigures() })
	return s.tableOf(sets, width, height)
}

func (s *standings) tableOf(sets []*coderSet, width, height int) (lines []string) {
	legend := s.legend(sets, width)
	// The smaller set comes first, and leaves the room that it does not need to the other.
	slices.SortStableFunc(sets, func(a, b *coderSet) int { return len(a.Coders) - len(b.Coders) })
	for index, set := range sets {
		heading := hang("", set.heading(), width)
		room := (height-len(legend)-len(lines))/(len(sets)-index) - len(heading)
		if room >= min(len(set.Coders), 2) {
			lines = slices.Concat(lines, heading, inColumns(s.cells(set, width), width, room))
		}
	}
	if lines == nil {
		return nil
	}
	return append(lines, legend...)
}

// isDue reports whether the figures rest on so much more that a log should have them all.
func (s *coderSet) isDue() bool {
	if s.Scored > 0 {
		return s.Scored >= logGrowth*s.tabled.scored
	}
	return s.Layers >= logGrowth*s.tabled.layers
}

// isNews reports whether a log should not wait for its next line: some coders have their first cosines or KLDs.
func (s *standings) isNews() bool {
	return slices.ContainsFunc(s.sets, func(set *coderSet) bool {
		return set.hasFigures() && (set.logged == basis{} || set.Scored > 0 && set.logged.scored == 0)
	})
}

// forLog returns the figures that have changed since it was last called.
func (s *standings) forLog() (lines []string) {
	var tabled, brief []*coderSet
	for _, set := range s.sets {
		switch {
		case !set.hasFigures() || set.basis() == set.logged:
			continue
		case len(set.Coders) > fewInLog && set.isDue():
			tabled, set.tabled = append(tabled, set), set.basis()
		default:
			brief, lines = append(brief, set), append(lines, s.inOneLine(set))
		}
		set.logged = set.basis()
	}
	lines = append(lines, s.tableOf(tabled, logWidth, math.MaxInt32)...)
	if s.legend(tabled, logWidth) == nil {
		lines = append(lines, s.legend(brief, logWidth)...)
	}
	return lines
}

// inOneLine has the furthest few.
func (s *standings) inOneLine(set *coderSet) string {
	var rows []string
	for _, coder := range set.Coders[:min(len(set.Coders), fewInLog)] {
		name := page.If(s.isFar(set, coder), farMark+" ") + s.labelOf(coder)
		rows = append(rows, name+" "+strings.Join(set.figures(coder), ", "))
	}
	if rest := len(set.Coders) - len(rows); rest > 0 {
		rows = append(rows, fmt.Sprintf("%d closer", rest))
	}
	return set.heading() + ": " + strings.Join(rows, "; ")
}
