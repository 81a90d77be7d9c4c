// Package figures draws runs and comparisons, in one style, as PNG and SVG.
package figures

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"

	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/moeval/moeval/internal/results/layout"
)

// Figure is a picture that is drawn when it is asked for.
type Figure struct {
	Name        string // of its files, without the extension
	Title       string
	Description string // one sentence, for those who cannot see it

	sheet    *sheet
	subtitle string
}

// PNG draws the figure 1,600 pixels wide.
func (f Figure) PNG() ([]byte, error) {
	canvas := vgimg.NewWith(vgimg.UseWH(figureWidth, cmp.Or(f.sheet.height, figureHeight)), vgimg.UseDPI(dotsPerInch))
	f.sheet.draw(canvas, f.subtitle)
	var image bytes.Buffer
	_, err := (vgimg.PngCanvas{Canvas: canvas}).WriteTo(&image)
	return image.Bytes(), err
}

// SVG draws the figure as one svg element that refers to nothing outside it, and can stand in an HTML page.
func (f Figure) SVG() ([]byte, error) {
	canvas := vgsvg.New(figureWidth, cmp.Or(f.sheet.height, figureHeight))
	f.sheet.draw(canvas, f.subtitle)
	var image bytes.Buffer
	_, err := canvas.WriteTo(&image)
	return image.Bytes()[bytes.Index(image.Bytes(), []byte("<svg")):], err
}

// Save writes each figure as dir/plots/NAME.png and NAME.svg. Every such file is among layout.FigureFiles.
func Save(figures []Figure, dir string) error {
	if len(figures) == 0 {
		return nil
	}
	dir = filepath.Join(dir, layout.Plots)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for _, figure := range figures {
		for extension, render := range map[string]func() ([]byte, error){".png": figure.PNG, ".svg": figure.SVG} {
			content, err := render()
			if err == nil {
				err = os.WriteFile(filepath.Join(dir, figure.Name+extension), content, 0o666)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
