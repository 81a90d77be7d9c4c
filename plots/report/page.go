// Package report writes report.html and report.md.
//
// A command's report is a page: sections of sentences, tables and figures, all holding raw text. The two
// writers escape it. The HTML has everything; the Markdown is for a model card, and has only the parts marked
// Brief, without local paths or servers' addresses.
package report

import (
	"fmt"
	"slices"

	"github.com/moeval/moeval/plots"
	"github.com/moeval/moeval/results/page"
)

type sheet struct {
	Title, Subtitle string
	Sections        []section
	LastOfVerdict   int // the verdict takes the sections up to this one
	Footer          string
	names           publicNames
}

type section struct {
	Title string
	Parts []part
}

// part is one thing on a page. Exactly one field below Brief is set.
type part struct {
	Brief bool // it is in the Markdown too, which can show the first six kinds

	Sentence string
	Caution  string
	Note     string
	Tiles    []tile
	Table    *page.Table
	Caveats  []string

	Warnings []string
	Facts    []fact
	Figure   *plots.Figure
	Excerpt  *excerpt
	Pair     *pair
	Folded   *section // closed until the reader opens it
}

// tile is a headline figure.
type tile struct{ Label, Value, Interval string }

type fact struct{ Label, Value string }

// excerpt is a token after its context, with what the models expected there.
type excerpt struct {
	Title, Detail  string
	Context, Token string
	Choices        []fact // their values are tokens
}

// pair sets models' or profiles' answers side by side.
type pair struct {
	Title, Detail string
	Sides         []side
}

type side struct {
	Model, Verdict string
	Worse          bool
	Answer         string
	Token          bool // the answer is one token, whose white space matters
	Texts          []fact
}

// add appends a section, unless it has nothing to show.
func (p *sheet) add(title string, parts ...part) {
	if len(parts) > 0 {
		p.Sections = append(p.Sections, section{title, parts})
	}
}

func (p *sheet) render() (html, markdown []byte, err error) {
	if html, err = p.html(); err != nil {
		return nil, nil, err
	}
	return html, p.markdown(), nil
}

func sentence(format string, values ...any) part {
	return part{Brief: true, Sentence: fmt.Sprintf(format, values...)}
}

func caution(format string, values ...any) part {
	return part{Brief: true, Caution: fmt.Sprintf(format, values...)}
}

func note(format string, values ...any) part { return part{Note: fmt.Sprintf(format, values...)} }

// tables leaves out those without rows.
func tables(brief bool, all ...page.Table) (parts []part) {
	for _, t := range all {
		if len(t.Rows) > 0 && len(t.Columns) > 0 {
			parts = append(parts, part{Brief: brief, Table: &t})
		}
	}
	return parts
}

// facts leaves out those without a value.
func facts(all ...fact) part {
	return part{Facts: slices.DeleteFunc(all, func(f fact) bool { return f.Value == "" })}
}

func folded(title string, parts ...part) []part {
	if len(parts) == 0 {
		return nil
	}
	return []part{{Folded: &section{title, parts}}}
}

func pictures(all []plots.Figure) (parts []part) {
	for _, figure := range all {
		parts = append(parts, part{Figure: &figure})
	}
	return parts
}
