package tokenizer

import (
	"strings"
	"unicode/utf8"
)

// sink takes a piece of text, never empty. first is true if the piece begins the whole input.
type sink func(text string, first bool) error

// stage is a step of pre-tokenisation.
type stage struct {
	// attach is given the next step, and returns a sink for the use of one goroutine.
	attach func(next sink) sink
	// judge says what a cut at a seam would do, and gives the seam as the next stage sees it.
	judge func(at seam) (seam, verdict)
}

// indifferent is the judge of a stage that changes no id.
func indifferent(at seam) (seam, verdict) { return at, passedOn }

// behaviour says what a split does with the matches.
type behaviour int

const (
	isolated behaviour = iota
	removed
	mergedWithPrevious
	mergedWithNext
	contiguous
)

var behaviours = map[string]behaviour{
	"Isolated": isolated, "Removed": removed, "MergedWithPrevious": mergedWithPrevious,
	"MergedWithNext": mergedWithNext, "Contiguous": contiguous,
}

// joins says whether a stretch continues the piece before it, given which of the two are matches.
func (b behaviour) joins(previous, current bool) bool {
	switch b {
	case mergedWithPrevious:
		return current && !previous
	case mergedWithNext:
		return previous && !current
	case contiguous:
		return previous == current
	default:
		return false
	}
}

// split cuts text into matches and the stretches between them. With invert, those swap roles.
func split(find finder, how behaviour, invert bool) stage {
	attach := func(next sink) sink {
		s := &splitter{finder: find, how: how, invert: invert, next: next}
		s.onMatch = s.match
		return s.run
	}
	judge := func(at seam) (seam, verdict) {
		met := find.meet(at.before, at.next())
		switch {
		case met.crosses:
			return at, harmful
		case (how == isolated || how == removed) && (met.ends || met.starts),
			how == mergedWithNext && !invert && met.starts:
			return at, natural
		}
		return at, passedOn
	}
	return stage{attach, judge}
}

type splitter struct {
	finder
	how     behaviour
	invert  bool
	next    sink
	onMatch func(start, end int) // match, bound once
	scratch []rune

	text       string
	first      bool
	start, end int  // the piece being gathered
	wasMatch   bool // of its last stretch
	err        error
}

func (s *splitter) run(text string, first bool) error {
	s.text, s.first, s.start, s.end, s.wasMatch, s.err = text, first, 0, 0, false, nil
	if err := s.find(text, &s.scratch, s.onMatch); err != nil {
		return err
	}
	if s.end < len(text) {
		s.stretch(len(text), s.invert)
	}
	s.flush()
	s.text = ""
	return s.err
}

func (s *splitter) match(start, end int) {
	if start > s.end {
		s.stretch(start, s.invert)
	}
	s.stretch(end, !s.invert)
}

func (s *splitter) stretch(end int, isMatch bool) {
	if !s.how.joins(s.wasMatch, isMatch) {
		s.flush()
	}
	s.end, s.wasMatch = end, isMatch
}

func (s *splitter) flush() {
	if s.end > s.start && s.err == nil && (s.how != removed || !s.wasMatch) {
		s.err = s.next(s.text[s.start:s.end], s.first && s.start == 0)
	}
	s.start = s.end
}

// rewrite is a stage that changes each piece without cutting it. Apart from what it puts before a piece, it treats
// each character alone.
func rewrite(change func(text string, first bool) string) stage {
	attach := func(next sink) sink {
		return func(text string, first bool) error { return next(change(text, first), first) }
	}
	judge := func(at seam) (seam, verdict) {
		left, right := change(string(at.before), false), change(at.after, false)
		if change(string(at.before)+at.after, false) != left+right {
			return at, harmful
		}
		last, _ := utf8.DecodeLastRuneInString(left)
		return seam{last, right}, passedOn
	}
	return stage{attach, judge}
}

func addPrefixSpace(text string, _ bool) string {
	if strings.HasPrefix(text, " ") {
		return text
	}
	return " " + text
}

// markSpaces writes spaces as the mark, and puts one before each piece ("always"), the first ("first") or none.
func markSpaces(scheme string) stage {
	return rewrite(func(text string, first bool) string {
		text = strings.ReplaceAll(text, " ", spaceMark)
		if (scheme == "always" || (scheme == "first" && first)) && !strings.HasPrefix(text, spaceMark) {
			return spaceMark + text
		}
		return text
	})
}

// refuse is a stage that fails on any text.
func refuse(err error) stage {
	attach := func(sink) sink {
		return func(string, bool) error { return err }
	}
	return stage{attach, indifferent}
}
