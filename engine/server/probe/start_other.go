//go:build !unix

package probe

import (
	"errors"
	"io"
)

// Launch needs process groups.
func Launch(_ []string, log io.WriteCloser) (*Process, error) {
	_ = log.Close() // the error says more
	return nil, errors.New("moeval starts servers only on Linux and macOS: start this one yourself, and give --url")
}
