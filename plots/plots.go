// Package plots draws a run's figures from its saved results.
package plots

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"gonum.org/v1/plot/vg/vgimg"

	"github.com/moeval/moeval/internal/results/layout"
	"github.com/moeval/moeval/results"
)

// Draw writes the figures of a run into the folder "plots" inside dir, the run's folder:
// layer-cosines.png, kld-distribution.png, tier-shares.png, task-scores.png and flips.png. A figure whose
// data the run lacks, such as the tiers of a dense model, is left out. With several benchmarks, each has its
// own, named like aime2025-flips.png.
func Draw(folder results.Folder, dir string) error {
	document := folder.Document
	blocks := document.Blocks()
	if len(blocks) == 0 {
		return errors.New("the result holds no benchmark to draw")
	}
	if _, err := document.MarshalJSON(); err != nil { // NaN has no place on an axis
		return fmt.Errorf("the result cannot be drawn: %w", err)
	}
	dir = filepath.Join(dir, layout.Plots)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for _, block := range blocks {
		benchmark, tokens := document.Benchmark(block), folder.Tokens
		if len(blocks) > 1 {
			tokens = slices.DeleteFunc(slices.Clone(tokens), func(token results.Token) bool { return token.Benchmark != benchmark })
		}
		for _, item := range []struct {
			name   string
			figure *figure
			ofTask bool
		}{
			{layout.LayerCosines, layerCosines(block), false},
			{layout.KLDDistribution, kldDistribution(block, tokens), false},
			{layout.TierShares, tierShares(block), false},
			{layout.TaskScores, taskScores(block), true},
			{layout.Flips, flips(document, block), true},
		} {
			if item.figure == nil {
				continue
			}
			if len(blocks) > 1 {
				item.name = layout.FigureOf(benchmark, item.name)
			}
			if err := item.figure.save(filepath.Join(dir, item.name), subtitle(document, block, item.ofTask)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *figure) save(path, subtitle string) error {
	canvas := vgimg.NewWith(vgimg.UseWH(figureWidth, cmp.Or(f.height, figureHeight)), vgimg.UseDPI(dotsPerInch))
	f.draw(canvas, subtitle)
	var image bytes.Buffer
	if _, err := (vgimg.PngCanvas{Canvas: canvas}).WriteTo(&image); err != nil {
		return err
	}
	return os.WriteFile(path, image.Bytes(), 0o666)
}

func subtitle(document results.Document, block *results.Block, ofTask bool) string {
	data := "sample data"
	if block.DataSource != "sample" {
		data = shorten(filepath.Base(block.DataSource), noteStyle, 110)
	}
	if block != document.KLD {
		data = document.Benchmark(block) + ", " + data
	}
	facts := fmt.Sprintf("  ·  %s, scored tokens: %d", data, block.ScoredTokens)
	if ofTask {
		facts = fmt.Sprintf("  ·  %s, %s mode", data, block.Mode)
	}
	room := figureWidth - 2*margin - noteStyle.Width("coder   against ref "+facts)
	coder := shorten(document.Model, noteStyle, max(room/2, room-noteStyle.Width(legible(document.BaseModel))))
	ref := shorten(document.BaseModel, noteStyle, room-noteStyle.Width(coder))
	return "coder " + coder + " against ref " + ref + facts
}
