package card

import (
	"slices"

	"github.com/moeval/moeval/results/page"
)

// Outcome is what the paired test says of a row that is ranked behind another, or level with it.
type Outcome int

// The outcomes.
const (
	Untested Outcome = iota
	WithinNoise
	Identical
	Beaten // the difference is real
)

// choice sorts ranked rows that have sizes, by their places in Rows. Each list ascends in size.
type choice struct {
	best   []int // each is ranked above all others that are no larger
	others []loss
}

// loss is how a row stands to the rival that it does worst against, of those that are no larger.
type loss struct {
	row, rival int
	outcome    Outcome
}

func (r Result) choose() (c choice) {
	order := slices.DeleteFunc(r.bySize(1), func(index int) bool { return r.Rows[index].Size.Rounded() == 0 })
	if r.Compare == nil || len(order) < 2 {
		return c
	}
	for place, index := range order {
		isBehind := func(other int) bool { return r.Rows[other].Rank > r.Rows[index].Rank }
		rivals := slices.DeleteFunc(slices.Clone(order[:place]), isBehind)
		if len(rivals) == 0 {
			c.best = append(c.best, index)
			continue
		}
		slices.SortStableFunc(rivals, func(a, b int) int { return r.Rows[a].Rank - r.Rows[b].Rank })
		// Of rivals with the same outcome, this is the best ranked.
		rival := slices.MaxFunc(rivals, func(a, b int) int { return int(r.Compare(a, index) - r.Compare(b, index)) })
		c.others = append(c.others, loss{index, rival, r.Compare(rival, index)})
	}
	return c
}

// BeatenNames lists the rows that are really worse than one which is no larger.
func (r Result) BeatenNames() (names []string) {
	for _, other := range r.choose().others {
		if other.outcome == Beaten {
			names = append(names, r.Rows[other.row].Name)
		}
	}
	return names
}

// HasChoice reports whether ShowChoice speaks of every row.
func (r Result) HasChoice() bool {
	c := r.choose()
	return len(c.best)+len(c.others) == len(r.Rows)
}

// ShowChoice names the best row up to each size, and then says of every other how it stands to those that are no
// larger. It adds nothing unless two ranked rows have sizes.
func (r Result) ShowChoice(s *page.Section, in page.Forms) {
	c := r.choose()
	if len(c.best) == 0 {
		return
	}
	s.Say(in, "The "+r.Noun()+" with the "+r.merit()+" up to each size:")
	var best page.Facts
	for place, index := range c.best {
		row := r.Rows[index]
		doubt := r.doubt(index, c.best[:place])
		best = append(best, page.Fact{Label: row.Size.String(), Value: row.Name, Remark: doubt})
	}
	s.Facts(in, best)

	rival, tie := " a "+r.Noun()+" that is smaller or the same size", "The same KLD throughout as"
	if r.Method.Generated {
		tie = "The same score on every problem as"
	}
	for _, kind := range []struct {
		outcome         Outcome
		sentence, label string
	}{
		{Beaten, "Beaten by" + rival + ", by more than noise:", "By "},
		{Identical, tie + rival + ":", "As "},
		{WithinNoise, "Behind" + rival + ", but within noise:", "Behind "},
		{Untested, "Behind" + rival + ", with no test for noise:", "Behind "},
	} {
		var losers page.Grouping
		for _, other := range c.others {
			if other.outcome == kind.outcome {
				losers.Add(r.Rows[other.rival].Name, r.Rows[other.row].Name)
			}
		}
		var facts page.Facts
		for winner, names := range losers.All() {
			facts.Add(kind.label+winner, page.And(names))
		}
		s.Say(in, page.If(facts != nil, kind.sentence))
		s.Facts(in, facts)
	}
	s.Say(in, page.If(len(c.others) == 0, "No "+r.Noun()+" is beaten by a smaller one."))
	s.Note(in, page.If(r.Method.Generated && r.fills(columnNamed(meanColumn)),
		"A score can miss damage that the mean KLD shows."))
}

// merit is what ranks a row first.
func (r Result) merit() string {
	if r.Method.Generated {
		return "highest score"
	}
	return "lowest mean KLD"
}

// doubt names the smallest of some smaller rows from which no test has set one apart.
func (r Result) doubt(index int, smaller []int) string {
	for _, other := range smaller {
		if r.Compare(index, other) == WithinNoise {
			return "the smaller " + r.Rows[other].Name + " is within noise of it"
		}
	}
	untested := len(smaller) > 0 && r.Compare(index, smaller[len(smaller)-1]) == Untested
	return page.If(untested, "its lead has no test for noise")
}
