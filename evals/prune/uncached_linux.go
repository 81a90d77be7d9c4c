package prune

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// openUncached opens a file for reads that neither use nor change the system's cache.
func openUncached(path string) (*os.File, error) {
	var system unix.Statfs_t
	if unix.Statfs(path, &system) == nil && system.Type == unix.TMPFS_MAGIC {
		return nil, fmt.Errorf("%s is in memory, not on a disk", path)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECT, 0)
	if err != nil {
		return nil, fmt.Errorf("the file system allows no reads past its cache (%w)", err)
	}
	return file, nil
}
