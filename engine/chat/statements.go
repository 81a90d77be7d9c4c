package chat

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	step  = "{{ '' | " + ownPrefix + "step }}"
	enter = "{{ " + ownPrefix + "enter() }}" + step
	leave = "{{ " + ownPrefix + "leave() }}"
)

// blocks rewrites statements, and knows which of them are open.
type blocks struct{ open []block }

type block struct {
	words []string // of its opening tag
	// restore gives the variables that the block sets their earlier values, since the library lets them out.
	restore string
}

func expression(words []string) string { return metered(rewriteWords(words)) }

func output(words []string) string {
	return "{{ ( " + expression(words) + " ) | " + ownPrefix + "string }}"
}

// unsupported is an expression that ends the rendering. It stands where the library would go wrong in silence, and
// does no harm in a branch that is not taken, such as one for tools.
func unsupported(what string) string { return ownPrefix + "unsupported(" + quote(what) + ")" }

func tag(words ...string) string { return "{% " + strings.Join(words, " ") + " %}" }

// statement returns the tags that stand for the statement with which parts begins.
func (b *blocks) statement(parts []part) (string, error) {
	words := parts[0].words
	var own block // that the statement opens or closes
	var before string
	if last := len(b.open) - 1; last >= 0 && words[0] == "end"+b.open[last].words[0] {
		own, b.open = b.open[last], b.open[:last]
		before = own.restore
	} else if words[0] == "if" || opensScope(words) {
		own.words = words
		before, own.restore = keepVariables(parts)
		b.open = append(b.open, own)
	}
	if len(b.open) > maxNesting {
		return "", fmt.Errorf("blocks are nested too deeply: the limit is %d", maxNesting)
	}
	tags, err := rewriteStatement(words, own)
	return before + tags, err
}

func opensScope(words []string) bool {
	return slices.Contains([]string{"for", "macro", "call", "filter", "generation"}, words[0]) ||
		words[0] == "set" && !slices.Contains(words, "=")
}

// keepVariables returns the tags that save and restore what the block with which parts begins sets in its own scope.
func keepVariables(parts []part) (save, restore string) {
	opening := parts[0].words
	if slices.Contains([]string{"if", "macro", "call"}, opening[0]) {
		return "", "" // the library gives these the right scope
	}
	var saving, restoring strings.Builder
	kept := slices.Clone(opening[:max(slices.Index(opening, "in"), 0)]) // a loop's own variables need no keeping
	depth := 0
	for _, p := range parts[1:] {
		if p.kind != '%' {
			continue
		}
		words := p.words
		assigns := words[0] == "set" && (len(words) == 2 || len(words) > 2 && words[2] == "=")
		if assigns && depth == 0 && isName(words[1]) && !slices.Contains(kept, words[1]) {
			kept = append(kept, words[1])
			saved := fmt.Sprintf("%souter_%d_%s", ownPrefix, len(parts), words[1])
			saving.WriteString(tag("set", saved, "=", words[1], "|", ownPrefix+"step"))
			restoring.WriteString(tag("set", words[1], "=", saved, "|", ownPrefix+"step"))
		}
		if opensScope(words) {
			depth++
		} else if strings.HasPrefix(words[0], "end") && words[0] != "endif" {
			depth--
		}
		if depth < 0 {
			break
		}
	}
	return saving.String(), restoring.String()
}

func rewriteStatement(words []string, own block) (string, error) {
	switch words[0] {
	case "if", "elif":
		if len(words) == 1 {
			return "", errors.New("a condition is missing")
		}
		return tag(words[0], expression(words[1:])), nil
	case "for":
		return loop(words, own.restore)
	case "set":
		return assignment(words)
	case "macro":
		return macro(words)
	case "call":
		return callBlock(words)
	case "endmacro", "endcall":
		return leave + tag(words[0]), nil
	case "filter": // the library's own would drop the filter's arguments
		return step + tag("set", ownPrefix+"block"), nil
	case "endfilter":
		if own.words == nil {
			break
		}
		return tag("endset") + output(slices.Concat([]string{ownPrefix + "block", "|"}, own.words[1:])), nil
	case "else", "endif", "endfor", "endset", "break", "continue", "generation", "endgeneration":
		return tag(words[0]), nil
	}
	return "", fmt.Errorf("unknown statement %q", words[0])
}

// onlyNames keeps literals out of the parts of a tag that the library cuts up as plain text.
func onlyNames(words []string, punctuation ...string) bool {
	return len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool {
		return !isName(word) && !slices.Contains(punctuation, word)
	})
}

// loop also restores variables before each pass, as the last one may have ended with continue.
func loop(words []string, restore string) (string, error) {
	in := slices.Index(words, "in")
	if in < 0 || !onlyNames(words[1:in], ",", "(", ")") {
		return "", errors.New("a loop needs its variables, and then 'in'")
	}
	names := slices.DeleteFunc(slices.Clone(words[1:in]), func(word string) bool { return !isName(word) })
	items := expression(unpackInCondition(words[in+1:], names))
	return tag("for", strings.Join(names, ", "), "in", items) + step + restore, nil
}

// unpackInCondition mends the condition of a loop over pairs, in which the library gives the whole pair to the second
// name, and nothing to the first.
func unpackInCondition(words, names []string) (mended []string) {
	depth, inCondition := 0, false
	for i, word := range words {
		switch {
		case closers[word] != "":
			depth++
		case word == ")" || word == "]" || word == "}":
			depth--
		case word == "if" && depth == 0:
			inCondition = len(names) == 2
		}
		if at := slices.Index(names, word); inCondition && at >= 0 && words[i-1] != "." {
			mended = append(mended, names[1], "[", strconv.Itoa(at), "]")
		} else {
			mended = append(mended, word)
		}
	}
	return mended
}

func assignment(words []string) (string, error) {
	target, value := words[1:], ""
	equals := slices.Index(words, "=")
	if equals >= 0 {
		target = words[1:equals]
		value = "= " + expression(words[equals+1:])
	}
	if !onlyNames(target, ".", ",", "(", ")", "|") {
		return "", errors.New("set needs the name of a variable")
	}
	// The library reads "namespace.name" as text, so a dot has no spaces around it.
	text := step + tag("set", strings.ReplaceAll(strings.Join(target, " "), " . ", "."), value)
	switch {
	case equals >= 0 && len(target) == 3 && target[1] == ".": // the namespace may now hold itself
		text += tag("if", metered(target[:1])) + tag("endif")
	case len(target) > 1:
		text = "{{ " + unsupported("set "+strings.Join(target, " ")) + " }}" + text
	}
	return text, nil
}

// macro takes only constants and variables as defaults, since they are worked out before the macro counts as entered.
func macro(words []string) (string, error) {
	if len(words) < 4 || !isName(words[1]) || words[2] != "(" || words[len(words)-1] != ")" {
		return "", errors.New("a macro needs a name and a list of parameters")
	}
	words = slices.Clone(words)
	for i := 3; i < len(words)-1; i++ {
		switch word := words[i]; {
		case isLiteral(word) && words[i-1] == "=": // the library would take a comma in it for the parameter's end
			words[i] = strings.ReplaceAll(word, ",", `" ~ `+ownPrefix+`comma ~ "`)
		case (word == "[" || word == "{") && words[i+1] == closers[word]:
			i++
		case isName(word) && !isName(words[i-1]), isNumber(word), word == ",", word == "=", word == "-", word == ".":
		default:
			return "", errors.New("a macro's defaults must be constants or variables")
		}
	}
	return step + tag(words...) + enter, nil
}

// callBlock leaves the call itself bare, as the library hands the block only to a plain call.
func callBlock(words []string) (string, error) {
	name := 1
	if len(words) > 1 && words[1] == "(" {
		name = max(slices.Index(words, ")")+1, 1)
	}
	if name >= len(words) || !isName(words[name]) || !onlyNames(words[:name], ",", "(", ")") {
		return "", errors.New("call needs the name of a macro")
	}
	arguments := ""
	if rest := words[name+1:]; len(rest) > 1 && rest[0] == "(" && rest[len(rest)-1] == ")" {
		arguments = expression(rest[1 : len(rest)-1])
	} else if len(rest) > 0 {
		return "", errors.New("call takes a macro and its arguments, and nothing more")
	}
	return tag(strings.Join(words[:name+1], " "), "(", arguments, ")") + enter, nil
}
