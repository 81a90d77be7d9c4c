package chat

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// These keep the library's recursive parser and evaluator within the stack.
const (
	maxNesting = 200
	maxWords   = 1000 // in a tag, besides the literals, commas and colons of a table
)

// part is a stretch of literal text or one tag, with white space already trimmed as Jinja trims it.
type part struct {
	kind  byte     // '{' for an expression, '%' for a statement, 0 for text
	text  string   // of text
	words []string // of a tag; string literals are in the form that quote gives
	line  int      // counted from 1; where a tag starts
}

var (
	tagOpening = regexp.MustCompile(`\{[{%#][-+]?`)
	rawOpening = regexp.MustCompile(`^\s*raw\s*(-%\}\s*|%\})`)
	rawClosing = regexp.MustCompile(`\{%([-+]?)\s*endraw\s*([-+]?)%\}`)
	wordShape  = regexp.MustCompile(`^(?s:[A-Za-z_]\w*|\d+(\.\d+([eE][-+]?\d+)?)?|` +
		`\*\*|//|[=!<>]=|[-+*/%~|.,:=<>()\[\]{}]|` +
		`'(\\.|[^'\\])*'|"(\\.|[^"\\])*")`)
	lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// lexer cuts a template into parts, with trim_blocks and lstrip_blocks on, as transformers sets them.
type lexer struct {
	source string
	at     int
	parts  []part
}

func lex(source string) ([]part, error) {
	l := &lexer{source: strings.TrimSuffix(lineBreaks.Replace(source), "\n")}
	line, counted := 1, 0
	for tags := 0; ; tags++ {
		match := tagOpening.FindStringIndex(l.source[l.at:])
		if match == nil {
			return append(l.parts, part{text: l.source[l.at:]}), nil
		}
		if tags == maxTags {
			return nil, fmt.Errorf("it has more than %d tags, which is the limit", maxTags)
		}
		start, end := l.at+match[0], l.at+match[1]
		line, counted = line+strings.Count(l.source[counted:start], "\n"), start
		kind := l.source[start+1]
		l.text(start, kind, l.source[start+2:end])
		l.at = end
		if err := l.tag(kind, line); err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
	}
}

// text takes the text up to a tag of the given kind and sign.
func (l *lexer) text(end int, kind byte, sign string) {
	text := l.source[l.at:end]
	if sign == "-" {
		text = strings.TrimRightFunc(text, isSpace)
	} else if sign == "" && kind != '{' {
		lineStart := strings.LastIndexByte(text, '\n') + 1
		beginsLine := lineStart > 0 || l.at == 0 || l.source[l.at-1] == '\n'
		if beginsLine && strings.TrimFunc(text[lineStart:], isSpace) == "" {
			text = text[:lineStart]
		}
	}
	l.parts = append(l.parts, part{text: text})
}

// skipAfter passes over the white space that the end of a tag removes.
func (l *lexer) skipAfter(kind byte, sign string) {
	if sign == "-" {
		l.skipSpace()
	} else if sign == "" && kind != '{' && strings.HasPrefix(l.source[l.at:], "\n") {
		l.at++
	}
}

func (l *lexer) skipSpace() {
	l.at = len(l.source) - len(strings.TrimLeftFunc(l.source[l.at:], isSpace))
}

func (l *lexer) tag(kind byte, line int) error {
	rest := l.source[l.at:]
	if kind == '#' {
		comment, _, closed := strings.Cut(rest, "#}")
		if !closed {
			return errors.New("a comment is not closed")
		}
		l.at += len(comment) + 2
		sign := ""
		if strings.HasSuffix(comment, "-") || strings.HasSuffix(comment, "+") {
			sign = comment[len(comment)-1:]
		}
		l.skipAfter(kind, sign)
		return nil
	}
	if opening := rawOpening.FindString(rest); kind == '%' && opening != "" {
		l.at += len(opening)
		rest = l.source[l.at:]
		match := rawClosing.FindStringSubmatchIndex(rest)
		if match == nil {
			return errors.New("a raw block is not closed")
		}
		l.text(l.at+match[0], kind, rest[match[2]:match[3]])
		l.at += match[1]
		l.skipAfter(kind, rest[match[4]:match[5]])
		return nil
	}
	words, err := l.words(kind)
	l.parts = append(l.parts, part{kind: kind, words: words, line: line})
	return err
}

// words reads the inside of an expression or statement, and its end.
func (l *lexer) words(kind byte) ([]string, error) {
	closing, signs := "%}", []string{"", "-", "+"}
	if kind == '{' {
		closing, signs = "}}", signs[:2]
	}
	var words []string
	for depth, counted := 0, 0; depth <= maxNesting; {
		l.skipSpace()
		rest := l.source[l.at:]
		for _, sign := range signs {
			if depth == 0 && strings.HasPrefix(rest, sign+closing) {
				l.at += len(sign + closing)
				l.skipAfter(kind, sign)
				if len(words) == 0 {
					return nil, errors.New("a tag is empty")
				}
				return words, nil
			}
		}
		word := wordShape.FindString(rest)
		if word == "" {
			return nil, fmt.Errorf("a tag is not closed, or cannot be read at %.12q", rest)
		}
		if strings.HasPrefix(word, ownPrefix) || strings.HasPrefix(word, libraryPrefix) {
			return nil, fmt.Errorf("the name %.40s is reserved", word)
		}
		counted++
		if counted > maxWords {
			return nil, fmt.Errorf("a tag has more than %d words, which is the limit", maxWords)
		}
		l.at += len(word)
		switch word[0] {
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth--
			if depth < 0 {
				return nil, fmt.Errorf("%s closes no bracket", word)
			}
		case ',', ':':
			counted--
		case '\'', '"':
			word = quote(unescape(word[1 : len(word)-1]))
			if last := len(words) - 1; last >= 0 && isLiteral(words[last]) { // neighbouring literals are one
				word, words = strings.TrimSuffix(words[last], `"`)+word[1:], words[:last]
			} else {
				counted--
			}
		}
		words = append(words, word)
	}
	return nil, fmt.Errorf("brackets are nested too deeply: the limit is %d", maxNesting)
}

// isSpace is Python's str.isspace.
func isSpace(character rune) bool {
	return unicode.IsSpace(character) || (0x1C <= character && character <= 0x1F)
}

// unescape reads the inside of a string literal as Python does. An unknown escape stands for itself.
func unescape(literal string) string {
	var text strings.Builder
	for literal != "" {
		character, size := utf8.DecodeRuneInString(literal)
		if character == '\\' && len(literal) > 1 {
			if literal[1] == '\n' {
				literal = literal[2:]
				continue
			}
			if value, _, rest, err := strconv.UnquoteChar(literal, literal[1]); err == nil {
				character, size = value, len(literal)-len(rest)
			}
		}
		text.WriteRune(character)
		literal = literal[size:]
	}
	return text.String()
}

var quoting = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// quote writes a literal on one line, with only the escapes that the library knows.
func quote(text string) string { return `"` + quoting.Replace(text) + `"` }

func isLiteral(word string) bool { return word[0] == '"' }
