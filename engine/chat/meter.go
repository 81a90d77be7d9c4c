package chat

import (
	"fmt"
	"slices"
	"strings"
)

// libraryPrefix begins the variables in which the library keeps its filters.
const libraryPrefix = "__filter_"

// meter rewrites an expression so that each operand passes through the budget, since the library has no hook for
// that. It follows the library's grammar, in which a filter binds as tightly as an attribute. What it does not
// understand it copies, for the library to refuse.
type meter struct {
	words []string
	spend string // the filter that pays for an operand
}

func metered(words []string) string {
	copies := 1 // each + and ~ copies all that stands before it
	for _, word := range words {
		if word == "+" || word == "~" {
			copies++
		}
	}
	m := &meter{words, fmt.Sprintf(" | %sspend(%d)", ownPrefix, copies)}
	return m.sequence()
}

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

var (
	sums        = strings.Fields("+ - ~")
	comparisons = strings.Fields("== != < > <= >= in")
	connectives = strings.Fields("and or not if else recursive")
	operators   = slices.Concat(sums, comparisons)
)

// sequence reads terms and what joins them, up to one of the given words.
func (m *meter) sequence(ends ...string) string {
	var out []string
	var previous string
	var afterTerm, compared bool
	for len(m.words) > 0 && !m.at(ends...) {
		word, wasAfterTerm := m.words[0], afterTerm
		afterTerm = false
		switch {
		case wasAfterTerm && word == "is":
			out = append(out, m.test())
			afterTerm = true
		case wasAfterTerm && word == "not" && m.next() == "in", wasAfterTerm && m.at(sums...):
			out = append(out, m.take())
			afterTerm = word == "not"
		case m.at("*", "**") && (previous == "," || previous == ""):
			out = append(out, ownPrefix+"spread =", unsupported(m.take()+" before an argument"), "or")
		case wasAfterTerm && m.at(comparisons...):
			if compared && previous != "not" { // the library would compare the first one's result
				out = append(out, "==", unsupported("a chain of comparisons"))
			}
			out = append(out, m.take())
			compared = true
		case wasAfterTerm && m.at(connectives...), word == "not" && !slices.Contains(operators, previous),
			isName(word) && m.next() == "=", !beginsTerm(word):
			out = append(out, m.take())
			compared = false
		default:
			term := m.term()
			if previous == "~" || m.at("~") {
				term = ownPrefix + "text(" + term + ")"
			}
			out = append(out, term)
			afterTerm = true
		}
		previous = out[len(out)-1]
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

func (m *meter) test() string {
	text := m.take()
	if m.at("not") {
		text += " " + m.take()
	}
	text += " " + m.take()
	if m.at("(") {
		text += m.bracketed()
	}
	return text
}

func (m *meter) term() string {
	text := m.operand()
	for m.at("*", "/", "//", "%", "**") {
		operator, right := m.take(), m.operand()
		if operator != "**" && m.at("**") {
			right += " " + m.take() + " " + m.operand()
		}
		switch operator {
		case "*":
			text = ownPrefix + "times(" + text + ", " + right + ")" + m.spend
		case "//", "%":
			text = fmt.Sprintf("%sdivide(%s, %s, %q)", ownPrefix, text, right, operator)
		default:
			text += " " + operator + " " + right
		}
	}
	return text
}

// operand reads signs, a value, and its attributes, items, calls and filters.
func (m *meter) operand() string {
	text := ""
	for m.at("+", "-") {
		text += m.take() + " "
	}
	if m.at("(", "[", "{") {
		text += m.bracketed()
	} else {
		text += m.take()
	}
	for {
		switch {
		case m.at(".") && m.next() != "" && isNumber(m.next()):
			m.take()
			text += " | " + ownPrefix + "item(" + m.take() + ")"
		case m.at("."):
			if len(m.words) > 2 && m.words[2] == "(" {
				text += m.spend
			}
			text += " " + m.take() + " " + m.take()
		case m.at("("):
			text += m.bracketed()
		case m.at("["):
			text += m.subscript()
		case m.at("|"):
			text += m.filter()
		default:
			return text + m.spend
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
	case costs[name] == nil:
		return m.spend + " | " + name + arguments
	case strings.HasPrefix(name, ownPrefix):
		return fmt.Sprintf("%s | %scostly(%q, %s, %s", m.spend, ownPrefix, name, name, arguments[1:])
	}
	return fmt.Sprintf("%s | %scostly(%q, %s, %s", m.spend, ownPrefix, name, libraryPrefix+name, arguments[1:])
}
