package respond

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// markup is what copies of one problem differ in: diagrams' code, images, and LaTeX's commands.
	markup = regexp.MustCompile(`(?s)\[asy\].*?\[/asy\]|\\begin\{tikzpicture\}.*?\\end\{tikzpicture\}|` +
		`!\[[^\]]*\]\([^)]*\)|\\[A-Za-z]+`)
	// A term is a number, a Chinese character, a word, or a sign of arithmetic.
	termPattern = regexp.MustCompile(`\d+|\p{Han}|[^\P{L}\p{Han}]+|[-+*/^=<>]`)
)

func terms(text string) []string {
	return termPattern.FindAllString(strings.ToLower(markup.ReplaceAllString(text, " ")), -1)
}

// sameStatement reports whether a row's text can be the data's problem: that problem within a prompt, or another
// copy of it. Published copies of one problem differ in their markup and in a few words, but not in their numbers.
func sameStatement(own, wanted string) bool {
	const (
		fewTerms    = 15 // in a shorter problem, every term counts
		leastShared = 0.8
		sureBytes   = 40
	)
	if len(wanted) > sureBytes && strings.Contains(own, wanted) { // which spares cutting a long prompt into terms
		return true
	}
	longer, shorter := terms(own), terms(wanted)
	joined := func(terms []string) string { return " " + strings.Join(terms, " ") + " " }
	if len(shorter) == 0 || strings.Contains(joined(longer), joined(shorter)) {
		return true
	}
	if len(longer) < len(shorter) {
		longer, shorter = shorter, longer
	}
	if len(shorter) < fewTerms {
		return false
	}
	available, shared := map[string]int{}, 0
	for _, term := range longer {
		available[term]++
	}
	otherNumber := slices.ContainsFunc(shorter, func(term string) bool {
		return wholeNumber.MatchString(term) && available[term] == 0
	})
	for _, term := range shorter {
		if available[term] > 0 {
			available[term]--
			shared++
		}
	}
	return !otherNumber && float64(shared) >= leastShared*float64(len(shorter))
}
