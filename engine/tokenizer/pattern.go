package tokenizer

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// wordClass is \w inside a class. Outside one, Oniguruma adds a few Latin-1 numbers.
const (
	wordClass     = `\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc}\p{Other_Alphabetic}`
	wordCharacter = `[` + wordClass + `²³¹¼½¾]`
	wordBoundary  = `(?:(?<=\w)(?!\w)|(?<!\w)(?=\w))`
)

var (
	groupOpening = regexp.MustCompile(`^\((\?(i:|i\)|:|=|!|>|<=|<!))?`)
	repeatCount  = regexp.MustCompile(`^\{(\d+(,\d*)?|,\d+)\}`)
	property     = regexp.MustCompile(`^\\([pP])\{(\^?)(\w+)\}`)
)

// translator rewrites a pattern from Oniguruma's syntax, which tokenizer.json uses, into regexp2's. Much that
// compiles under both means different things in them, so whatever is not known to carry over is refused.
type translator struct {
	rest string
	out  []byte
}

func translatePattern(pattern string) (string, error) {
	t := &translator{rest: pattern}
	var groups []int // where each open group starts in out
	atom := 0        // where the last thing that can be repeated starts in out
	for t.rest != "" {
		var err error
		switch count := repeatCount.FindString(t.rest); {
		case t.rest[0] == '(':
			opening := groupOpening.FindString(t.rest)
			if opening == "(" && strings.HasPrefix(t.rest, "(?") {
				return "", fmt.Errorf("the group %.4q is not supported", t.rest)
			}
			if opening == "(?i)" && len(t.out) > 0 {
				return "", errors.New("(?i) is supported only at the start")
			}
			if opening != "(?i)" {
				groups = append(groups, len(t.out))
			}
			t.copy(len(opening))
		case t.rest[0] == ')' && len(groups) > 0:
			atom = groups[len(groups)-1]
			groups = groups[:len(groups)-1]
			t.copy(1)
		case count != "":
			t.rest = t.rest[len(count):]
			t.write(strings.Replace(count, "{,", "{0,", 1))
			// To Oniguruma x{1,3}+ repeats x{1,3}, and x{2}? makes x{2} optional.
			if strings.HasPrefix(t.rest, "+") || (strings.HasPrefix(t.rest, "?") && !strings.Contains(count, ",")) {
				t.out = append(slices.Insert(t.out, atom, []byte("(?:")...), ')')
			}
		case t.rest[0] == '[':
			atom = len(t.out)
			err = t.class()
		case t.rest[0] == '\\':
			atom = len(t.out)
			err = t.escape(false)
		default:
			atom = len(t.out)
			t.copyCharacter()
		}
		if err != nil {
			return "", err
		}
	}
	return string(t.out), nil
}

func (t *translator) write(text string) { t.out = append(t.out, text...) }

func (t *translator) copy(size int) {
	t.write(t.rest[:size])
	t.rest = t.rest[size:]
}

func (t *translator) copyCharacter() {
	_, size := utf8.DecodeRuneInString(t.rest)
	t.copy(size)
}

func (t *translator) take(prefix string) bool {
	rest, found := strings.CutPrefix(t.rest, prefix)
	t.rest = rest
	return found
}

// class translates [...], in which a plain nested class is a union and a final &&[^...] is a subtraction.
func (t *translator) class() error {
	t.copy(1)
	negated := t.take("^")
	if negated {
		t.write("^")
	}
	if err := t.members(); err != nil {
		return err
	}
	if !negated && t.take("&&[^") {
		t.write("-[")
		if err := t.members(); err != nil {
			return err
		}
		if !t.take("]") {
			return errors.New("&& is supported only as [A&&[^B]]")
		}
		t.write("]")
	}
	if !t.take("]") {
		return errors.New("&& is supported only as [A&&[^B]]")
	}
	t.write("]")
	return nil
}

// members translates the inside of a class, up to its ] or &&.
func (t *translator) members() error {
	if t.take("]") {
		t.write(`\]`)
	}
	for depth := 0; ; {
		switch {
		case t.rest == "":
			return errors.New("a class is not closed")
		case strings.HasPrefix(t.rest, "&&"), t.rest[0] == ']' && depth == 0:
			if depth > 0 {
				return errors.New("&& is supported only as [A&&[^B]]")
			}
			return nil
		case strings.HasPrefix(t.rest, "[:"), strings.HasPrefix(t.rest, "[^"), strings.HasPrefix(t.rest, "[-"),
			strings.HasPrefix(t.rest, "-["), strings.HasPrefix(t.rest, "]-"),
			depth > 0 && strings.HasPrefix(t.rest, "-]"):
			return fmt.Errorf("%q inside a class is not supported", t.rest[:2])
		case t.take("["):
			depth++
		case t.take("]"):
			depth--
		case t.rest[0] == '\\':
			if err := t.escape(true); err != nil {
				return err
			}
		default:
			t.copyCharacter()
		}
	}
}

func (t *translator) escape(inClass bool) error {
	if match := property.FindStringSubmatch(t.rest); match != nil {
		t.rest = t.rest[len(match[0]):]
		return t.property(match[3], (match[1] == "P") != (match[2] == "^"), inClass)
	}
	if len(t.rest) < 2 {
		return errors.New("the pattern ends in a backslash")
	}
	letter := t.rest[1]
	switch {
	case letter == 'd' || letter == 'D':
		t.rest = t.rest[2:]
		return t.property("Nd", letter == 'D', inClass)
	case letter == 'w' && inClass:
		rest := t.rest[2:]
		t.rest = wordClass + rest
	case letter == 'w':
		return t.expand(wordCharacter)
	case letter == 'W' && !inClass:
		return t.expand("[^" + wordCharacter[1:])
	case letter == 'b' && !inClass:
		return t.expand(wordBoundary)
	case strings.IndexByte("sSrntfvxuAzZ", letter) >= 0:
		t.copy(2)
		if end := strings.IndexByte(t.rest, '}'); letter == 'x' && strings.HasPrefix(t.rest, "{") && end > 0 {
			t.copy(end + 1)
		}
	case letter >= utf8.RuneSelf || letter == '_' || letter == '\'' || letter == '<':
		t.rest = t.rest[1:] // a needless backslash, which regexp2 would refuse or read as a back-reference
	case isWordCharacter(rune(letter)):
		return fmt.Errorf("the escape %s is not supported", t.rest[:2])
	default:
		t.copy(2)
	}
	return nil
}

// expand replaces a two-character escape with the translation of its definition.
func (t *translator) expand(definition string) error {
	t.rest = t.rest[2:]
	translated, err := translatePattern(definition)
	t.write(translated)
	return err
}

// property writes \p{name}, with the characters that are too recent for Go's tables.
func (t *translator) property(name string, negated, inClass bool) error {
	var members strings.Builder
	newer := library().Newer
	for _, category := range slices.Sorted(maps.Keys(newer)) {
		if category == name || (len(category) == 2 && category[:1] == name) {
			for _, limits := range newer[category] {
				fmt.Fprintf(&members, "%c-%c", limits[0], limits[1])
			}
		}
	}
	members.WriteString(`\p{` + name + `}`)
	switch {
	case inClass && negated:
		return fmt.Errorf(`\P{%s} inside a class is not supported`, name)
	case inClass:
		t.write(members.String())
	case negated:
		t.write("[^" + members.String() + "]")
	default:
		t.write("[" + members.String() + "]")
	}
	return nil
}
