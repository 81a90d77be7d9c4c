package tokenizer

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// normaliser rewrites a stretch of text between added tokens.
type normaliser func(text string) (string, error)

func chain(steps []normaliser) normaliser {
	return func(text string) (string, error) {
		before := len(text)
		for _, step := range steps {
			var err error
			if text, err = step(text); err == nil {
				err = checkGrowth(before, len(text))
			}
			if err != nil {
				return "", err
			}
		}
		return text, nil
	}
}

func prepend(prefix string) normaliser {
	return func(text string) (string, error) {
		if text == "" {
			return "", nil
		}
		return prefix + text, nil
	}
}

func replace(find finder, replacement string) normaliser {
	return func(text string) (string, error) {
		var out strings.Builder
		out.Grow(len(text))
		var tooLong error
		done := 0
		err := find(text, new([]rune), func(start, end int) {
			if tooLong = cmp.Or(tooLong, checkGrowth(len(text), out.Len()+len(replacement))); tooLong == nil {
				out.WriteString(text[done:start])
				out.WriteString(replacement)
				done = end
			}
		})
		out.WriteString(text[done:])
		return out.String(), cmp.Or(err, tooLong)
	}
}

func strip(left, right bool) normaliser {
	return func(text string) (string, error) {
		if left {
			text = strings.TrimLeftFunc(text, unicode.IsSpace)
		}
		if right {
			text = strings.TrimRightFunc(text, unicode.IsSpace)
		}
		return text, nil
	}
}

// lowercase maps each character without regard to its neighbours. One of them becomes two.
func lowercase(text string) (string, error) {
	newer := library().NewerLower
	return strings.Map(func(character rune) rune {
		return cmp.Or(newer[character], unicode.ToLower(character))
	}, strings.ReplaceAll(text, "İ", "i\u0307")), nil
}

// normalForm applies NFC, NFD, NFKC or NFKD. x/text only finds the stretches that need work: its own output would
// differ from the library's, since it breaks up runs of over 30 marks and knows more characters.
func normalForm(form norm.Form) normaliser {
	decomposition := norm.NFD
	if form == norm.NFKC || form == norm.NFKD {
		decomposition = norm.NFKD
	}
	return func(text string) (string, error) {
		var out strings.Builder
		for {
			clean := form.QuickSpanString(text)
			if clean == len(text) && out.Len() == 0 {
				return text, nil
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
			if text = text[end:]; text == "" {
				return out.String(), nil
			}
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
		slices.SortStableFunc(characters[start:end], func(a, b classedRune) int { return cmp.Compare(a.class, b.class) })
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
