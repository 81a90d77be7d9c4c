package plots

import (
	_ "embed" // the page's template and style
	"encoding/base64"
	"html/template"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/moeval/moeval/results/page"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed style.css
	pageStyle string
)

// HTML writes a page's report as one file that refers to nothing outside it.
func HTML(p page.Page, figures []Figure) (string, error) {
	p.Sections = page.Only(p.Sections, func(part page.Part) bool {
		return part.In&page.Report != 0 && (!part.Figures || len(figures) > 0)
	})
	short := p.Names.Replacer()
	p.Title, p.Subtitle = short(p.Title), short(p.Subtitle)
	// The links to the other sections follow the verdicts.
	evidence := slices.IndexFunc(p.Sections, func(section *page.Section) bool { return !section.Verdict })
	report, err := template.New("page").Funcs(template.FuncMap{
		"style":    func() template.CSS { return template.CSS(pageStyle) },
		"text":     func(text string) template.HTML { return visible(text, asLine) },
		"token":    func(text string) template.HTML { return visible(text, asToken) },
		"passage":  func(text string) template.HTML { return visible(text, asPassage) },
		"title":    func(text string) string { return strings.Map(replaceHidden, text) },
		"evidence": func() int { return evidence },
		"figures":  func() []Figure { return figures },
		"image":    embedded,
		"classes":  columnClasses,
		"stacks":   stacks,
		"setsOff":  setsOff,
		"under":    func(row []page.Cell, column int) string { return row[column+1].Text },
	}).Parse(pageTemplate)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = report.Execute(&out, p)
	return out.String(), err
}

// embedded is a figure as an img's source, where a browser runs and fetches nothing on its behalf.
func embedded(figure Figure) (template.URL, error) {
	svg, err := figure.SVG()
	return template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(svg)), err
}

// columnClasses lets a column wrap only if it has long texts, so that a narrow screen scrolls the rest.
func columnClasses(t *page.Table) (classes []string) {
	const longText = 24
	for i, column := range t.Columns {
		isLong := func(row []page.Cell) bool { return utf8.RuneCountInString(row[i].Text) > longText }
		class := "short"
		switch {
		case column.Kind == page.NumberColumn:
			class = "number"
		case column.Kind == page.IntervalColumn && i > 0 && classes[i-1] == "number":
			class = stacked
		case column.Kind == page.IntervalColumn:
			class = "interval"
		case slices.ContainsFunc(t.Rows, isLong):
			class = "long"
		}
		classes = append(classes, class)
	}
	return classes
}

// stacked is the class of an interval that a narrow screen shows under its number, not beside it.
const stacked = "interval beside"

func stacks(classes []string, column int) bool {
	return column+1 < len(classes) && classes[column+1] == stacked
}

type spacing int

const (
	asLine    spacing = iota
	asToken           // every space is marked
	asPassage         // line feeds and tabs lay it out
)

// hidden reports whether a character shows as nothing, passes for a space, or acts on its neighbours.
func hidden(character rune) bool {
	return character != ' ' && (!unicode.IsGraphic(character) ||
		unicode.In(character, unicode.Zs, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector))
}

func replaceHidden(character rune) rune {
	if hidden(character) {
		return utf8.RuneError
	}
	return character
}

// visible escapes a text. Hidden characters are spelled out in a style of their own, which tells a line feed
// from a backslash and an n.
func visible(text string, how spacing) template.HTML {
	var out strings.Builder
	for _, character := range text {
		switch {
		case character == ' ' && how == asToken:
			out.WriteString(`<span class="space"> </span>`)
		case (character == '\n' || character == '\t') && how == asPassage:
			out.WriteRune(character)
		case hidden(character):
			spelled := strings.Trim(strconv.QuoteRuneToASCII(character), "'")
			out.WriteString(`<span class="escape">` + spelled + `</span>`)
		default:
			out.WriteString(template.HTMLEscapeString(string(character)))
		}
	}
	return template.HTML(out.String())
}
