//go:build !linux && !darwin

package rewrite

// room cannot tell how many bytes a folder can take here.
func room(string) (int64, error) { return -1, nil }
