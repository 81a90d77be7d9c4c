package plots

import (
	"regexp"
	"strings"

	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/label"
	"github.com/moeval/moeval/results/page"
)

// Figures are pasted into model cards. So they show no path, and call the ref "the original" and a coder a "model".

const separator = "  ·  " // between the facts of a subtitle

// modelName names a model on its own, such as "Qwen3-8B Q4_K_M".
func modelName(source string) string {
	title, short := label.Title(source), label.All([]label.Model{{Source: source}})[0].Text
	if short == title {
		return title
	}
	return title + " " + short
}

var folders = regexp.MustCompile(`^.*[/\\]`)

// dataName takes a list of sources too.
func (m medium) dataName(source string) string {
	if source == "sample" {
		return "sample data"
	}
	files := each(strings.Split(source, ", "), func(path string) string {
		return folders.ReplaceAllString(strings.TrimRight(path, `/\`), "")
	})
	return m.shorten(strings.Join(files, ", "), noteStyle, 130)
}

// publicNames are distinct, and keep a Hub repository's name whole.
func publicNames(sources []string) []string {
	names := page.Names{}
	names.AddDistinct(sources...)
	return each(sources, names.Add)
}

// withoutPaths shortens a document's name, which may hold the path that it was read from.
func withoutPaths(name, source string) string {
	names := page.Names{}
	names.AddPath(source)
	return names.Caveat(name)
}

var refWord = regexp.MustCompile(`(^|\s)ref(\s|'s|$)`)

// whyApart words the reasons for which a group is not ranked with the first.
func whyApart(c compare.Comparison, reasons []string) string {
	names := page.Names{}
	for _, group := range c.Groups {
		names[group.Ref] = modelName(group.Ref)
		names.Add(group.DataSource)
	}
	return refWord.ReplaceAllString(names.Caveat(strings.Join(reasons, "; ")), "${1}original${2}")
}
