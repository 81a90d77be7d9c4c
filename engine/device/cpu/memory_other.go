//go:build !linux

package cpu

func mapMemory(bytes, _ int) ([]byte, error) { return make([]byte, bytes), nil }

func unmapMemory([]byte) {}
