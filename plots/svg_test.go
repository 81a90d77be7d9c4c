package plots

import (
	"image/color"
	"math"
	"strings"
	"testing"

	_ "gonum.org/v1/plot" // registers its fonts
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
)

func TestCanvas(t *testing.T) {
	canvas := newSVGCanvas(200, 100)
	canvas.SetColor(color.NRGBA{255, 0, 0, 255})
	for _, left := range []vg.Length{10, 50} {
		canvas.Fill(vg.Rectangle{Min: vg.Point{X: left, Y: 20}, Max: vg.Point{X: left + 5, Y: 30}}.Path())
	}
	face := font.DefaultCache.Lookup(font.Font{Typeface: "Liberation", Variant: "Sans"}, 10)
	canvas.Push()
	canvas.Rotate(math.Pi / 2)
	canvas.FillString(face, vg.Point{X: 40, Y: -7}, "数学")
	canvas.Pop()
	canvas.FillString(face, vg.Point{X: 1, Y: 2}, "</text><b>&")
	content, err := canvas.Bytes(`"quoted"`)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`<path fill="#ff0000" d="M10 80h5v-10h-5zM50 80h5v-10h-5z"/>`, `aria-label="&#34;quoted&#34;"`,
		`<text x="7" y="60"`, `textLength="20"`, `transform="rotate(-90 7 60)">数学<`,
		`<text x="1" y="98"`, `>&lt;/text&gt;&lt;b&gt;&amp;</text>`,
	} {
		if !strings.Contains(string(content), want) {
			t.Errorf("no %s in %s", want, content)
		}
	}

	canvas.Fill(vg.Rectangle{Max: vg.Point{X: vg.Length(math.NaN())}}.Path())
	if _, err := canvas.Bytes(""); err == nil {
		t.Error("wrote a point that is not a number")
	}
}
