//go:build !linux

package prune

import (
	"errors"
	"os"
)

// macOS's F_NOCACHE still serves the pages that are cached, which would pass memory's speed off as the disk's.
func openUncached(string) (*os.File, error) {
	return nil, errors.New("moeval can read past the system's cache only on Linux")
}
