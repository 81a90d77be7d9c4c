package llm

import (
	"regexp"
	"slices"
)

// Efforts are the levels of reasoning that templates and servers know, from the lowest.
var Efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

// usualEfforts are those that any model with levels is likely to tell apart.
var usualEfforts = []string{"low", "medium", "high"}

// NonsenseEffort is a level that nothing knows. It shows what becomes of a level that is not understood.
const NonsenseEffort = "no-such-level"

// AppliesEffort reports whether a chat template applies a level, and does not fall back on another. render returns
// the text of one chat at a level, or "" if that level is refused.
func AppliesEffort(level string, render func(level string) (string, error)) (bool, error) {
	texts := renderings{}
	for _, other := range append([]string{NonsenseEffort}, Efforts...) {
		text, err := render(other)
		if err != nil {
			return false, err
		}
		texts[other] = text
	}
	own := texts[level]
	if texts.names(own, level) {
		return true, nil
	}
	// A server may refuse nonsense before its template sees it. Then only another level's name shows a fall-back.
	standsIn := func(other string) bool { return texts[other] == own && texts.names(own, other) }
	if own == "" || texts[NonsenseEffort] == own || slices.ContainsFunc(Efforts, standsIn) {
		return false, nil
	}
	// A template that refuses a value has read it.
	return slices.ContainsFunc(usualEfforts, func(other string) bool { return texts[other] != own }), nil
}

// renderings holds one chat at each level.
type renderings map[string]string

// names reports whether a text has a level's name more often than another rendering does. That leaves out a word
// which the template writes at every level.
func (r renderings) names(text, level string) bool {
	name := regexp.MustCompile(`(?i)(^|[^a-z])` + regexp.QuoteMeta(level) + `($|[^a-z])`)
	count := func(text string) int { return len(name.FindAllStringIndex(text, -1)) }
	for _, other := range r {
		if other != "" && count(other) < count(text) {
			return true
		}
	}
	return false
}
