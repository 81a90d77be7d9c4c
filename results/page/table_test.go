package page

import (
	"bytes"
	"encoding/csv"
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	markdownhtml "github.com/yuin/goldmark/renderer/html"

	"github.com/moeval/moeval/metrics"
)

var awkward = []string{
	"<script>alert(1)</script>", "a|b", `a\|b`, "`code`", "=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "two\nlines", "a\r\nb", `"quoted", comma`,
	"**bold** _it_ ~~out~~", "Q4_K_M", "[link](x) ![i](x)", "&amp;", "# head", "- item", "1. item", "---", "    code", "> quote", "日本語", `end\`, "\x1b[31m",
}

func ofTexts(texts ...string) Table {
	return Of("names", texts[0], texts[0], texts, Field[string]{Column{Title: texts[0]}, Text},
		Field[string]{Column{Title: "n", Kind: Numbers}, func(string) Cell { return Cell{Text: "-0.1", Number: new(-0.125)} }})
}

// An independent parser must find each text whole, in the heading, the header, the cell and the note, and no other markup.
func TestMarkdownKeepsTextAsText(t *testing.T) {
	parser := goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough), goldmark.WithRendererOptions(markdownhtml.WithUnsafe()))
	tags := regexp.MustCompile(`</?(h2|table|thead|tbody|tr|th|td|p)( [^>]*)?>`)
	for _, text := range awkward {
		var page bytes.Buffer
		if err := parser.Convert([]byte(ofTexts(text).Markdown(2)), &page); err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, piece := range tags.Split(page.String(), -1) {
			if strings.Contains(piece, "<") {
				t.Errorf("%q became markup: %s", text, piece)
			} else if piece = strings.Trim(piece, "\n"); piece != "" {
				got = append(got, html.UnescapeString(piece))
			}
		}
		shown := strings.NewReplacer("\n", `\n`, "\r", `\r`, "\t", `\t`, "\x1b", `\x1b`).Replace(text)
		if want := []string{shown, shown, "n", shown, "-0.1", shown}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func parse(t *testing.T, text []byte) [][]string {
	records, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return records
}

func TestCSVKeepsTextAsText(t *testing.T) {
	changed := map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", " =1": "' =1", "\t=1": `'\t=1`, "- item": "'- item", "---": "'---",
		"a\r\nb": "a\\r\nb", "\x1b[31m": `\x1b[31m`,
	}
	for _, text := range awkward {
		want, found := changed[text]
		if !found {
			want = text
		}
		if got := parse(t, CSV(ofTexts(text))); !slices.EqualFunc(got, [][]string{{want, "n"}, {want, "-0.125"}}, slices.Equal) {
			t.Errorf("%q gave %q", text, got)
		}
	}
}

func TestStackedTablesAreOneRectangle(t *testing.T) {
	other := Table{Name: "other", Columns: []Column{{Title: "n"}, {Title: "table"}, {Title: "95 %", Key: "ci", Kind: Intervals}}, Rows: [][]Cell{
		{Text("x"), Text("y"), Interval(&metrics.Interval{-1, 2.5}, func(float64) string { return "?" })}, {{}, {}, {}},
	}}
	want := [][]string{
		{"table", "a", "n", "table", "ci_low", "ci_high"}, {"names", "a", "-0.125", "", "", ""},
		{"other", "", "x", "y", "-1", "2.5"}, {"other", "", "", "", "", ""},
	}
	if got := parse(t, CSV(ofTexts("a"), other)); !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %q", got)
	}
}
