package main

import (
	"cmp"

	"github.com/moeval/moeval/plots/figures"
	"github.com/moeval/moeval/plots/report"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/comparison"
	"github.com/moeval/moeval/results/folder"
)

// present saves figures and the report that shows them. One part's failure does not stop the others.
func present[T any](subject T, dir string, draw func(T) ([]figures.Figure, error), write func(T, []figures.Figure) ([]byte, []byte, error)) error {
	drawn, undrawn := draw(subject)
	if len(drawn) > 0 {
		undrawn = cmp.Or(undrawn, figures.Save(drawn, dir))
	}
	html, markdown, err := write(subject, drawn)
	if err == nil {
		err = folder.WriteReport(dir, html, markdown)
	}
	return cmp.Or(undrawn, err)
}

func presentRun(content results.Folder, dir string) error {
	return present(content, dir, figures.OfRun, report.OfRun)
}

func presentComparison(whole comparison.Comparison) func(dir string) error {
	return func(dir string) error {
		return cmp.Or(folder.WriteTables(dir, whole.Tables()), present(whole, dir, figures.OfComparison, report.OfComparison))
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
