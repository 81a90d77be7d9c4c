package aime

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// origin says where an answer was found.
type origin int

const (
	nowhere origin = iota
	cutOffBox
	lastBox
	lastNumber
)

var (
	toLaTeX = strings.NewReplacer(
		"−", "-", "–", "-", "×", `\times `, "·", `\cdot `, "⋅", `\cdot `,
		"÷", `\div `, "√", `\sqrt `, "π", `\pi `, "≈", `\approx `,
		"\u00a0", " ", "\u2009", " ", "\u202f", " ",
		// Frames that some models draw in place of a box.
		"⎧", `\boxed{`, "⎫", "}", "⟦", `\boxed{`, "⟧", "}", "⟪", `\boxed{`, "⟫", "}",
	)
	boxOpening   = regexp.MustCompile(`(?:boxed|fbox)\s*\{`)
	boxCutOff    = regexp.MustCompile(`\\(?:boxed|fbox)\s*$`)
	keptCommand  = regexp.MustCompile(`(?:\\?(?:boxed|fbox)|\\(?:textbf|mathbf|boldsymbol|bm|mathrm))\s*\{`)
	textCommand  = regexp.MustCompile(`\\text\s*\{`)
	markdownBold = regexp.MustCompile(`(^|[^\d)}])(?:\*\*([^*]+)\*\*|__([^_]+)__)`)
	decoration   = regexp.MustCompile(`\\\\|\\?\$|\\[()\[\],;:! ]|[~&°]|` +
		`\^\s*(?:\\circ|\{\s*\\circ\s*\})|\\(?:begin|end)\{align(?:ed|\*)?\}`)
	command       = regexp.MustCompile(`\\[a-zA-Z]+`)
	sizingCommand = regexp.MustCompile(`^\\(?:left|right|[bB]igg?[lr]?|(?:display|text|script)style|` +
		`[lL]arge|[hH]uge|small|q?quad|bf|degree)$`)
	digitComma = regexp.MustCompile(`(\d)(?:,|\{,\})(\d)`)
	word       = regexp.MustCompile(`[\p{L}\p{N}_]+`)
)

// longestAnswer bounds, in bytes, what is evaluated and what is shown.
const longestAnswer = 1000

// extract finds the answer in what follows a reply's thinking. A number comes in lowest terms; anything
// else as it was written, less its decoration. truncated says that the reply is known to have been cut off.
func extract(text string, truncated bool) (answer string, from origin) {
	text = toLaTeX.Replace(text)
	content, from, replaces := findLastBox(text, truncated)
	if from == cutOffBox {
		return "", cutOffBox
	}
	if value := bare(content); value != "" {
		return canonical(value), lastBox
	}
	if replaces { // a box of text has withdrawn an answer, and no number outside it can stand for a new one
		return canonical(cmp.Or(findLastNumber(content), inWords(content))), lastBox
	}
	if number := findLastNumber(text); number != "" {
		return canonical(number), lastNumber
	}
	return "", nowhere
}

// findLastNumber returns the last run of digits that stands as a word, or "".
func findLastNumber(text string) string {
	for _, found := range slices.Backward(word.FindAllString(unwrapBold(text), -1)) {
		if strings.Trim(found, "0123456789") == "" {
			return found
		}
	}
	return ""
}

// closings maps the place of each opening brace to that of its closing one, if it has one.
func closings(text string) map[int]int {
	closing, open := map[int]int{}, []int{}
	for at := 0; at < len(text); at++ {
		switch {
		case text[at] == '\\':
			at++ // an escaped brace is no group
		case text[at] == '{':
			open = append(open, at)
		case text[at] == '}' && len(open) > 0:
			closing[open[len(open)-1]] = at
			open = open[:len(open)-1]
		}
	}
	return closing
}

// findLastBox returns the content of the last box that lies within no other, and is no mere mention of a box.
// replaces says that an earlier box holds a number.
func findLastBox(text string, truncated bool) (content string, from origin, replaces bool) {
	closing, done, numbered := closings(text), 0, false
	for _, found := range boxOpening.FindAllStringIndex(text, -1) {
		if found[0] < done {
			continue
		}
		end, closed := closing[found[1]-1]
		switch {
		case closed && numbered && isAside(text[:found[0]], text[found[1]:end], text[end+1:]),
			closed && !numbered && isMention(text[:found[0]], text[found[1]:end]):
			done = end
		case closed:
			content, from, done = text[found[1]:end], lastBox, end
			replaces = numbered
			numbered = numbered || hasDigit(content)
		case truncated || leadsAnswer.MatchString(lastWords(text[:found[0]])) ||
			!isMention(text[:found[0]], text[found[1]:]):
			content, from = "", cutOffBox
		}
	}
	if found := boxCutOff.FindStringIndex(text); found != nil {
		if truncated || leadsAnswer.MatchString(lastWords(text[:found[0]])) {
			return "", cutOffBox, replaces
		}
	}
	return content, from, replaces
}

// removeCommands takes out each command that opening matches, with its braces, and unless keep is set
// with its content.
func removeCommands(text string, opening *regexp.Regexp, keep bool) string {
	closing, skip := closings(text), map[int]int{} // from one place to another
	for _, found := range opening.FindAllStringIndex(text, -1) {
		if end, closed := closing[found[1]-1]; closed && keep {
			skip[found[0]], skip[end] = found[1], end+1
		} else if closed {
			skip[found[0]] = end + 1
		}
	}
	var kept strings.Builder
	for at := 0; at < len(text); {
		if next, found := skip[at]; found {
			at = next
		} else {
			kept.WriteByte(text[at])
			at++
		}
	}
	return kept.String()
}

func unwrapBold(text string) string { return markdownBold.ReplaceAllString(text, "$1$2$3") }

// bare strips a box's content of all that does not change its value.
func bare(content string) string {
	content = unwrapBold(removeCommands(removeCommands(content, keptCommand, true), textCommand, false))
	content = command.ReplaceAllStringFunc(content, func(name string) string {
		if sizingCommand.MatchString(name) {
			return " "
		}
		return name
	})
	content = decoration.ReplaceAllString(content, "")
	for range 2 { // in 1,2,3 the matches overlap
		content = digitComma.ReplaceAllString(content, "$1$2")
	}
	content = content[strings.LastIndex(content, "=")+1:]
	if exact, _, found := strings.Cut(content, `\approx`); found {
		content = exact
	}
	return strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(content), "."))
}

func canonical(content string) string {
	if len(content) > longestAnswer {
		return strings.ToValidUTF8(content[:longestAnswer], "") + "…"
	}
	if value := evaluate(content); value != nil {
		return value.RatString()
	}
	return content
}
