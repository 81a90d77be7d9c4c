package rewrite

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/moeval/moeval/internal/files"
)

// Protected is a file or folder that writing must stay clear of. It need not exist.
type Protected struct{ Path, What string }

// CheckFolder refuses a folder that the plan cannot or must not be written to, or that is not empty. It changes
// nothing but for clearing what a killed writer left.
func (p *Plan) CheckFolder(dir string, protected []Protected) error {
	return checkFolder(dir, p.Bytes(), protected, false)
}

// CheckSharedFolder is CheckFolder for some bytes of new files that may lie beside others.
func CheckSharedFolder(dir string, bytes int64, protected ...Protected) error {
	return checkFolder(dir, bytes, protected, true)
}

func checkFolder(dir string, bytes int64, protected []Protected, shared bool) error {
	if dir == "" {
		return errors.New("name a folder to write to")
	}
	existing, target, err := files.Resolve(dir)
	if err != nil {
		return fmt.Errorf("cannot write to %s: %w", dir, err)
	}
	for _, other := range protected {
		_, path, err := files.Resolve(other.Path)
		if err != nil || other.Path == "" {
			continue // nothing can be reached through it
		}
		const refusal = "%s %s %s, which is never written to: name a folder elsewhere"
		switch inside, holds := within(target, path), within(path, target); {
		case inside && holds:
			return fmt.Errorf(refusal, dir, "is", other.What)
		case inside:
			return fmt.Errorf(refusal, dir, "lies in", other.What)
		case holds && !shared:
			return fmt.Errorf(refusal, dir, "holds", other.What)
		}
	}
	if info, err := os.Stat(existing); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is a file: name a new or empty folder", existing)
	}
	isStaging := func(entry fs.DirEntry) bool { return entry.Name() == stagingName }
	switch entries, err := os.ReadDir(target); {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case slices.ContainsFunc(entries, isStaging) && (shared || len(entries) == 1):
		if !clearAbandoned(filepath.Join(target, stagingName)) {
			return fmt.Errorf("%s is left from a write that was killed or is still running: "+
				"remove it, or name another folder", filepath.Join(files.Clean(dir), stagingName))
		}
	case len(entries) > 0 && !shared:
		return fmt.Errorf("%s is not empty (it holds %s): name a new or empty folder", dir, entries[0].Name())
	}
	free, err := room(existing)
	if err != nil {
		return fmt.Errorf("cannot write to %s: %w", dir, err)
	} else if free >= 0 && free < bytes {
		return fmt.Errorf("the checkpoint takes %.2f GB, but %s has %.2f GB free",
			float64(bytes)/1e9, existing, float64(free)/1e9)
	}
	return nil
}

// within reports whether a resolved path is another, or below it. Identity also sees through mounts and letter case.
func within(path, outer string) bool {
	wanted, absent := os.Stat(outer)
	for ; path != outer; path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && absent == nil && os.SameFile(info, wanted) {
			return true
		} else if path == filepath.Dir(path) {
			return false
		}
	}
	return true
}
