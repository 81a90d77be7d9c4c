package tokenizer

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A long text is encoded in parts, which must give the ids of the whole. So a text is cut only at a seam that every
// step of the pipeline can show to be harmless, whatever text lies beyond the few characters that it is shown.

// seam is a place between two characters, as one step of the pipeline sees it.
type seam struct {
	before rune
	after  string // at least one character
}

// seamCharacters is how much of what follows a seam is looked at. Each normal form uses one character up.
const seamCharacters = 4

func (s seam) next() rune {
	character, _ := utf8.DecodeRuneInString(s.after)
	return character
}

// rewritten is the seam after a change that treats each character alone. It is false if a side loses its text.
func (s seam) rewritten(change func(string) string) (seam, bool) {
	left, right := change(string(s.before)), change(s.after)
	last, _ := utf8.DecodeLastRuneInString(left)
	return seam{last, right}, left != "" && right != ""
}

// verdict is what a stage says of a cut at a seam.
type verdict int

const (
	// harmful: the stage may treat the two parts otherwise than the whole.
	harmful verdict = iota
	// passedOn: the stage gives the pieces of the whole, except that one may be in two. Later stages must agree.
	passedOn
	// natural: a piece of the whole ends there anyway, so no later stage can tell.
	natural
)

// mayCut reports whether the text before a seam, and then the text after it as a continuation, give the whole's ids.
func (t *Tokenizer) mayCut(raw seam) bool {
	normalised, harmless := t.normaliser.carry(raw)
	if !harmless || !t.stagesAllow(normalised) {
		return false
	}
	// An added token would start a new stretch, which the normaliser and the stages treat as a text of its own.
	return !t.raw.mayTouch(raw) && !t.normalised.mayTouch(normalised)
}

func (t *Tokenizer) stagesAllow(at seam) bool {
	at.after = string(at.next()) // no stage looks further
	return t.allowed.get(at, func() bool {
		for _, stage := range t.stages {
			var said verdict
			at, said = stage.judge(at)
			if said != passedOn {
				return said == natural
			}
		}
		return !t.model.mayJoin(at)
	})
}

// mayTouch reports whether a token, or the white space that it swallows, could span a seam or end at it.
func (s *addedSet) mayTouch(at seam) bool {
	return s.touched.get(at, func() bool {
		for _, token := range s.ends {
			if token.mayTouch(at) {
				return true
			}
		}
		return false
	})
}

func (token *addedToken) mayTouch(at seam) bool {
	agree := func(a, b string) bool { return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) }
	switch {
	case agree(token.text, at.after),
		token.stripLeft && agree(token.text, strings.TrimLeftFunc(at.after, unicode.IsSpace)),
		token.stripLeft && unicode.IsSpace(at.next()) &&
			strings.TrimLeftFunc(token.text, unicode.IsSpace) != token.text,
		token.stripRight && unicode.IsSpace(at.before):
		return true
	}
	for offset, character := range token.text {
		if character == at.before && agree(token.text[offset+utf8.RuneLen(character):], at.after) {
			return true
		}
	}
	return false
}

// mayJoin reports whether the two sides of a seam within a word could affect each other's tokens. A merge needs a
// token in which their characters stand side by side.
func (m *model) mayJoin(at seam) bool {
	if m.wholeWords || m.unigram != nil {
		return true
	}
	if m.spell {
		at, _ = at.rewritten(spellBytes)
	}
	left, right := at.before, at.next()
	lacksLeft, lacksRight := m.characterID(left) == none, m.characterID(right) == none
	if m.missing != dropMissingLate && (lacksLeft || lacksRight) && slices.Contains(m.byteIDs[:], none) {
		return true // a character that is dropped or unknown brings its neighbours together
	}
	if !m.missing.isLate() {
		// Byte fallback is spelt as in <0xE3>.
		if lacksLeft {
			left = '>'
		}
		if lacksRight {
			right = '<'
		}
	}
	return m.neighbours()[[2]rune{left, right}]
}

// findNeighbours lists the pairs of characters that stand side by side in some token.
func (m *model) findNeighbours() map[[2]rune]bool {
	pairs := map[[2]rune]bool{}
	for spelling := range m.ids {
		previous := rune(-1)
		for _, character := range spelling {
			pairs[[2]rune{previous, character}] = true
			previous = character
		}
	}
	return pairs
}
