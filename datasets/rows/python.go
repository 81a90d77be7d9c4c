package rows

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// pythonValue reads a list or a dictionary as Python or NumPy prints it, which is how pandas puts one into a table.
func pythonValue(text string, ordered bool) (any, bool) {
	p := printed{rest: text, ordered: ordered}
	value, ok := p.value(0)
	return value, ok && strings.TrimSpace(p.rest) == ""
}

// pythonTuple reads a tuple. One value in brackets, without a comma, is none.
func pythonTuple(text string) ([]any, bool) {
	items, opened := strings.CutPrefix(strings.TrimSpace(text), "(")
	items, closed := strings.CutSuffix(items, ")")
	if !opened || !closed {
		return nil, false
	}
	value, ok := pythonValue("["+items+"]", false)
	list, _ := value.([]any)
	if !ok || len(list) < 2 && !strings.HasSuffix(items, ",") {
		return nil, false
	}
	return list, true
}

type printed struct {
	rest    string
	values  int
	ordered bool // dictionaries become Members
}

var pythonWord = regexp.MustCompile(`^(None|nan|True|False|-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?)\b`)

func (p *printed) takes(mark string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimLeft(p.rest, " \t\r\n"), mark)
	return found
}

func (p *printed) value(depth int) (any, bool) {
	p.values++
	if p.values > maxValues {
		return nil, false
	}
	switch {
	case p.takes("["):
		return p.list(depth + 1)
	case p.takes("array(["):
		return p.array(depth + 1)
	case p.takes("{"):
		return p.dictionary(depth + 1)
	case p.takes("'"):
		return p.text('\'')
	case p.takes(`"`):
		return p.text('"')
	}
	const longestWord = 64
	word := pythonWord.FindString(p.rest[:min(len(p.rest), longestWord)])
	p.rest = p.rest[len(word):]
	switch word {
	case "None", "nan":
		return nil, true
	case "True", "False":
		return word == "True", true
	}
	return json.Number(word), word != ""
}

func (p *printed) list(depth int) (any, bool) {
	list := []any{}
	for depth <= maxDepth {
		if p.takes("]") {
			return list, true
		}
		value, ok := p.value(depth)
		// NumPy puts white space alone between items.
		spaced := p.rest != "" && strings.ContainsAny(p.rest[:1], " \r\n]")
		if !ok || !p.takes(",") && !spaced {
			break
		}
		list = append(list, value)
	}
	return nil, false
}

var arrayEnd = regexp.MustCompile(`^(,\s*dtype=\w+)?\)`)

// array reads on from "array([", as NumPy prints a list that lies within another value.
func (p *printed) array(depth int) (any, bool) {
	list, ok := p.list(depth)
	end := arrayEnd.FindString(p.rest)
	p.rest = p.rest[len(end):]
	return list, ok && end != ""
}

func (p *printed) dictionary(depth int) (any, bool) {
	object := NewMembers()
	for depth <= maxDepth {
		if closed := p.takes("}"); closed && p.ordered {
			return object, true
		} else if closed {
			return object.values, true
		}
		key, _ := p.value(depth)
		name, ok := key.(string)
		if !ok || !p.takes(":") {
			break
		}
		value, ok := p.value(depth)
		object.Set(name, value)
		if !ok || !p.takes(",") && !strings.HasPrefix(p.rest, "}") {
			break
		}
	}
	return nil, false
}

// text reads on from an opening quote. Python prints no escape that Go lacks, but its \xe9 is a character.
func (p *printed) text(quote byte) (any, bool) {
	var text []byte
	for p.rest != "" && p.rest[0] != quote {
		character, _, rest, err := strconv.UnquoteChar(p.rest, quote)
		if err != nil {
			return nil, false
		}
		text, p.rest = utf8.AppendRune(text, character), rest
	}
	if p.rest == "" {
		return nil, false
	}
	p.rest = p.rest[1:]
	return string(text), true
}
