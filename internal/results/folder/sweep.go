package folder

import (
	"path/filepath"

	"github.com/moeval/moeval/internal/results/layout"
	"github.com/moeval/moeval/internal/results/pruning"
	"github.com/moeval/moeval/results"
)

// WriteSweep saves a pruning sweep, result.json last. A failure of draw alone is a *DrawError.
func (c *Claimed) WriteSweep(sweep pruning.Result, run results.Run, draw func(dir string) error) error {
	c.written, run.FormatVersion = true, results.FormatVersion
	if err := writeJSON(filepath.Join(c.dir, layout.Run), run); err != nil {
		return err
	}
	if err := writeTokens(filepath.Join(c.dir, layout.Tokens), sweep.Tokens); err != nil {
		return err
	}
	if len(sweep.Samples) > 0 {
		if err := writeSamples(filepath.Join(c.dir, layout.Samples), sweep.Samples); err != nil {
			return err
		}
	}
	return c.WriteResult(sweep.Rows, draw)
}
