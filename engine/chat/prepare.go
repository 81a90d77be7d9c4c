package chat

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	maxSourceBytes = 1 << 20 // some fifty times the longest published template
	maxTags        = 5000    // the library's time to compile grows with their square
)

// prepare rewrites a template so that the Jinja library renders it as Python's Jinja would. Each rewrite answers a
// difference that the library would pass over in silence:
//
//   - Its trimming reaches past a neighbouring tag, and it keeps the file's last newline. So trimming is done here
//     and all text becomes string literals, which leaves it nothing to trim.
//   - A variable set in a block outlives it, and in a loop's body survives into the next pass.
//   - Several string methods and filters ignore arguments or count bytes, and dict, subscripts and operators follow
//     other rules than Python's. They become functions of ours, or are refused in the forms in which they differ.
//   - It misreads some forms of set and of comparison, and cannot parse f(*x). They are refused where they are
//     reached.
//   - A macro that calls itself for ever would overflow the stack, from which Go cannot recover.
//   - Nothing bounds a rendering's time or memory. Every operand and statement is made to draw on a budget.
//
// Tags stay on their lines, so that errors point into the original.
func prepare(source string) (string, error) {
	if len(source) > maxSourceBytes {
		return "", fmt.Errorf("%d bytes is too long for a template: the limit is %d", len(source), maxSourceBytes)
	}
	parts, err := lex(source)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	var open blocks
	line := 1
	for i, p := range parts {
		if p.line > line {
			out.WriteString("{#" + strings.Repeat("\n", p.line-line) + "#}")
			line = p.line
		}
		switch {
		case p.kind == '{':
			out.WriteString(output(p.words))
		case p.kind == '%':
			tags, err := open.statement(parts[i:])
			if err != nil {
				return "", fmt.Errorf("line %d: %w", p.line, err)
			}
			out.WriteString(tags)
		case p.text != "":
			out.WriteString("{{ " + metered([]string{quote(p.text)}) + " }}")
		}
	}
	return out.String(), nil
}

// testsWithArgument may be written without brackets, as in "x is equalto 3", which the library cannot parse.
var testsWithArgument = strings.Fields("eq equalto ne lt le gt ge lessthan greaterthan sameas in")

// meteredMethods are those of growth.go.
var meteredMethods = strings.Fields("append insert update replace format")

func isOwnMethod(name string) bool {
	return stringMethods[name] != nil || mappingMethods[name] != nil || slices.Contains(meteredMethods, name)
}

var quotedInteger = regexp.MustCompile(`^"[-+]?\d+"$`)

// refused is the words of unsupported.
func refused(what string) []string { return []string{ownPrefix + "unsupported", "(", quote(what), ")"} }

func rewriteWords(original []string) []string {
	words := make([][]string, len(original)) // what stands for each
	for i := range original {
		words[i] = original[i : i+1]
	}
	at := func(i int) string {
		if i < 0 || i >= len(original) {
			return " "
		}
		return original[i]
	}
	for i, word := range original {
		isTest := at(i-1) == "is" || (at(i-1) == "not" && at(i-2) == "is")
		switch {
		case at(i-1) == "." && at(i+1) == "(" && isOwnMethod(word), at(i-1) == "|" && word == "replace":
			words[i-1], words[i] = []string{"|"}, []string{methodPrefix + word}
		case at(i-1) == "." && mappingMethods[word] != nil:
			words[i-1], words[i] = []string{"|"}, []string{methodPrefix + "member", "(", quote(word), ")"}
		case at(i-1) == "|" && word == "safe" && at(i+1) == "+": // Jinja would escape the other operand for HTML
			words[i+1] = slices.Concat([]string{"+"}, refused("adding to a text that is marked safe"), []string{"+"})
		case at(i-1) == "|" && (filters[word] != nil || textFilters[word] != nil):
			words[i] = []string{ownPrefix + word}
		case at(i-1) == "|" && (word == "selectattr" || word == "rejectattr") && at(i+3) == ")":
			words[i+3] = []string{",", `"truthy"`, ")"}
		case at(i+1) == ":" && quotedInteger.MatchString(word): // dictsort would take it for an integer
			words[i] = refused("a text of digits as a key")
		case word == "not" && at(i+1) == "in" && !isTest:
			words[i], words[i+1] = []string{"not in"}, nil
		case at(i-1) != "." && (word == "varargs" || word == "kwargs"):
			words[i] = refused(word)
		case word == "loop" && at(i+1) == "." && strings.HasPrefix(at(i+2), "depth"):
			words[i] = refused("loop.depth")
		case isTest && slices.Contains(testsWithArgument, word) && !strings.ContainsAny(at(i + 1)[:1], " ([{"):
			words[i+1] = []string{"(", original[i+1], ")"}
		}
	}
	return slices.Concat(words...)
}
