//go:build linux || darwin

package rewrite

import "golang.org/x/sys/unix"

// room returns the bytes that a folder can take, or -1 if that is unknown. It fails if the folder is not writable.
func room(folder string) (int64, error) {
	if err := unix.Access(folder, unix.W_OK|unix.X_OK); err != nil {
		return 0, err
	}
	var system unix.Statfs_t
	if unix.Statfs(folder, &system) == nil && system.Blocks > 0 { // some network file systems report nothing
		return int64(system.Bavail * uint64(system.Bsize)), nil
	}
	return -1, nil
}
