//go:build !unix

package container

import "os"

func statusOf(handle *os.File) (status, error) {
	info, err := handle.Stat()
	if err != nil {
		return status{}, err
	}
	return status{size: info.Size(), written: info.ModTime().UnixNano()}, nil
}

func mapFile(uintptr, int64) []byte { return nil }

func unmapFile([]byte) error { return nil }

func dropPages([]byte) {}
