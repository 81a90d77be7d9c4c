package tokenizer

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// normaliser rewrites a stretch of text between added tokens, step by step. Nil leaves it as it is.
type normaliser []normalisingStep

type normalisingStep struct {
	apply func(text string) (string, error)
	// carry gives a seam as the next step sees it. It is false if a cut there may change the step's output.
	carry func(at seam) (seam, bool)
	// opens says that the step only adds to the start of a stretch, and so is left out for its later parts.
	opens bool
}

// apply rewrites a stretch, or if continues is set, a later part of one.
func (n normaliser) apply(text string, continues bool) (string, error) {
	before := len(text)
	for _, step := range n {
		if continues && step.opens {
			continue
		}
		var err error
		text, err = step.apply(text)
		if err == nil {
			err = checkGrowth(before, len(text))
		}
		if err != nil {
			return "", err
		}
	}
	return text, nil
}

func (n normaliser) carry(at seam) (_ seam, harmless bool) {
	for _, step := range n {
		at, harmless = step.carry(at)
		if !harmless {
			return at, false
		}
	}
	return at, true
}

func prepend(prefix string) normalisingStep {
	apply := func(text string) (string, error) {
		if text == "" {
			return "", nil
		}
		return prefix + text, nil
	}
	return normalisingStep{apply: apply, carry: func(at seam) (seam, bool) { return at, true }, opens: true}
}

func replace(search finder, replacement string) normalisingStep {
	apply := func(text string) (string, error) {
		var out strings.Builder
		out.Grow(len(text))
		var tooLong error
		done := 0
		err := search.find(text, new([]rune), func(start, end int) {
			tooLong = cmp.Or(tooLong, checkGrowth(len(text), out.Len()+len(replacement)))
			if tooLong == nil {
				out.WriteString(text[done:start])
				out.WriteString(replacement)
				done = end
			}
		})
		out.WriteString(text[done:])
		return out.String(), cmp.Or(err, tooLong)
	}
	carry := func(at seam) (seam, bool) {
		// Each character is known to stay, or to be a whole match. What follows the first doubt is forgotten.
		met := search.meet(at.before, at.next())
		if met.crosses || met.mayEnd {
			return at, false
		}
		known, previous := "", at.before
		for _, character := range at.after {
			met = search.meet(previous, character)
			switch {
			case met.starts:
				known += replacement
			case met.crosses || met.mayStart:
				return seam{at.before, known}, known != ""
			default:
				known += string(character)
			}
			previous = character
		}
		return seam{at.before, known}, known != ""
	}
	return normalisingStep{apply: apply, carry: carry}
}

func strip(left, right bool) normalisingStep {
	apply := func(text string) (string, error) {
		if left {
			text = strings.TrimLeftFunc(text, unicode.IsSpace)
		}
		if right {
			text = strings.TrimRightFunc(text, unicode.IsSpace)
		}
		return text, nil
	}
	carry := func(at seam) (seam, bool) {
		harmless := !unicode.IsSpace(at.before) && !unicode.IsSpace(at.next())
		at.after = strings.TrimRightFunc(at.after, unicode.IsSpace) // which may be where the stretch ends
		return at, harmless
	}
	return normalisingStep{apply: apply, carry: carry}
}

// lowercase maps each character without regard to its neighbours. One of them becomes two.
func lowercase() normalisingStep {
	lower := func(text string) string {
		newer := library().NewerLower
		return strings.Map(func(character rune) rune {
			return cmp.Or(newer[character], unicode.ToLower(character))
		}, strings.ReplaceAll(text, "İ", "i\u0307"))
	}
	return normalisingStep{
		apply: func(text string) (string, error) { return lower(text), nil },
		carry: func(at seam) (seam, bool) { return at.rewritten(lower) },
	}
}

// normalForm applies NFC, NFD, NFKC or NFKD.
func normalForm(form norm.Form) normalisingStep {
	stable := func(character rune) bool {
		if character < utf8.RuneSelf {
			return true
		}
		text := string(character)
		return form.PropertiesString(text).BoundaryBefore() && form.IsNormalString(text)
	}
	carry := func(at seam) (seam, bool) {
		// A character stays as it is if it is normal, and neither it nor the next combines with what precedes.
		known := 0
		for offset, character := range at.after {
			if !stable(character) {
				break
			}
			known = offset
		}
		return seam{at.before, at.after[:known]}, known > 0 && stable(at.before)
	}
	return normalisingStep{apply: func(text string) (string, error) { return toForm(text, form), nil }, carry: carry}
}

// toForm has x/text only find the stretches that need work: its own output would differ from the library's, since it
// breaks up runs of over 30 marks and knows more characters.
func toForm(text string, form norm.Form) string {
	decomposition := norm.NFD
	if form == norm.NFKC || form == norm.NFKD {
		decomposition = norm.NFKD
	}
	var out strings.Builder
	for {
		clean := form.QuickSpanString(text)
		if clean == len(text) && out.Len() == 0 {
			return text
		}
		// An ASCII character combines with nothing before it, so the text can be cut there.
		start := clean
		for start > 0 && (start == len(text) || text[start] >= utf8.RuneSelf) {
			start--
		}
		end := min(clean+1, len(text))
		for end < len(text) && text[end] >= utf8.RuneSelf {
			end++
		}
		out.WriteString(text[:start])
		characters := decompose(text[start:end], decomposition)
		if form != decomposition {
			characters = compose(characters)
		}
		for _, character := range characters {
			out.WriteRune(character.value)
		}
		text = text[end:]
		if text == "" {
			return out.String()
		}
	}
}

type classedRune struct {
	value    rune
	class    uint8 // canonical combining class
	combines bool  // may join an earlier character
}

func decompose(text string, form norm.Form) []classedRune {
	characters := make([]classedRune, 0, len(text))
	inert := library().Inert
	for offset, character := range text {
		if inert.contains(character) {
			characters = append(characters, classedRune{value: character})
			continue
		}
		parts := form.String(text[offset : offset+utf8.RuneLen(character)])
		for at, part := range parts {
			properties := norm.NFC.PropertiesString(parts[at:])
			characters = append(characters, classedRune{part, properties.CCC(), !properties.BoundaryBefore()})
		}
	}
	for start := 0; start < len(characters); start++ {
		end := start
		for end < len(characters) && characters[end].class != 0 {
			end++
		}
		byClass := func(a, b classedRune) int { return cmp.Compare(a.class, b.class) }
		slices.SortStableFunc(characters[start:end], byClass)
		start = end
	}
	return characters
}

func compose(characters []classedRune) []classedRune {
	out := characters[:0]
	starter := -1
	for _, character := range characters {
		last := len(out) - 1
		if character.combines && starter >= 0 && (starter == last || out[last].class < character.class) {
			if joined, ok := composePair(out[starter].value, character.value); ok {
				out[starter].value = joined
				continue
			}
		}
		if character.class == 0 {
			starter = len(out)
		}
		out = append(out, character)
	}
	return out
}

func composePair(first, second rune) (rune, bool) {
	pair := string([]rune{first, second})
	composed := norm.NFC.String(pair)
	joined, size := utf8.DecodeRuneInString(composed)
	// x/text looks pairs up by their low 16 bits, so its answer is checked by decomposing it again.
	return joined, size == len(composed) && !library().Inert.contains(joined) &&
		norm.NFD.String(composed) == norm.NFD.String(pair)
}
