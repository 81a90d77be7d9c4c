package folder

import (
	"path/filepath"

	"github.com/moeval/moeval/internal/results/layout"
	"github.com/moeval/moeval/internal/results/profile"
	"github.com/moeval/moeval/results"
)

// WriteProfile saves a profile of experts. WriteResult must follow, to finish the run.
func (c *Claimed) WriteProfile(content profile.Profile) error {
	err := writeJSON(filepath.Join(c.dir, layout.Profile), content)
	c.written = c.written || err == nil
	return err
}

// removeProfile removes the profile that a run wrote. One beside any other command's run is the user's copy.
func removeProfile(dir string, run results.Run) error {
	if run.Command != "experts" {
		return nil
	}
	return removeFiles(dir, layout.Result, layout.Profile)
}
