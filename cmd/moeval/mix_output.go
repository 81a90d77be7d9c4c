package main

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/mix"
	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/internal/viewname"
	"github.com/moeval/moeval/plots"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/folder"
	"github.com/moeval/moeval/results/label"
	mixdoc "github.com/moeval/moeval/results/mix"
	"github.com/moeval/moeval/results/page"
)

// This file saves and shows what a search for mixes has found.

func (d *driver) mixFindings(search *mix.Search, result mix.Result) findings {
	return findings{result.Warnings, func(record results.Run) output {
		report := &mixdoc.Report{
			Run: record, Sensitivities: result.Sensitivities, Folders: result.Folders,
			Title: label.Title(evals.NamedPath(d.Ref)), Sources: d.sourcesOfMix(result),
			Again: d.searchAgain(search.Options), Write: search.Write,
		}
		for index := range report.Folders {
			content := &report.Folders[index]
			if viewname.IsMix(content.Document.Model) {
				content.Run.Fingerprints.Calibration = record.Fingerprints.Calibration
			}
			d.recordCoder(content, record, false)
		}
		out := output{
			document: &report.Document,
			page:     func() page.Page { return report.Page() },
			figures:  func() ([]plots.Figure, error) { return plots.OfMixes(*report) },
			save: func(claimed *folder.Claimed, draw func(string) error) error {
				if err := d.completeReport(claimed, report, result.Mixes); err != nil {
					return err
				}
				return claimed.WriteAttached(report.Document, attachmentsOfMix(report.Document, result), draw)
			},
		}
		if search.Write != "" {
			out.remaining = func(ctx context.Context) error { return d.writeMixes(ctx, search) }
		}
		return out
	}}
}

// completeReport saves each coder's results, and gives the report their comparison and its document.
func (d *driver) completeReport(claimed *folder.Claimed, report *mixdoc.Report, mixes []mixdoc.Mix) error {
	dirs, err := d.saveEachCoder(claimed, report.Folders)
	if err != nil {
		return err
	}
	if report.Comparison, err = d.compareFolders(report.Folders, dirs); err != nil {
		return err
	}
	report.Complete(mixes, dirs)
	report.Document.Hardware = hardware(report.Run)
	if report.Folders == nil {
		report.Document.Caveats = caveats(report.Run, "")
	}
	return nil
}

func attachmentsOfMix(document mixdoc.Document, result mix.Result) []folder.Attachment {
	attachments := []folder.Attachment{
		{Path: results.SensitivitiesFile, Write: func(w io.Writer) error { return printJSON(w, result.Sensitivities) }},
		{Path: results.ImatrixFile, Write: result.Imatrix.WriteGGUF},
		{Path: results.LegacyImatrixFile, Write: result.Imatrix.WriteLegacy},
	}
	for _, own := range document.Mixes {
		write := func(w io.Writer) error {
			_, err := io.WriteString(w, own.Recipe())
			return err
		}
		attachments = append(attachments, folder.Attachment{Path: own.RecipeFile, Write: write})
	}
	return attachments
}

var shardNumber = regexp.MustCompile(`-\d{5}(-of-\d{5}\.gguf)$`)

// sourcesOfMix says where llama-quantize finds its inputs.
func (d *driver) sourcesOfMix(result mix.Result) mixdoc.Sources {
	sources := mixdoc.Sources{Folder: files.Clean(d.out), RefIsGGUF: result.RefIsGGUF}
	sources.Requantise = result.RefIsGGUF && result.RefIsQuantised
	name := evals.NamedPath(d.Ref)
	switch {
	case !result.RefIsGGUF:
		sources.Ref, sources.StandsIn = label.Title(name)+"-BF16.gguf", true
	case exists(d.Ref) && !isFolder(d.Ref) && strings.EqualFold(filepath.Ext(d.Ref), ".gguf"):
		sources.Ref = shardNumber.ReplaceAllString(d.Ref, "-00001$1") // the only one that llama.cpp opens
	default:
		sources.Ref, sources.StandsIn = label.Stem(name)+".gguf", true
	}
	return sources
}

// searchAgain is the command that makes this run's choices without a calibration, but for its sizes.
func (d *driver) searchAgain(options mix.Options) []string {
	words := []string{"moeval", results.MixCommand}
	add := func(flag string, values ...string) {
		for _, value := range values {
			if strings.HasPrefix(value, "-") {
				words = append(words, "--"+flag+"="+value)
			} else if value != "" {
				words = append(words, "--"+flag, value)
			}
		}
	}
	add("ref", d.Ref)
	add("sensitivities", d.out)
	add("types", strings.Join(options.Types, ","))
	add("pin", d.option("pin").given()...)
	add("from", options.From...)
	if options.ExpertsSize != nil {
		add("experts-size", options.ExpertsSize.Text)
	}
	if d.Stream {
		words = append(words, "--stream")
	}
	return words
}

func (d *driver) writeMixes(ctx context.Context, search *mix.Search) error {
	err := search.WriteFiles(ctx, func(model, path string) { d.tellWritten(label.Stem(model), path) })
	if err != nil {
		return fmt.Errorf("the results are saved in %s, but %w", d.out, err)
	}
	return nil
}
