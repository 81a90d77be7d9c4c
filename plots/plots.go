// Package plots draws a run's figures from its saved results.
package plots

import (
	"errors"

	"github.com/moeval/moeval/results"
)

// Draw writes the figures of a run into the folder "plots" inside dir, the run's folder.
func Draw(folder results.Folder, dir string) error { return errors.ErrUnsupported }
