package main

import (
	"cmp"

	"github.com/moeval/moeval/plots"
	"github.com/moeval/moeval/plots/report"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/folder"
)

// present saves figures and the report that shows them. One part's failure does not stop the others.
func present[T any](subject T, dir string, draw func(T) ([]plots.Figure, error), write func(T, []plots.Figure) ([]byte, []byte, error)) error {
	drawn, undrawn := draw(subject)
	if len(drawn) > 0 {
		undrawn = cmp.Or(undrawn, plots.Save(drawn, dir))
	}
	html, markdown, err := write(subject, drawn)
	if err == nil {
		err = folder.WriteReport(dir, html, markdown)
	}
	return cmp.Or(undrawn, err)
}

func presentRun(content results.Folder, dir string) error {
	return present(content, dir, plots.OfRun, report.OfRun)
}

func presentComparison(whole compare.Comparison) func(dir string) error {
	return func(dir string) error {
		return cmp.Or(folder.WriteTables(dir, whole.Tables()), present(whole, dir, plots.OfComparison, report.OfComparison))
	}
}

func presentGrades(grades results.Grades, run results.Run) func(dir string) error {
	return func(dir string) error {
		html, markdown, err := report.OfGrades(grades, run)
		if err != nil {
			return err
		}
		return folder.WriteReport(dir, html, markdown)
	}
}
