// Package plots draws a run's figures from its saved results.
package plots

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"gonum.org/v1/plot/vg/vgimg"

	"github.com/moeval/moeval/internal/results/layout"
	"github.com/moeval/moeval/results"
)

// Draw writes the figures of a run into the folder "plots" inside dir, the run's folder:
// layer-cosines.png, kld-distribution.png and tier-shares.png. A figure whose data the run lacks, such as
// the tiers of a dense model, is left out.
func Draw(folder results.Folder, dir string) error {
	blocks := folder.Document.Blocks()
	if len(blocks) == 0 {
		return errors.New("the result holds no benchmark to draw")
	}
	block := blocks[0]
	if _, err := block.MarshalJSON(); err != nil { // NaN has no place on an axis
		return fmt.Errorf("the result cannot be drawn: %w", err)
	}
	dir = filepath.Join(dir, layout.Plots)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for _, item := range []struct {
		name   string
		figure *figure
	}{
		{layout.LayerCosines, layerCosines(block)},
		{layout.KLDDistribution, kldDistribution(block, folder.Tokens)},
		{layout.TierShares, tierShares(block)},
	} {
		if item.figure == nil {
			continue
		}
		canvas := vgimg.NewWith(vgimg.UseWH(figureWidth, figureHeight), vgimg.UseDPI(dotsPerInch))
		item.figure.draw(canvas, subtitle(folder.Document, block))
		var image bytes.Buffer
		if _, err := (vgimg.PngCanvas{Canvas: canvas}).WriteTo(&image); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, item.name), image.Bytes(), 0o666); err != nil {
			return err
		}
	}
	return nil
}

func subtitle(document results.Document, block *results.Block) string {
	data := "sample data"
	if block.DataSource != "sample" {
		data = shorten(filepath.Base(block.DataSource), noteStyle, 110)
	}
	facts := fmt.Sprintf("  ·  %s, scored tokens: %d", data, block.ScoredTokens)
	room := figureWidth - 2*margin - noteStyle.Width("coder   against ref "+facts)
	coder := shorten(document.Model, noteStyle, max(room/2, room-noteStyle.Width(legible(document.BaseModel))))
	ref := shorten(document.BaseModel, noteStyle, room-noteStyle.Width(coder))
	return "coder " + coder + " against ref " + ref + facts
}
