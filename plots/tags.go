package plots

import (
	"cmp"
	"image/color"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// tags names points. Each text stands beside its point, or if there is no room, at the end of a leader: a thin line.
type tags struct {
	points  plotter.XYs
	texts   []string        // an empty one leaves its point unnamed
	colours []color.NRGBA   // of the texts; nil for ink
	lines   [][2]plotter.XY // that texts should keep off; upright or level
}

const (
	markRoom  = 4 // around the middle of a mark
	tagHeight = 10
	besideGap = 6 // from the middle of a mark to a text that needs no leader
)

// tagLift centres capitals and digits, which stand below the middle of their line.
var tagLift = vg.Point{Y: 1}

// What each fault costs, as a leader's length in points that would be as bad.
const (
	costOfCovering    = 5000.0 // another text or a mark, or of leaving the plot
	costOfStrikingOut = 200.0  // a leader through a text or a mark
	costOfDoubt       = 60.0   // a text without a leader that is as near to another mark of its colour
	costOfCrossing    = 45.0   // a leader through another
	costOfLine        = 35.0   // a text on a line; a leader through one costs half
	costOfNeighbour   = 12.0   // a text beside a mark for which it cannot be taken
	costOfLeader      = 8.0
)

// spot is a place for a text.
type spot struct {
	box       vg.Rectangle
	leader    [2]vg.Point  // from the mark to the box
	hasLeader bool         // false right beside the mark
	reach     vg.Rectangle // holds the box and the leader
	cost      float64      // whatever the other texts do
}

func (t tags) Plot(canvas draw.Canvas, p *plot.Plot) {
	x, y := p.Transforms(&canvas)
	place := func(at plotter.XY) vg.Point { return vg.Point{X: x(at.X), Y: y(at.Y)} }
	marks := each(t.points, place)
	lines := each(t.lines, func(ends [2]plotter.XY) vg.Rectangle { return spanning(place(ends[0]), place(ends[1]), 1) })
	var named []int
	var choices [][]spot
	for i, text := range t.texts {
		if text != "" {
			isAlike := func(mark int) bool { return t.colours == nil || t.colours[mark] == t.colours[i] }
			spots := spotsAround(marks[i], tagStyle.Width(text))
			for j := range spots {
				spots[j].cost += spots[j].costAmong(canvas.Rectangle, marks, lines, isAlike)
			}
			slices.SortStableFunc(spots, func(a, b spot) int { return cmp.Compare(a.cost, b.cost) })
			named, choices = append(named, i), append(choices, spots)
		}
	}
	for j, chosen := range arrange(choices) {
		style, colour := centred(tagStyle), ink
		if t.colours != nil {
			colour = t.colours[named[j]]
		}
		style.Color = forText(colour)
		if chosen.hasLeader {
			from, to := chosen.leader[0], chosen.leader[1]
			from = from.Add(to.Sub(from).Scale(markRoom / distance(from, to)))
			canvas.StrokeLine2(draw.LineStyle{Color: style.Color, Width: 0.4}, from.X, from.Y, to.X, to.Y)
		}
		middle := chosen.box.Min.Add(chosen.box.Max).Scale(0.5)
		canvas.FillText(style, middle.Add(tagLift), t.texts[named[j]])
	}
}

// spotsAround lists places on rings around a mark. On a ring, those level with it read best.
func spotsAround(mark vg.Point, width vg.Length) (spots []spot) {
	const ways = 20
	half := vg.Point{X: width/2 + 1, Y: tagHeight / 2}
	for _, gap := range []vg.Length{besideGap, 12, 17, 23, 30, 38, 48, 60, 75, 95, 120, 150} {
		for way := range ways {
			sin, cos := math.Sincos(2 * math.Pi * float64(way) / ways)
			anchor := mark.Add(vg.Point{X: vg.Length(cos), Y: vg.Length(sin)}.Scale(gap))
			side := vg.Length(math.Round(min(1, max(-1, 10*cos)))) // 0 straight above and below
			centre := anchor.Add(vg.Point{X: side * half.X, Y: vg.Length(sin) * half.Y})
			s := spot{
				box:    vg.Rectangle{Min: centre.Sub(half), Max: centre.Add(half)},
				leader: [2]vg.Point{mark, anchor}, hasLeader: gap > besideGap,
				cost: float64(gap) + 3*math.Abs(sin) - cos,
			}
			if s.hasLeader {
				s.cost += costOfLeader
			}
			if s.hasLeader && side == 0 { // an upright leader looks like an interval
				s.cost += costOfLine
			}
			s.reach = vg.Rectangle{Min: spanning(mark, s.box.Min, 0).Min, Max: spanning(mark, s.box.Max, 0).Max}
			spots = append(spots, s)
		}
	}
	return spots
}

// costAmong is that of the faults against what does not move. isAlike tells the marks that have the text's colour.
func (s *spot) costAmong(
	within vg.Rectangle, marks []vg.Point, lines []vg.Rectangle, isAlike func(mark int) bool,
) (cost float64) {
	if nearest(within, s.box.Min) != s.box.Min || nearest(within, s.box.Max) != s.box.Max {
		cost += 2 * costOfCovering
	}
	for _, line := range lines {
		if overlap(s.box, line) {
			cost += costOfLine
		}
		if s.strikes(line) {
			cost += costOfLine / 2
		}
	}
	for i, mark := range marks {
		gap, isOwn := distance(mark, nearest(s.box, mark)), mark == s.leader[0]
		switch {
		case gap < markRoom:
			cost += costOfCovering
		case isOwn || gap > besideGap+3:
		case s.hasLeader || !isAlike(i):
			cost += costOfNeighbour
		default:
			cost += costOfDoubt
		}
		if !isOwn && s.strikes(spanning(mark, mark, markRoom-1)) {
			cost += costOfStrikingOut
		}
	}
	return cost
}

// costBeside is that of the faults between two texts.
func (s *spot) costBeside(other *spot) (cost float64) {
	if !overlap(s.reach, other.reach) {
		return 0
	}
	if overlap(s.box, other.box) {
		cost += costOfCovering
	}
	if s.strikes(other.box) || other.strikes(s.box) {
		cost += costOfStrikingOut
	}
	if s.hasLeader && other.hasLeader && cross(s.leader, other.leader) {
		cost += costOfCrossing
	}
	return cost
}

// strikes reports whether the leader goes through a box.
func (s *spot) strikes(box vg.Rectangle) bool {
	rising := [2]vg.Point{box.Min, box.Max}
	falling := [2]vg.Point{{X: box.Min.X, Y: box.Max.Y}, {X: box.Max.X, Y: box.Min.Y}}
	return s.hasLeader && (cross(s.leader, rising) || cross(s.leader, falling))
}

// arrange chooses one of each text's spots, which come cheapest first, so that together they cost little. Placed one by
// one, the first texts would wall the later ones in, so this anneals: it moves texts at random, and accepts ever fewer
// moves for the worse. The seed is fixed, so the same data give the same figure.
func arrange(choices [][]spot) []*spot {
	const movesForEach, hot, cold = 1500, 80.0, 1.0
	chosen := each(choices, func(spots []spot) *spot { return &spots[0] })
	costAt := func(text int, s *spot) float64 {
		cost := s.cost
		for other := range chosen {
			if other != text {
				cost += s.costBeside(chosen[other])
			}
		}
		return cost
	}
	crowded := false
	for text, s := range chosen {
		crowded = crowded || costAt(text, s) > s.cost
	}
	if !crowded {
		return chosen
	}
	random, moves := rand.New(rand.NewPCG(1, 2)), movesForEach*len(choices)
	for move := range moves {
		heat := hot * math.Pow(cold/hot, float64(move)/float64(moves))
		text, luck := move%len(choices), random.Float64()
		candidate := &choices[text][int(luck*luck*float64(len(choices[text])))]
		allowed := costAt(text, chosen[text]) + heat*random.ExpFloat64()
		if candidate.cost < allowed && costAt(text, candidate) < allowed {
			chosen[text] = candidate
		}
	}
	for text, spots := range choices { // each takes the best that the others leave
		for i := range spots {
			if costAt(text, &spots[i]) < costAt(text, chosen[text]) {
				chosen[text] = &spots[i]
			}
		}
	}
	return chosen
}

func spanning(a, b vg.Point, room vg.Length) vg.Rectangle {
	return vg.Rectangle{
		Min: vg.Point{X: min(a.X, b.X) - room, Y: min(a.Y, b.Y) - room},
		Max: vg.Point{X: max(a.X, b.X) + room, Y: max(a.Y, b.Y) + room},
	}
}

func overlap(a, b vg.Rectangle) bool {
	return a.Min.X < b.Max.X && b.Min.X < a.Max.X && a.Min.Y < b.Max.Y && b.Min.Y < a.Max.Y
}

// nearest returns the point of a box that is nearest to another.
func nearest(box vg.Rectangle, to vg.Point) vg.Point {
	return vg.Point{X: min(max(to.X, box.Min.X), box.Max.X), Y: min(max(to.Y, box.Min.Y), box.Max.Y)}
}

func distance(a, b vg.Point) vg.Length { return vg.Length(math.Sqrt(float64(a.Sub(b).Dot(a.Sub(b))))) }

// cross reports whether each of two segments has its ends on either side of the other.
func cross(a, b [2]vg.Point) bool {
	side := func(line [2]vg.Point, point vg.Point) vg.Length {
		along, to := line[1].Sub(line[0]), point.Sub(line[0])
		return along.X*to.Y - along.Y*to.X
	}
	return side(a, b[0])*side(a, b[1]) < 0 && side(b, a[0])*side(b, a[1]) < 0
}
