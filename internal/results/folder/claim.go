// Package folder claims a run's folder before the long work, and fills it afterwards.
package folder

import (
	"errors"

	"github.com/moeval/moeval/results"
)

// Claimed is a folder that a run may fill.
type Claimed struct {
	// Resumed says that the folder held an unfinished run of the same command.
	Resumed bool
}

// Claim makes dir the folder of a run with the named coders. Two runs are the same if their Command and
// Settings are, apart from the settings json, threads, memory, force, out and fail-if.
func Claim(dir string, run results.Run, coders []string, force bool) (*Claimed, error) {
	return nil, errors.ErrUnsupported
}

// Path returns the folder of the given coder: dir itself if there is only one.
func (c *Claimed) Path(coder int) string { return "" }

// Write saves one coder's results, result.json last. Before that it calls draw (plots.Draw, or nil).
func (c *Claimed) Write(coder int, content results.Folder, draw func(results.Folder, string) error) error {
	return errors.ErrUnsupported
}

// Abandon removes what Claim made, unless a result has been written, so that a run which failed does
// not stand in the way of the corrected command.
func (c *Claimed) Abandon() {}

// JSON returns a document, a slice of documents or a run as the files hold them, with a final newline.
func JSON(value any) ([]byte, error) { return nil, errors.ErrUnsupported }
