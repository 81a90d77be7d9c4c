//go:build !unix

package launch

import (
	"errors"
	"os"
)

// Start needs process groups.
func Start([]string, *os.File) (*Process, error) {
	return nil, errors.New("moeval starts servers only on Linux and macOS: start this one yourself, and give --url")
}
