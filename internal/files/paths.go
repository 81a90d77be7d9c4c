package files

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// This file finds where a path leads, as the operating system does: link/.. is the parent of the link's target.

// Clean is filepath.Clean, but its result names the same file. It follows only the links that ".." comes after.
func Clean(path string) string {
	if runtime.GOOS == "windows" { // which drops ".." before it follows links
		return filepath.Clean(path)
	}
	cleaned := "."
	if filepath.IsAbs(path) {
		cleaned = "/"
	}
	for name := range strings.SplitSeq(path, "/") {
		if name == ".." {
			if info, err := os.Lstat(cleaned); err == nil && info.Mode()&fs.ModeSymlink != 0 {
				if target, err := filepath.EvalSymlinks(cleaned); err == nil {
					cleaned = target
				}
			}
		}
		cleaned = filepath.Join(cleaned, name)
	}
	return cleaned
}

// Resolve returns a path and its longest part that exists, both absolute and free of links.
func Resolve(path string) (existing, whole string, err error) {
	existing, rest := Clean(path), ""
	for {
		_, err = os.Lstat(existing)
		if err == nil || existing == filepath.Dir(existing) {
			break
		}
		existing, rest = filepath.Dir(existing), filepath.Join(filepath.Base(existing), rest)
	}
	existing, err = filepath.EvalSymlinks(existing)
	if err != nil {
		return "", "", fmt.Errorf("a link leads nowhere: %w", err)
	}
	if !filepath.IsAbs(existing) {
		// Not filepath.Abs, whose working folder may be named through a link, which changes what ".." is.
		working, err := os.Getwd()
		if err == nil {
			working, err = filepath.EvalSymlinks(working)
		}
		if err != nil {
			return "", "", err
		}
		existing = filepath.Join(working, existing)
	}
	return existing, filepath.Join(existing, rest), nil
}
