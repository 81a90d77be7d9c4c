package plots

import (
	"cmp"
	"fmt"
	"image/color"
	"strconv"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/moeval/moeval/results"
)

// What became of a problem, from the ref to the coder.
const (
	lost = iota
	gained
	bothRight
	bothPartly
	bothWrong
	failed
	fates
)

var fateColours = [fates]color.NRGBA{
	vermilion, blue, {160, 166, 175, 255}, {200, 204, 211, 255}, {236, 238, 241, 255}, ink,
}

func fate(outcome *results.Outcome) int {
	switch {
	case !outcome.Compared():
		return failed
	case *outcome.Delta < 0:
		return lost
	case *outcome.Delta > 0:
		return gained
	case *outcome.ScoreRef == 1 && *outcome.ScoreCoder == 1:
		return bothRight
	case *outcome.ScoreRef == 0 && *outcome.ScoreCoder == 0:
		return bothWrong
	}
	return bothPartly
}

// strip is the problems of one group, as squares.
type strip struct {
	name    string
	numbers []int // each problem's place in the result's list, from 1
	fates   []int
	counts  [fates]int
}

func strips(problems []results.Problem) (found []*strip) {
	named := map[string]*strip{}
	for i, problem := range problems {
		if named[problem.Group] == nil {
			named[problem.Group] = &strip{name: cmp.Or(problem.Group, "all problems")}
			found = append(found, named[problem.Group])
		}
		s, own := named[problem.Group], fate(problem.Outcome)
		s.numbers, s.fates = append(s.numbers, i+1), append(s.fates, own)
		s.counts[own]++
	}
	return found
}

// grid lays strips out between their names and their counts.
type grid struct {
	strips    []*strip
	names     vg.Length // the width of the names
	side      vg.Length // of a square, with its gap
	down, up  string
	perRow    int
	allHeight vg.Length
}

const (
	countsWidth = 100
	stripGap    = 5
	numberedAt  = 18 // the least side that has room for a number
)

func (g *grid) heightOf(s *strip) vg.Length {
	return max(10, g.side*vg.Length((len(s.fates)+g.perRow-1)/g.perRow)) + stripGap
}

// fit chooses the largest squares that keep the figure short.
func (g *grid) fit() {
	for _, s := range g.strips {
		g.names = max(g.names, labelStyle.Width(s.name)+8)
	}
	for _, g.side = range []vg.Length{24, 21, numberedAt, 14, 11, 8, 6, 5} {
		g.perRow, g.allHeight = int((figureWidth-2*margin-g.names-countsWidth)/g.side)/5*5, 0
		for _, s := range g.strips {
			g.allHeight += g.heightOf(s)
		}
		if g.allHeight <= max(200, 20*vg.Length(len(g.strips))) {
			return
		}
	}
}

func (g *grid) draw(canvas draw.Canvas) {
	top := canvas.Max.Y - 8
	name, note := labelStyle, noteStyle
	name.YAlign, note.YAlign = draw.YCenter, draw.YCenter
	longest := 0
	for _, s := range g.strips {
		longest = max(longest, min(g.perRow, len(s.fates)))
	}
	countsAt := canvas.Min.X + g.names + g.side*vg.Length(longest) + 8
	for _, s := range g.strips {
		middle := top - max(10, g.side)/2
		canvas.FillText(name, vg.Point{X: canvas.Min.X, Y: middle}, s.name)
		canvas.FillText(note, vg.Point{X: countsAt, Y: middle},
			fmt.Sprintf("%d %s, %d %s", s.counts[lost], g.down, s.counts[gained], g.up))
		for i, fate := range s.fates {
			corner := vg.Point{
				X: canvas.Min.X + g.names + g.side*vg.Length(i%g.perRow), Y: top - g.side*vg.Length(i/g.perRow),
			}
			side := g.side - max(0.72, g.side/12)
			canvas.SetColor(fateColours[fate])
			canvas.Fill(vg.Rectangle{Min: corner.Add(vg.Point{Y: -side}), Max: corner.Add(vg.Point{X: side})}.Path())
			if g.side >= numberedAt {
				style := centred(noteStyle)
				style.Color = ink
				if fate == lost || fate == gained || fate == failed {
					style.Color = color.White
				}
				canvas.FillText(style, corner.Add(vg.Point{X: side / 2, Y: -side / 2}), strconv.Itoa(s.numbers[i]))
			}
		}
		top -= g.heightOf(s)
	}
}

func flips(m medium, document results.Document, block *results.Block) *sheet {
	g := &grid{strips: strips(document.Problems(document.Benchmark(block))), down: "lost", up: "gained"}
	if block.Task == nil || block.Flips == nil || len(g.strips) == 0 {
		return nil
	}
	names := [fates]string{"lost", "gained", "both right", "same partial score", "both wrong", "FAILED request"}
	test := "McNemar"
	if block == document.LongBench || block.Generation != nil && block.Generation.Samples > 1 {
		g.down, g.up, test = "lower", "higher", "sign test"
		names[lost], names[gained] = "lower than the reference", "higher"
	}
	for i, label := range m.labels(each(g.strips, func(s *strip) string { return s.name }), 110) {
		g.strips[i].name = label
	}
	g.fit()
	title := "Problems lost and gained, a square for each"
	if block.Generation == nil {
		title = "Problems lost and gained in the quick check, which is not accuracy"
	}
	f := &sheet{title: fmt.Sprintf("%s (%s p = %.2g)", title, test, block.Flips.McNemarP), body: g.draw}
	for fate, name := range names {
		count := 0
		for _, s := range g.strips {
			count += s.counts[fate]
		}
		if count > 0 || fate == lost || fate == gained {
			f.legend = append(f.legend, explain(fmt.Sprintf("%s: %d", name, count), area{colour: fateColours[fate]}))
		}
	}
	if g := block.Generation; g != nil && g.Samples > 1 && g.FailedRef+g.FailedCoder > 0 {
		f.legend = append(f.legend, explain(failedRequests(g)))
	}
	f.about = "A square for each problem, coloured by whether this model lost it, gained it or left it unchanged"
	f.height = g.allHeight + 96
	return f
}
