package plots

import (
	"encoding/xml"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// drawing is an SVG, read back.
type drawing struct {
	ViewBox string `xml:"viewBox,attr"`
	Texts   []struct {
		X         float64 `xml:"x,attr"`
		Y         float64 `xml:"y,attr"`
		Size      float64 `xml:"font-size,attr"`
		Fill      string  `xml:"fill,attr"`
		Width     float64 `xml:"textLength,attr"`
		Transform string  `xml:"transform,attr"`
		Text      string  `xml:",chardata"`
	} `xml:"text"`
	Paths []struct {
		Fill string `xml:"fill,attr"`
		Data string `xml:"d,attr"`
	} `xml:"path"`
	Others []struct{ XMLName xml.Name } `xml:",any"`
}

// unfitForACard finds our own jargon, and the tests' paths.
var unfitForACard = regexp.MustCompile(`\b(coders?|refs?|probes?|nats|Pareto)\b|/home|/a/long|\.gguf`)

// read checks what every figure owes: well-formed and small SVG, whose texts suit a model card, and neither collide
// nor leave the page.
// It leaves the figures in MOEVAL_PLOTS if that is set, to be looked at.
func read(t *testing.T, figures []Figure, err error) map[string]drawing {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	if keep := os.Getenv("MOEVAL_PLOTS"); keep != "" {
		if err := saveFigures(filepath.Join(keep, t.Name()), figures); err != nil {
			t.Fatal(err)
		}
	}
	drawings := map[string]drawing{}
	for _, figure := range figures {
		content, err := figure.SVG()
		var d drawing
		if err == nil {
			err = xml.Unmarshal(content, &d)
		}
		if err != nil {
			t.Fatalf("%s: %v", figure.Name, err)
		}
		if _, twice := drawings[figure.Name]; twice || len(figure.Description) < 20 {
			t.Errorf("%s (%s) has a repeated name, or no description", figure.Name, figure.Description)
		}
		if len(content) > 80_000 || len(d.Others) != 1 || d.Others[0].XMLName.Local != "rect" {
			t.Errorf("%s has %d bytes, and the elements %v", figure.Name, len(content), d.Others)
		}
		for i, a := range d.Texts {
			if a.Transform == "" && (a.X < 0 || a.X+a.Width > float64(figureWidth)) {
				t.Errorf("%s: %q leaves the page", figure.Name, a.Text)
			}
			if unfit := unfitForACard.FindString(a.Text); unfit != "" {
				t.Errorf("%s: %q has %q", figure.Name, a.Text, unfit)
			}
			for _, b := range d.Texts[:i] {
				const rounding = 0.11 // of a coordinate
				sameLine := a.Transform+b.Transform == "" && math.Abs(a.Y-b.Y) < min(a.Size, b.Size)
				if sameLine && a.X+rounding < b.X+b.Width && b.X+rounding < a.X+a.Width {
					t.Errorf("%s: %q covers %q", figure.Name, a.Text, b.Text)
				}
			}
		}
		drawings[figure.Name] = d
	}
	return drawings
}

func (d drawing) has(part string) bool {
	for _, text := range d.Texts {
		if strings.Contains(text.Text, part) {
			return true
		}
	}
	return false
}

// middle returns the middle of the last text that reads so.
func (d drawing) middle(t *testing.T, wanted string) (x, y float64) {
	t.Helper()
	for _, text := range slices.Backward(d.Texts) {
		if text.Text == wanted {
			return text.X + text.Width/2, text.Y - 3
		}
	}
	t.Fatalf("no text %q among %v", wanted, d.Texts)
	return 0, 0
}

func TestNamesStayApart(t *testing.T) {
	long := "/models/" + strings.Repeat("organisation/", 9)
	for _, names := range [][]string{
		{"数学モデル", "数学モデルー", "数字モデル"},
		{long + "Q4_K_M/" + long + ".gguf", long + "Q5_K_M/" + long + ".gguf"},
		{"a" + long + "1" + long, "a" + long + "2" + long, "b"},
		{"same", "same"},
	} {
		for _, m := range []medium{pixels, browser} {
			labels := m.labels(names, 110)
			if len(slices.Compact(slices.Sorted(slices.Values(labels)))) != len(names) {
				t.Errorf("%q became %q", names, labels)
			}
			if slices.ContainsFunc(labels, func(label string) bool { return noteStyle.Width(label) > 110 }) {
				t.Errorf("%q do not fit", labels)
			}
		}
	}
	if got := pixels.legible("数é\n") + browser.legible("数é\u202e"); got != `\u6570é 数é\u202e` {
		t.Errorf("got %s", got)
	}
}

func TestZeroHasItsOwnPlaceOnALogScale(t *testing.T) {
	s := scaleFor("", "", []float64{0, 0.001, 1})
	if s.at(0.001) != -3 || s.at(0) >= -3 || s.ticks[0].Value != s.at(0) || s.ticks[0].Label != "0" {
		t.Errorf("got %+v", s)
	}
	if label := scaleFor("", "", []float64{1e-16, 1}).ticks[0].Label; label != "<1e-9" {
		t.Errorf("next to nothing is labelled %s", label)
	}
}
