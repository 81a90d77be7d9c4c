package tokenizer

import (
	"slices"

	"github.com/dlclark/regexp2/v2/syntax"
)

// contact says how a search for matches can meet the two characters of a seam.
type contact struct {
	// crosses: the matches in the two sides, each searched alone, may not be those in the whole.
	crosses bool
	// A match may end at the seam, or start there.
	mayEnd, mayStart bool
	// A match is sure to.
	ends, starts bool
}

// reach is what one node of a regular expression can do at a seam. Every field errs towards true.
//
// An attempt that has read the character before the seam, and can make nothing of the one after it, goes on just as
// if the text ended there. So the sides can be searched alone unless a node that can end with the first is followed
// by one that can start with the second, or an attempt can look behind its own start.
type reach struct {
	empty     bool // it can succeed without reading a character
	starts    bool // its first test can tell the character after the seam from the end of the text
	ends      bool // it can succeed with the character before the seam as the last that it read
	looksBack bool // it can test what lies before its start
	crosses   bool
}

func reachOf(node *syntax.RegexNode, before, after rune) reach {
	switch node.T {
	case syntax.NtOne, syntax.NtNotone, syntax.NtSet:
		return reach{starts: accepts(node, after), ends: accepts(node, before)}
	case syntax.NtOneloop, syntax.NtOnelazy, syntax.NtOneloopatomic,
		syntax.NtNotoneloop, syntax.NtNotonelazy, syntax.NtNotoneloopatomic,
		syntax.NtSetloop, syntax.NtSetlazy, syntax.NtSetloopatomic:
		return reach{starts: accepts(node, after), ends: accepts(node, before)}.repeated(node.M, node.N)
	case syntax.NtLoop, syntax.NtLazyloop:
		return reachOf(node.Children[0], before, after).repeated(node.M, node.N)
	case syntax.NtMulti:
		whole := reach{empty: true}
		for _, character := range node.Str {
			whole = whole.then(reach{starts: character == after, ends: character == before})
		}
		return whole
	case syntax.NtConcatenate, syntax.NtCapture, syntax.NtGroup, syntax.NtAtomic,
		syntax.NtEmpty, syntax.NtUpdateBumpalong:
		whole := reach{empty: true}
		for _, child := range node.Children {
			whole = whole.then(reachOf(child, before, after))
		}
		return whole
	case syntax.NtAlternate, syntax.NtNothing:
		var whole reach
		for _, child := range node.Children {
			whole = whole.or(reachOf(child, before, after))
		}
		return whole
	case syntax.NtPosLook, syntax.NtNegLook:
		return reachOfLook(node, before, after)
	case syntax.NtEol, syntax.NtEnd:
		return reach{empty: true, starts: true}
	case syntax.NtBol, syntax.NtBeginning:
		return reach{empty: true, looksBack: true}
	}
	return reach{crosses: true}
}

func reachOfLook(node *syntax.RegexNode, before, after rune) reach {
	body := node.Children[0]
	if node.Options&syntax.RightToLeft == 0 {
		ahead := reachOf(body, before, after)
		ahead.empty, ahead.ends = true, false
		return ahead
	}
	// A look at one character stays on its side of the seam, once the attempt has read a character.
	single := slices.Contains([]syntax.NodeType{syntax.NtOne, syntax.NtNotone, syntax.NtSet}, body.T)
	return reach{empty: true, looksBack: true, crosses: !single}
}

// accepts applies a node's test of one character. The parser has turned letters of any case into sets.
func accepts(node *syntax.RegexNode, character rune) bool {
	switch {
	case node.IsSetFamily():
		return node.Set.CharIn(character)
	case node.IsNotoneFamily():
		return character != node.Ch
	}
	return character == node.Ch
}

func (r reach) then(next reach) reach {
	return reach{
		empty:     r.empty && next.empty,
		starts:    r.starts || r.empty && next.starts,
		ends:      next.ends || next.empty && r.ends,
		looksBack: r.looksBack || r.empty && next.looksBack,
		crosses:   r.crosses || next.crosses || r.ends && next.starts,
	}
}

func (r reach) or(other reach) reach {
	return reach{
		empty:     r.empty || other.empty,
		starts:    r.starts || other.starts,
		ends:      r.ends || other.ends,
		looksBack: r.looksBack || other.looksBack,
		crosses:   r.crosses || other.crosses,
	}
}

func (r reach) repeated(least, most int) reach {
	r.empty = r.empty || least == 0
	r.crosses = r.crosses || most > 1 && r.ends && r.starts
	return r
}
