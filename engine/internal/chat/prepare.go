package chat

import (
	"fmt"
	"slices"
	"strings"
)

// maxSourceBytes is some fifty times the longest published template.
const maxSourceBytes = 1 << 20

// prepare rewrites a template so that the Jinja library renders it as Python's Jinja would. Each rewrite answers a
// difference that the library would pass over in silence:
//
//   - Its trimming reaches past a neighbouring tag, and it keeps the file's last newline. So trimming is done here
//     and all text becomes string literals, which leaves it nothing to trim.
//   - A variable set in a loop's body survives into the next pass.
//   - Several string methods and filters ignore arguments or count bytes. They become filters of ours.
//   - A macro that calls itself for ever would overflow the stack, from which Go cannot recover.
//
// Tags stay on their lines, so that errors point into the original.
func prepare(source string) (string, error) {
	if len(source) > maxSourceBytes {
		return "", fmt.Errorf("%d bytes is too long for a template", len(source))
	}
	parts, err := lex(source)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	line := 1
	for i, p := range parts {
		if p.line > line {
			out.WriteString("{#" + strings.Repeat("\n", p.line-line) + "#}")
			line = p.line
		}
		switch {
		case p.kind == '{':
			fmt.Fprintf(&out, "{{ ( %s ) | %stext }}", rewriteWords(p.words), ownPrefix)
		case p.kind == '%':
			before, after := surroundings(parts[i:])
			fmt.Fprintf(&out, "%s{%% %s %%}%s", before, rewriteWords(p.words), after)
		case p.text != "":
			out.WriteString("{{ " + quote(p.text) + " }}")
		}
	}
	return out.String(), nil
}

// surroundings returns the tags that go before and after the statement with which parts begins.
func surroundings(parts []part) (before, after string) {
	switch words := parts[0].words; words[0] {
	case "macro":
		return "", "{{ " + ownPrefix + "enter() }}"
	case "endmacro":
		return "{{ " + ownPrefix + "leave() }}", ""
	case "for":
		targets := words[:max(slices.Index(words, "in"), 0)]
		for _, name := range assignedInLoop(parts[1:]) {
			if !slices.Contains(targets, name) {
				saved := fmt.Sprintf("%souter_%d_%s", ownPrefix, len(parts), name)
				before += fmt.Sprintf("{%% set %s = %s %%}", saved, name)
				after += fmt.Sprintf("{%% set %s = %s %%}", name, saved)
			}
		}
	}
	return before, after
}

// assignedInLoop lists the plain variables that a loop's body sets outside any inner loop.
func assignedInLoop(body []part) []string {
	var names []string
	depth := 0
	for _, p := range body {
		if p.kind != '%' {
			continue
		}
		switch words := p.words; {
		case words[0] == "for":
			depth++
		case words[0] == "endfor" && depth == 0:
			return names
		case words[0] == "endfor":
			depth--
		case words[0] == "set" && depth == 0 && (len(words) == 2 || (len(words) > 2 && words[2] == "=")):
			if !slices.Contains(names, words[1]) {
				names = append(names, words[1])
			}
		}
	}
	return names
}

// testsWithArgument may be written without brackets, as in "x is equalto 3", which the library cannot parse.
var testsWithArgument = strings.Fields("eq equalto ne lt le gt ge lessthan greaterthan sameas in")

func rewriteWords(original []string) string {
	words := slices.Clone(original)
	at := func(i int) string {
		if i < 0 || i >= len(original) {
			return " "
		}
		return original[i]
	}
	for i, word := range original {
		isTest := at(i-1) == "is" || (at(i-1) == "not" && at(i-2) == "is")
		switch {
		case at(i-1) == "." && at(i+1) == "(" && stringMethods[word] != nil:
			words[i-1], words[i] = "|", ownPrefix+"method_"+word
		case at(i-1) == "|" && filters[word] != nil:
			words[i] = ownPrefix + word
		case at(i-1) == "|" && (word == "selectattr" || word == "rejectattr") && at(i+3) == ")":
			words[i+3] = `, "truthy" )`
		case isTest && word == "sequence": // in Jinja, strings and mappings are sequences too
			words[i] = "iterable"
		case isTest && slices.Contains(testsWithArgument, word) && !strings.ContainsAny(at(i + 1)[:1], " ([{"):
			words[i+1] = "( " + words[i+1] + " )"
		}
	}
	// The library reads the target of "set namespace.name" as text, so a dot has no spaces around it.
	var out strings.Builder
	for i, word := range words {
		if i > 0 && word != "." && words[i-1] != "." {
			out.WriteByte(' ')
		}
		out.WriteString(word)
	}
	return out.String()
}
