package chat

import (
	"fmt"
	"slices"
	"strings"
)

// libraryPrefix begins the variables in which the library keeps its filters.
const libraryPrefix = "__filter_"

// spend is the filter that pays for a value.
const spend = " | " + ownPrefix + "spend()"

// meter rewrites an expression so that each operand passes through the budget, since the library has no hook for
// that, and each operator becomes a call of operate. It follows Jinja's grammar. What it does not understand it
// copies, for the library to refuse.
type meter struct{ words []string }

func metered(words []string) string { return (&meter{words}).sequence() }

func (m *meter) at(choices ...string) bool {
	return len(m.words) > 0 && slices.Contains(choices, m.words[0])
}

// next returns the word after the one in hand, or "".
func (m *meter) next() string {
	if len(m.words) < 2 {
		return ""
	}
	return m.words[1]
}

func (m *meter) take() (word string) {
	if len(m.words) > 0 {
		word, m.words = m.words[0], m.words[1:]
	}
	return word
}

// sequence reads terms and what joins them, up to one of the given words.
func (m *meter) sequence(ends ...string) string {
	var out []string
	afterTerm := false
	for len(m.words) > 0 && !m.at(ends...) {
		word, wasAfterTerm := m.words[0], afterTerm
		afterTerm = false
		switch {
		case m.at("*", "**"):
			out = append(out, ownPrefix+"spread =", unsupported(m.take()+" before an argument"), "or")
		case wasAfterTerm && m.at("and", "or", "if", "else", "recursive"), word == "not",
			isName(word) && m.next() == "=", !beginsTerm(word):
			out = append(out, m.take())
		default:
			out = append(out, m.term(0))
			afterTerm = true
		}
	}
	return strings.Join(out, " ")
}

func isName(word string) bool {
	return word != "" && (word[0] == '_' || 'a' <= word[0]|0x20 && word[0]|0x20 <= 'z')
}

func isNumber(word string) bool { return '0' <= word[0] && word[0] <= '9' }

func beginsTerm(word string) bool {
	return isName(word) || isNumber(word) || strings.ContainsAny(word[:1], `"([{+-`)
}

// test reads one, and applies it to an operand.
func (m *meter) test(operand string) string {
	verb := m.take()
	if m.at("not") {
		verb += " " + m.take()
	}
	name := m.take()
	switch name {
	case "iterable", "sequence": // in Jinja, strings, mappings and what is undefined are both
		operand, name = operand+" | default([])", "iterable"
	case "number":
		operand += " | " + ownPrefix + "number()"
	}
	if m.at("(") {
		name += m.bracketed()
	}
	return "( " + operand + " " + verb + " " + name + " )"
}

// precedence lists the operators, those that bind most loosely first.
var precedence = [][]string{
	{"==", "!=", "<", ">", "<=", ">=", "in", "not in"}, {"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"},
}

// term reads operands, and the operators between them from some level of precedence on.
func (m *meter) term(level int) string {
	if level == len(precedence) {
		return m.operand(true)
	}
	text := m.term(level + 1)
	for count := 0; m.at(precedence[level]...); count++ {
		operator := m.take()
		if level == 0 && count > 0 {
			operator = "a chain of comparisons"
		}
		text = fmt.Sprintf("%soperate(%s, %s, %q)%s", ownPrefix, text, m.term(level+1), operator, spend)
	}
	return text
}

// operand reads a value, and its attributes, items and calls. Filters and tests apply only after a sign.
func (m *meter) operand(filtered bool) string {
	text := ""
	switch {
	case m.at("+", "-"):
		text = "( " + m.take() + " " + m.operand(false) + " )"
	case m.at("(", "[", "{"):
		text = m.bracketed()
	default:
		text = m.take()
	}
	for {
		switch {
		case m.at(".") && m.next() != "" && isNumber(m.next()):
			m.take()
			text += " | " + ownPrefix + "item(" + m.take() + ")"
		case m.at("."):
			if len(m.words) > 2 && m.words[2] == "(" {
				text += spend
			}
			text += " " + m.take() + " " + m.take()
		case m.at("("):
			text += m.bracketed()
		case m.at("["):
			text += m.subscript()
		case m.at("|") && (filtered || strings.HasPrefix(m.next(), methodPrefix)):
			text += m.filter()
		case m.at("is") && filtered:
			text = m.test(text + spend)
		default:
			return text + spend
		}
	}
}

var closers = map[string]string{"(": ")", "[": "]", "{": "}"}

func (m *meter) bracketed() string {
	opener := m.take()
	return opener + " " + m.sequence(closers[opener]) + " " + m.take()
}

func (m *meter) subscript() string {
	m.take()
	parts := []string{m.sequence(":", "]")}
	for m.at(":") {
		m.take()
		parts = append(parts, m.sequence(":", "]"))
	}
	m.take()
	if len(parts) == 1 {
		return " | " + ownPrefix + "item(" + parts[0] + ")"
	}
	each := 1
	if len(parts) > 2 { // with a step, the library also makes room for all that it counts
		each = itemBytes
	}
	for i, part := range parts {
		if part != "" {
			parts[i] = fmt.Sprintf("( %s ) | %sbound(%d)", part, ownPrefix, each)
		}
	}
	return " | " + ownPrefix + "touch()[ " + strings.Join(parts, " : ") + " ]"
}

func (m *meter) filter() string {
	m.take()
	name, arguments := m.take(), "( )"
	if m.at("(") {
		arguments = m.bracketed()
	}
	switch {
	case name == "length" || name == "count":
		return " | " + ownPrefix + "touch() | " + name + arguments
	case strings.HasPrefix(name, ownPrefix):
		return fmt.Sprintf("%s | %sapply(%q, %s, %s", spend, ownPrefix, name, name, arguments[1:])
	}
	return fmt.Sprintf("%s | %sapply(%q, %s, %s", spend, ownPrefix, name, libraryPrefix+name, arguments[1:])
}
