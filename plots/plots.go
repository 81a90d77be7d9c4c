// Package plots shows saved results. It draws their figures, in one style, as PNG and SVG, and writes their pages as
// Text for a terminal, as Markdown and as HTML. The three writers know no kind of document.
package plots

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/page"
)

// Draw writes the figures of a run into the folder "plots" inside dir, the run's folder, each as PNG and SVG:
// layer-cosines, kld-distribution, kld-position, kld-confidence, tier-shares, task-scores and flips, and for a run of
// the command layers also layer-errors, layer-attribution, layer-routing and layer-weights. A figure whose data the run
// lacks, such as the tiers of a dense model, is left out. With several benchmarks, each has its own, named like
// aime2025-flips.png.
func Draw(folder results.Folder, dir string) error {
	drawn, err := OfRun(folder)
	if err != nil {
		return err
	}
	return saveFigures(dir, drawn)
}

// Save writes a page into a run's folder: its figures, its tables and its two reports. One that fails does not stop
// the others.
func Save(dir string, p page.Page, figures []Figure) error {
	failure := saveFigures(dir, figures)
	for _, t := range p.Tables {
		alone := page.Page{Private: true}
		alone.Add("").Add(page.Part{In: page.Card, Table: &t})
		stem := filepath.Join(dir, results.TablesFolder, t.Name)
		failure = cmp.Or(failure, write(stem+".csv", page.CSV(t)), write(stem+".md", Markdown(alone)))
	}
	report, err := HTML(p, figures)
	if err == nil {
		err = write(filepath.Join(dir, results.ReportHTMLFile), report)
	}
	return cmp.Or(failure, err, write(filepath.Join(dir, results.ReportMarkdownFile), Markdown(p, figures...)))
}

// saveFigures draws one at a time: each canvas takes megabytes, and a run's --memory allows for one.
func saveFigures(dir string, figures []Figure) (failure error) {
	save := func(name string, draw func() ([]byte, error)) error {
		content, err := draw()
		if err != nil {
			return err
		}
		return write(filepath.Join(dir, results.PlotsFolder, name), content)
	}
	for _, figure := range figures {
		failure = cmp.Or(failure, save(figure.Name+".png", figure.PNG), save(figure.Name+".svg", figure.SVG))
	}
	return failure
}

func write[T string | []byte](path string, content T) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o666)
}
