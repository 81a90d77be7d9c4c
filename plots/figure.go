package plots

import (
	"bytes"
	"cmp"
	"image/png"
	"slices"

	"gonum.org/v1/plot/vg/vgimg"
)

// Figure is a picture that is drawn when it is asked for.
type Figure struct {
	Name        string // of its files, without the extension
	Title       string
	Description string // one sentence, for those who cannot see it

	compose func(medium) *sheet
}

// gallery collects figures.
type gallery []Figure

// add leaves out a figure for which compose finds no data.
func (g *gallery) add(name string, subtitle func(medium) string, compose func(medium) *sheet) {
	whole := func(m medium) *sheet {
		f := compose(m)
		if f != nil {
			f.subtitle, f.height = subtitle(m), cmp.Or(f.height, figureHeight)
		}
		return f
	}
	if f := whole(browser); f != nil {
		*g = append(*g, Figure{name, f.title, f.about + ".", whole})
	}
}

// PNG draws the figure 1,600 pixels wide.
func (f Figure) PNG() ([]byte, error) {
	sheet := f.compose(pixels)
	canvas := vgimg.NewWith(vgimg.UseWH(figureWidth, sheet.height), vgimg.UseDPI(dotsPerInch))
	sheet.draw(canvas)
	var image bytes.Buffer
	err := png.Encode(&image, canvas.Image())
	return image.Bytes(), err
}

// SVG draws the figure as one svg element that refers to nothing outside it, and can stand in an HTML page.
func (f Figure) SVG() ([]byte, error) {
	sheet := f.compose(browser)
	canvas := newSVGCanvas(figureWidth, sheet.height)
	sheet.draw(canvas)
	return canvas.Bytes(f.Description)
}

func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func sortedSet[T cmp.Ordered](items []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}
