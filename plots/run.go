package plots

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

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
	var figures gallery
	for _, block := range blocks {
		benchmark, tokens := document.Benchmark(block), folder.Tokens
		if len(blocks) > 1 {
			tokens = slices.DeleteFunc(slices.Clone(tokens), func(token results.Token) bool {
				return token.Benchmark != benchmark
			})
		}
		if block.Headline != nil {
			tokens = tokens[:min(len(tokens), block.Headline.ScoredTokens)]
		}
		add := func(name string, ofTask bool, compose func(medium) *sheet) {
			if len(blocks) > 1 {
				name = benchmark + "-" + name
			}
			figures.add(name, func(m medium) string { return subtitle(m, document, block, ofTask) }, compose)
		}
		add("task-scores", true, func(m medium) *sheet { return taskScores(m, block) })
		add("flips", true, func(m medium) *sheet { return flips(m, document, block) })
		add("layer-attribution", false, func(medium) *sheet { return layerAttribution(block) })
		add("layer-errors", false, func(medium) *sheet { return layerErrors(block) })
		add("layer-routing", false, func(medium) *sheet { return layerRouting(block) })
		add("layer-weights", false, func(medium) *sheet { return layerWeights(block) })
		add("kld-distribution", false, func(m medium) *sheet { return kldDistribution(m, block, tokens) })
		add("layer-cosines", false, func(medium) *sheet { return layerCosines(block) })
		add("tier-shares", false, func(m medium) *sheet { return tierShares(m, block) })
	}
	return figures, nil
}

func (m medium) dataName(source string) string {
	if source == "sample" {
		return "sample data"
	}
	return m.shorten(filepath.Base(source), noteStyle, 110)
}

func subtitle(m medium, document results.Document, block *results.Block, ofTask bool) string {
	data := m.dataName(block.DataSource)
	if block != document.KLD {
		data = document.Benchmark(block) + ", " + data
	}
	facts := fmt.Sprintf("  ·  %s, scored tokens: %d", data, block.Measured().ScoredTokens)
	if ofTask {
		facts = fmt.Sprintf("  ·  %s, %s mode", data, block.Mode)
	}
	room := figureWidth - 2*margin - noteStyle.Width("coder   against ref "+facts)
	coder := m.shorten(document.Model, noteStyle, max(room/2, room-noteStyle.Width(m.legible(document.BaseModel))))
	ref := m.shorten(document.BaseModel, noteStyle, room-noteStyle.Width(coder))
	return "coder " + coder + " against ref " + ref + facts
}
