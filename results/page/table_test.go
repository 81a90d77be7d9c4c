package page

import (
	"bytes"
	"encoding/csv"
	"slices"
	"testing"

	"github.com/moeval/moeval/metrics"
)

var awkward = []string{
	"<script>alert(1)</script>", "a|b", `a\|b`, "`code`", "=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "two\nlines",
	"a\r\nb", `"quoted", comma`,
	"**bold** _it_ ~~out~~", "Q4_K_M", "[link](x) ![i](x)", "&amp;", "# head", "- item", "1. item", "---", "    code",
	"> quote", "日本語", `end\`, "\x1b[31m",
}

func ofTexts(texts ...string) Table {
	g := NewGrid(texts[0], texts[0])
	for _, text := range texts {
		g.Row().Text(texts[0], text).Number("n", OneDecimal, new(-0.125))
	}
	return g.Table().Named("names")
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
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", " =1": "' =1", "\t=1": `'\t=1`,
		"- item": "'- item", "---": "'---",
		"a\r\nb": "a\\r\nb", "\x1b[31m": `\x1b[31m`,
	}
	for _, text := range awkward {
		want, found := changed[text]
		if !found {
			want = text
		}
		if got := parse(t, CSV(ofTexts(text))); !slices.EqualFunc(got, [][]string{{want, "n"}, {want, "-0.125"}},
			slices.Equal) {
			t.Errorf("%q gave %q", text, got)
		}
	}
}

func TestStackedTablesAreOneRectangle(t *testing.T) {
	other := Table{Name: "other", Columns: []Column{{Title: "n"}, {Title: "table"},
		{Title: "95 %", Key: "ci", Kind: IntervalColumn}}, Rows: [][]Cell{
		{{Text: "x"}, {Text: "y"}, {Text: "?", Interval: &metrics.Interval{-1, 2.5}}}, {{}, {}, {}},
	}}
	want := [][]string{
		{"table", "a", "n", "table", "ci_low", "ci_high"}, {"names", "a", "-0.125", "", "", ""},
		{"other", "", "x", "y", "-1", "2.5"}, {"other", "", "", "", "", ""},
	}
	if got := parse(t, CSV(ofTexts("a"), other)); !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %q", got)
	}
}

func TestARowMayPassOverColumns(t *testing.T) {
	g := NewGrid("", "")
	g.Row().Label("name", "a").Count("last", 1).Interval(NoDecimals, &metrics.Interval{0, 2}).Text("empty", "")
	g.Row().Label("name", "b").Count("first", 5).Interval(NoDecimals, &metrics.Interval{4, 6}).Count("last", 3)
	want := "name,first,first_ci95_low,first_ci95_high,last,last_ci95_low,last_ci95_high\na,,,,1,0,2\nb,5,4,6,3,,\n"
	if got := string(CSV(g.Table())); got != want {
		t.Errorf("got %q", got)
	}
}
