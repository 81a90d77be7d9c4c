package card

import (
	"maps"
	"regexp"

	"github.com/moeval/moeval/results/page"
)

// glossary gives moeval's own words, as its sentences and caveats use them, in those of model cards.
var glossary = map[string]string{
	"coder": "tested model", "coders": "tested models", "ref": "reference",
	"probe": "quick check", "probe score": "quick-check score",
	"teacher-forced": "immediate",
	"tier":           "expert usage group", "tiers": "expert usage groups",
	"Strata-Coder experts": "experts of this format",
}

// nats is the unit of a KLD, which model cards leave unsaid.
var nats = regexp.MustCompile(`(\d) nats\b`)

// PlainWords returns a function that words a text for the readers of model cards. It gives the names in the text their
// labels, within which it changes nothing.
func PlainWords(labels map[string]string) func(string) string {
	words := map[string]string{}
	for _, label := range labels {
		words[label] = label
	}
	maps.Copy(words, labels)
	maps.Copy(words, glossary)
	replace := page.WordReplacer(words)
	return func(text string) string { return replace(nats.ReplaceAllString(text, "$1")) }
}
