package plots

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
	"github.com/moeval/moeval/results/label"
	"github.com/moeval/moeval/results/page"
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
		positions := block.ByPosition
		if positions == nil { // an earlier release's run has them only among its tokens
			positions = assemble.ByPosition(tokens)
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
		add("kld-position", false, func(m medium) *sheet { return byPosition.ofRun(m, block, positions) })
		add("kld-confidence", false, func(m medium) *sheet { return byConfidence.ofRun(m, block, block.ByConfidence) })
		add("layer-cosines", false, func(medium) *sheet { return layerCosines(block) })
		add("tier-shares", false, func(m medium) *sheet { return tierShares(m, block) })
	}
	return figures, nil
}

// modeWords explain a benchmark's mode to those who do not know moeval.
var modeWords = map[string]string{"probe": "quick check, nothing generated", "generate": "generated answers"}

func subtitle(m medium, document results.Document, block *results.Block, ofTask bool) string {
	data := page.Join(", ", page.If(block != document.KLD, document.Benchmark(block)), m.dataName(block.DataSource))
	facts := separator + page.Join(", ", data, page.Count(block.Measured().ScoredTokens, "token"))
	if ofTask {
		facts = separator + page.Join(separator, data, modeWords[block.Mode])
	}
	coder, ref := cmp.Or(document.ModelName, modelName(document.Model)), modelName(document.BaseModel)
	if short, named := strings.CutPrefix(ref, label.Title(document.Model)+" "); named && document.ModelName == "" {
		ref = short
	}
	const against = " against the reference, "
	room := textWidth - noteStyle.Width(against+facts)
	coder = m.shorten(coder, noteStyle, max(room/2, room-noteStyle.Width(m.legible(ref))))
	return coder + against + m.shorten(ref, noteStyle, room-noteStyle.Width(coder)) + facts
}
