package folder

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/results"
)

// What an unfinished run resumes from changes too often to be listed in run.json. It is known by how it begins.

// rowMark begins every row of the JSON Lines files that moeval writes.
const rowMark = `{"format_version":`

// progressEntries returns the paths of moeval's own entries in a run's folder of progress, and the number of others.
func progressEntries(dir string) (own []string, others int) {
	dir = filepath.Join(dir, results.ProgressFolder)
	if !realFolder(dir) {
		return nil, 0
	}
	entries, _ := os.ReadDir(dir) // what cannot be listed is left alone
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.Name() == results.StagingFolder || strings.HasSuffix(path, files.Partial) ||
			beginsLike(path, results.BinaryMark) {
			own = append(own, path)
		} else {
			others++
		}
	}
	return own, others
}

// underWay reports whether a run has begun in a folder, and has not finished.
func underWay(dir string) bool {
	own, others := progressEntries(dir)
	return realFolder(filepath.Join(dir, results.ProgressFolder)) && (len(own) > 0 || others == 0)
}

// progressFiles returns the paths of an unfinished run's journal and progress.
func progressFiles(dir string) []string {
	files, _ := progressEntries(dir)
	journal := filepath.Join(dir, results.JournalFile)
	if realFolder(filepath.Join(dir, results.ProgressFolder)) && beginsLike(journal, rowMark) {
		files = append(files, journal)
	}
	return files
}

func hasProgress(dir string) bool {
	return slices.ContainsFunc(progressFiles(dir), func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && !info.IsDir() && info.Size() > 0 && !strings.HasSuffix(path, files.Partial)
	})
}

func removeProgress(dir string) error {
	for _, path := range slices.Backward(progressFiles(dir)) {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	if !underWay(dir) { // there is no such folder, or it holds other files
		return nil
	}
	return remove(filepath.Join(dir, results.ProgressFolder))
}

// beginsLike reports whether a plain file begins with a mark, or with as much of it as was written before its first
// line was torn.
func beginsLike(path, mark string) bool {
	if !plainFile(path) {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }() // it was only read
	head, err := io.ReadAll(io.LimitReader(file, int64(len(mark))))
	line, _, _ := strings.Cut(string(head), "\n")
	return err == nil && strings.HasPrefix(mark, line) && (line != "" || len(head) == 0)
}
