package plots

import (
	"bytes"
	"cmp"
	"image/png"
	"os"
	"path/filepath"

	"gonum.org/v1/plot/vg/vgimg"

	"github.com/moeval/moeval/results"
)

// This file draws runs and comparisons, in one style, as PNG and SVG.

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

// Save writes each figure as dir/plots/NAME.png and NAME.svg.
func Save(figures []Figure, dir string) error {
	if len(figures) == 0 {
		return nil
	}
	dir = filepath.Join(dir, results.PlotsFolder)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	// One at a time: each canvas takes megabytes, and a run's --memory allows for one.
	var failure error
	for _, figure := range figures {
		path := filepath.Join(dir, figure.Name)
		failure = cmp.Or(failure, write(path+".png", figure.PNG), write(path+".svg", figure.SVG))
	}
	return failure
}

func write(path string, render func() ([]byte, error)) error {
	content, err := render()
	if err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o666)
}

func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
