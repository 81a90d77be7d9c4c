package folder

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/moeval/moeval/internal/results/layout"
	"github.com/moeval/moeval/results"
)

// removeRun removes the files that a run writes, by name, and the sub-folders that this leaves empty.
func removeRun(dir string, coders []results.CoderFolder) error {
	// result.json goes first and run.json last, so an interruption leaves an unfinished run of ours.
	err := removeFiles(dir, layout.Result, layout.Journal, layout.Shard, layout.Tokens, layout.Samples, layout.ReportHTML, layout.ReportMarkdown)
	if err != nil {
		return err
	}
	for _, coder := range coders {
		// The name comes from a file, so it must be seen to be a real folder directly inside this one.
		if inner := filepath.Join(dir, coder.Folder); directChild(coder.Folder) && realFolder(inner) {
			if err := removeRun(inner, nil); err != nil {
				return err
			}
			_ = os.Remove(inner) // stays if it holds other files
		}
	}
	if err := removeOurs(filepath.Join(dir, layout.Plots), layout.IsFigure); err != nil {
		return err
	}
	if err := removeOurs(filepath.Join(dir, layout.Tables), layout.TableFile.MatchString); err != nil {
		return err
	}
	return removeFiles(dir, layout.Run)
}

// removeOurs removes a folder's files whose names are ours, and the folder if it has no others.
func removeOurs(dir string, ours func(name string) bool) error {
	if !realFolder(dir) {
		return nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if ours(strings.TrimSuffix(entry.Name(), partial)) {
			if err := remove(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	_ = os.Remove(dir)
	return nil
}

func removeFiles(dir string, names ...string) error {
	for _, name := range names {
		path := filepath.Join(dir, name)
		if err := errors.Join(remove(path+partial), remove(path)); err != nil {
			return err
		}
	}
	return nil
}

// realFolder is false for a link to one.
func realFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

func directChild(name string) bool {
	return name != "." && filepath.IsLocal(name) && name == filepath.Base(name)
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
