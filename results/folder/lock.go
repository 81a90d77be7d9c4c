package folder

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/results"
)

// lock keeps every other run out of the folder until unlock. It returns errBusy if another holds it.
func (c *Claimed) lock() error {
	path := filepath.Join(c.dir, results.LockFile)
	for {
		file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o666)
		if err != nil {
			return err
		}
		if _, busy := files.TryLock(file); busy {
			_ = file.Close()
			return errBusy
		}
		// The last holder removes the file, perhaps after it was opened here.
		opened, err := file.Stat()
		if named, _ := os.Stat(path); err == nil && os.SameFile(opened, named) {
			c.locked = file
			return nil
		}
		_ = file.Close()
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
}

func (c *Claimed) unlock() {
	if c.locked == nil {
		return
	}
	// Windows removes no file that is open.
	err := os.Remove(c.locked.Name())
	_ = c.locked.Close()
	if err != nil {
		_ = os.Remove(c.locked.Name())
	}
	c.locked = nil
}
