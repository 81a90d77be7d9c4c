//go:build !unix

package container

func mapFile(uintptr, int64) []byte { return nil }

func unmapFile([]byte) error { return nil }

func dropPages([]byte) {}
