package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/plots"
	"github.com/moeval/moeval/plots/report"
	"github.com/moeval/moeval/plots/summary"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/folder"
	"github.com/moeval/moeval/results/gate"
)

// planComparison takes what one of the paired runner's evaluations returns.
func (d *driver) planComparison(c *evals.Comparison, err error) (*plan, error) {
	if err != nil {
		return nil, err
	}
	return &plan{Prepared: c.Prepared, run: presenting(c.Run, d.comparisonFindings), runShard: c.RunShard}, nil
}

func mergeComparison(_ context.Context, d *driver, parts task.Parts) (*plan, error) {
	folders, err := evals.Merge(parts)
	if err != nil {
		return nil, err
	}
	p := finished(d.comparisonFindings(folders))
	for _, content := range folders {
		p.Outlines = append(p.Outlines, content.Document)
		p.Record.Coders = append(p.Record.Coders, results.CoderFolder{Model: content.Document.Model})
	}
	return p, nil
}

// comparisonFindings gives each coder a result, with its own warnings. Several coders are also ranked.
func (d *driver) comparisonFindings(folders []results.Folder) findings {
	return findings{present: func(record results.Run) output {
		var documents []results.Document
		var subjects []gated
		for index := range folders {
			content := &folders[index]
			record.Fingerprints, record.Warnings = content.Run.Fingerprints, slices.Concat(content.Run.Warnings, d.changes)
			d.warn(record.Warnings...)
			content.Run = record
			document := &content.Document
			document.Caveats, document.Hardware = caveats(record, document.Model), hardware(record)
			if task.IsServer(document.BaseModel) || slices.ContainsFunc(folders, isServed) {
				document.Hardware += ", and a server whose hardware is unknown"
			}
			documents, subjects = append(documents, *document), append(subjects, gated{document.Model, *document})
		}

		var groups []compare.Group
		out := output{
			document: documents,
			summary:  func(w io.Writer, o summary.Options) error { return summary.WriteRanking(w, folders, groups, o) },
			conclude: func(gates []gate.Gate) error { return applyGates(gates, subjects...) },
		}
		out.save = func(claimed *folder.Claimed, _ func(string) error) (err error) {
			groups, err = d.saveCoders(claimed, folders)
			return err
		}
		if len(folders) == 1 {
			out.document = documents[0]
			out.summary = func(w io.Writer, o summary.Options) error { return summary.Write(w, folders[0], o) }
		}
		return out
	}}
}

func isServed(content results.Folder) bool { return task.IsServer(content.Document.Model) }

// saveCoders saves each coder's results, and then the comparison of several, whose groups it returns.
func (d *driver) saveCoders(claimed *folder.Claimed, folders []results.Folder) ([]compare.Group, error) {
	for index, content := range folders {
		if err := d.unlessUndrawn(claimed.Write(index, content, drawRun)); err != nil {
			return nil, err
		}
	}
	if len(folders) == 1 {
		return nil, nil
	}
	groups, err := d.compareCoders(claimed, folders)
	if err != nil {
		d.warn(fmt.Sprintf("the coders' results are saved, but not their comparison (%v): try moeval compare %s", err, d.out))
	}
	return groups, nil
}

func (d *driver) compareCoders(claimed *folder.Claimed, folders []results.Folder) (groups []compare.Group, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a fault in moeval: %v", cause)
		}
	}()
	var inputs compare.Inputs
	for index, content := range folders {
		if err := inputs.Add(content, claimed.Path(index)); err != nil {
			return nil, err
		}
	}
	whole := inputs.Compare()
	return whole.Groups, d.unlessUndrawn(claimed.WriteResult(whole, drawComparison(whole)))
}

func drawRun(content results.Folder, dir string) error {
	drawn, err := plots.OfRun(content)
	return present(dir, drawn, err, func(drawn []plots.Figure) ([]byte, []byte, error) { return report.OfRun(content, drawn) })
}

func drawComparison(whole compare.Comparison) func(dir string) error {
	return func(dir string) error {
		drawn, err := plots.OfComparison(whole)
		return cmp.Or(folder.WriteTables(dir, whole.Tables()), present(dir, drawn, err, func(drawn []plots.Figure) ([]byte, []byte, error) { return report.OfComparison(whole, drawn) }))
	}
}
