//go:build !linux && !darwin

package container

// adviseRead does nothing where the system takes no advice about an open file.
func adviseRead(_ uintptr, _, _ int64) {}
