// Package summary writes a run's results for a person at a terminal.
package summary

import (
	"errors"
	"io"

	"github.com/moeval/moeval/results"
)

// Options say how to write a summary.
type Options struct {
	Colour bool
	Path   string // the run's folder, as the user should type it; empty if nothing was saved
}

// Write summarises one coder's run.
func Write(w io.Writer, folder results.Folder, options Options) error { return errors.ErrUnsupported }

// WriteRanking lists several coders of one run in a table, the closest to the ref first.
func WriteRanking(w io.Writer, folders []results.Folder, options Options) error {
	return errors.ErrUnsupported
}
