package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/plots"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/folder"
	"github.com/moeval/moeval/results/gate"
	"github.com/moeval/moeval/results/page"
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
		documents := []results.Document{}
		var subjects []gated
		for index := range folders {
			document := d.recordCoder(&folders[index], record, slices.ContainsFunc(folders, isServed))
			documents = append(documents, document)
			subjects = append(subjects, gated{document.Model, document})
		}
		var whole compare.Comparison
		out := output{
			document: documents,
			page:     func() page.Page { return whole.RankingPage(folders) },
			conclude: func(gates []gate.Gate) error { return applyGates(gates, subjects...) },
		}
		out.save = func(claimed *folder.Claimed, _ func(string) error) (err error) {
			whole, err = d.saveCoders(claimed, folders)
			return err
		}
		if len(folders) == 1 {
			out.document, out.page = documents[0], folders[0].Page
		}
		if d.addition != nil {
			d.addition.present(d, &out, folders)
		}
		return out
	}}
}

func isServed(content results.Folder) bool {
	return task.IsServer(content.Document.BaseModel) || task.IsServer(content.Document.Model)
}

// recordCoder gives a coder's results the run's record, with their own fingerprints and warnings.
func (d *driver) recordCoder(content *results.Folder, record results.Run, served bool) results.Document {
	record.Fingerprints, record.Warnings = content.Run.Fingerprints, slices.Concat(content.Run.Warnings, d.changes)
	d.warn(record.Warnings...)
	content.Run = record
	document := &content.Document
	document.ModelName = nameIn(record, document.Model)
	document.Caveats, document.Hardware = caveats(record, document.Model), hardware(record)
	if served {
		document.Hardware += ", and a server whose hardware is unknown"
	}
	return *document
}

// saveCoders saves each coder's results, and then the comparison of several, which it returns.
func (d *driver) saveCoders(claimed *folder.Claimed, folders []results.Folder) (whole compare.Comparison, err error) {
	dirs, err := d.saveEachCoder(claimed, folders)
	if err != nil || !claimed.HasSubFolders() {
		return whole, err
	}
	whole, err = d.compareCoders(folders, dirs, claimed.WriteResult)
	if err != nil {
		d.warn(fmt.Sprintf("the coders' results are saved, but not their comparison (%v): try moeval compare %s",
			err, d.out))
	}
	return whole, nil
}

// saveEachCoder returns the folders in which their results then lie.
func (d *driver) saveEachCoder(claimed *folder.Claimed, folders []results.Folder) (dirs []string, err error) {
	for _, model := range d.broken {
		claimed.Drop(model)
	}
	for index, content := range folders {
		if err := d.unlessUndrawn(claimed.Write(index, content, drawRun)); err != nil {
			return nil, err
		}
		dirs = append(dirs, claimed.Path(index))
	}
	return dirs, nil
}

// compareFolders takes results that lie in dirs.
func (d *driver) compareFolders(folders []results.Folder, dirs []string) (compare.Comparison, error) {
	var inputs compare.Inputs
	for index, content := range folders {
		if err := inputs.Add(content, dirs[index]); err != nil {
			return compare.Comparison{}, err
		}
	}
	whole := inputs.Compare()
	whole.Card = whole.Card.With(d.record.Settings)
	return whole, nil
}

// compareCoders has write save the comparison of some results, which lie in dirs.
func (d *driver) compareCoders(
	folders []results.Folder, dirs []string, write func(document any, draw func(dir string) error) error,
) (whole compare.Comparison, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a fault in moeval: %v", cause)
		}
	}()
	if whole, err = d.compareFolders(folders, dirs); err != nil {
		return whole, err
	}
	out := output{page: whole.Page, figures: func() ([]plots.Figure, error) { return plots.OfComparison(whole) }}
	return whole, d.unlessUndrawn(write(whole, out.draw))
}

func drawRun(content results.Folder, dir string) error {
	figures := func() ([]plots.Figure, error) { return plots.OfRun(content) }
	return output{page: content.Page, figures: figures}.draw(dir)
}
