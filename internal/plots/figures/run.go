package figures

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/moeval/moeval/internal/results/layout"
	"github.com/moeval/moeval/results"
)

// OfRun returns the figures for which a run has the data, in the order in which to show them.
func OfRun(folder results.Folder) ([]Figure, error) {
	document := folder.Document
	blocks := document.Blocks()
	if len(blocks) == 0 {
		return nil, errors.New("the result holds no benchmark to draw")
	}
	if _, err := document.MarshalJSON(); err != nil { // NaN has no place on an axis
		return nil, fmt.Errorf("the result cannot be drawn: %w", err)
	}
	var figures []Figure
	for _, block := range blocks {
		benchmark, tokens := document.Benchmark(block), folder.Tokens
		if len(blocks) > 1 {
			tokens = slices.DeleteFunc(slices.Clone(tokens), func(token results.Token) bool { return token.Benchmark != benchmark })
		}
		for _, item := range []struct {
			name   string
			sheet  *sheet
			ofTask bool
		}{
			{layout.TaskScores, taskScores(block), true},
			{layout.Flips, flips(document, block), true},
			{layout.KLDDistribution, kldDistribution(block, tokens), false},
			{layout.LayerCosines, layerCosines(block), false},
			{layout.TierShares, tierShares(block), false},
		} {
			if item.sheet == nil {
				continue
			}
			if len(blocks) > 1 {
				item.name = layout.FigureOf(benchmark, item.name)
			}
			figures = append(figures, Figure{item.name, item.sheet.title, item.sheet.title + ".", item.sheet, subtitle(document, block, item.ofTask)})
		}
	}
	return figures, nil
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
