package plots

import (
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/results/page"
)

var markup = []string{
	"<script>alert(1)</script>", "a|b", `a\|b`, "`code`", "=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "two\nlines",
	"a\r\nb", `"quoted", comma`,
	"**bold** _it_ ~~out~~", "Q4_K_M", "[link](x) ![i](x)", "&amp;", "# head", "- item", "1. item", "---", "    code",
	"> quote", "日本語", `end\`, "\x1b[31m",
}

// An independent parser must find each text whole, in the heading, the header, the cell and the note, and no other
// markup.
func TestMarkdownKeepsTextAsText(t *testing.T) {
	tags := regexp.MustCompile(`</?(h2|table|thead|tbody|tr|th|td|p)( [^>]*)?>`)
	for _, text := range markup {
		var p page.Page
		p.Add("").Table(page.Card, page.NewGrid(text, text).Row().Text(text, text).Numeral("n", "-0.1").Table())
		var got []string
		for _, piece := range tags.Split(string(render(t, Markdown(p))), -1) {
			piece = strings.Trim(piece, "\n")
			if strings.Contains(piece, "<") {
				t.Errorf("%q became markup: %s", text, piece)
			} else if piece != "" {
				got = append(got, html.UnescapeString(piece))
			}
		}
		shown := strings.NewReplacer("\n", `\n`, "\r", `\r`, "\t", `\t`, "\x1b", `\x1b`).Replace(text)
		if want := []string{shown, shown, "n", shown, "-0.1", shown}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
