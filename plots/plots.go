// Package plots draws runs and comparisons from their saved results, in one style, as PNG and SVG.
package plots

import (
	"github.com/moeval/moeval/results"
)

// Draw writes the figures of a run into the folder "plots" inside dir, the run's folder, each as PNG and SVG:
// layer-cosines, kld-distribution, tier-shares, task-scores and flips, and for a run of the command layers also
// layer-errors, layer-attribution, layer-routing and layer-weights. A figure whose data the run lacks, such as
// the tiers of a dense model, is left out. With several benchmarks, each has its own, named like aime2025-flips.png.
func Draw(folder results.Folder, dir string) error {
	drawn, err := OfRun(folder)
	if err != nil {
		return err
	}
	return Save(drawn, dir)
}
