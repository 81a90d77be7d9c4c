package plots

import (
	"regexp"
	"strings"

	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/label"
	"github.com/moeval/moeval/results/page"
)

// Figures are pasted into model cards. So they show no path, and call the ref "the reference" and a coder a "model".

const separator = "  ·  " // between the facts of a subtitle

// modelName names a model on its own, such as "Qwen3-8B Q4_K_M".
func modelName(source string) string {
	if strings.HasPrefix(source, "http://") || strings.HasPrefix(source, "https://") {
		return page.Names{}.Add(source) // which says that it is on a server
	}
	title, short := label.Title(source), label.All([]label.Model{{Source: source}})[0].Text
	if short == title {
		return title
	}
	return title + " " + short
}

// dataName takes a list of sources too.
func (m medium) dataName(source string) string {
	if source == "sample" {
		return "sample data"
	}
	return m.shorten(strings.Join(each(strings.Split(source, ", "), page.LastElement), ", "), noteStyle, 130)
}

// publicNames are distinct, and keep a Hub repository's name whole.
func publicNames(sources []string) []string {
	names := page.Names{}
	names.AddDistinct(sources...)
	return each(sources, names.Add)
}

var refWord = regexp.MustCompile(`(^|\s)ref(\s|'s|$)`)

// whyApart words the reasons for which a group is not ranked with the first.
func whyApart(c compare.Comparison, reasons []string) string {
	names := page.Names{}
	for _, group := range c.Groups {
		names[group.Ref] = modelName(group.Ref)
		names.Add(group.DataSource)
	}
	return refWord.ReplaceAllString(names.Caveat(strings.Join(reasons, "; ")), "${1}reference${2}")
}
