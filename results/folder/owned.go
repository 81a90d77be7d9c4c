package folder

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/results"
)

// runFile is in every list of a run's files.
var runFile = results.File{Path: results.RunFile}

// contents tells which of a folder's files are moeval's.
type contents struct {
	dir  string
	ours bool // there is a run.json of moeval's, which run then holds
	run  results.Run
	// files are those that the run recorded, and that are still as it wrote them. Its progress is not among them.
	files []results.File
}

// readContents reads a folder, which need not exist.
func readContents(dir string) contents {
	h := contents{dir: dir}
	h.run, h.ours = readRun(dir)
	if !h.ours {
		return h
	}
	listed := h.run.Files
	if len(listed) == 0 {
		for _, name := range provenFiles(dir, h.run) {
			listed = append(listed, results.File{Path: name})
		}
	}
	for _, file := range listed {
		if h.intact(file) {
			h.files = append(h.files, file)
		}
	}
	return h
}

// readReplacement finds the unfinished run that is to replace what a folder holds. A link, or a finished run, of
// that name is the user's.
func readReplacement(dir string) contents {
	dir = filepath.Join(dir, results.ReplacementFolder)
	if !realFolder(dir) || exists(filepath.Join(dir, results.ResultFile)) {
		return contents{dir: dir}
	}
	return readContents(dir)
}

func (h contents) path(name string) string { return filepath.Join(h.dir, filepath.FromSlash(name)) }

// intact reports whether a file is still the one that was recorded. The name comes from a file, so it must be seen
// to lead to a plain file inside the folder, through no link.
func (h contents) intact(file results.File) bool {
	inside := fs.ValidPath(file.Path) && filepath.IsLocal(filepath.FromSlash(file.Path))
	if !inside || h.blockedAt(file.Path) != "" || !plainFile(h.path(file.Path)) {
		return false
	}
	if file.SHA256 == "" {
		return true
	}
	sum, err := HashFile(h.path(file.Path))
	return err == nil && sum == file.SHA256
}

// blockedAt returns the path of a link or a file that stands where a name needs a folder, or "".
func (h contents) blockedAt(name string) string {
	for parent := path.Dir(name); parent != "."; parent = path.Dir(parent) {
		if dir := h.path(parent); exists(dir) && !realFolder(dir) {
			return dir
		}
	}
	return ""
}

func (h contents) is(run results.Run) bool { return h.ours && difference(h.run, run) == "" }

func (h contents) isUnfinished(run results.Run) bool { return h.is(run) && !finished(h.dir, h.run) }

func (h contents) savedAfter(moment time.Time) bool {
	info, err := os.Stat(h.path(results.RunFile))
	return err == nil && info.ModTime().After(moment)
}

// owns reports whether a file, under whatever name, is among those that replacing the run removes.
func (h contents) owns(file fs.FileInfo) bool {
	same := func(path string) bool {
		own, err := os.Lstat(path)
		return err == nil && os.SameFile(own, file)
	}
	listed := slices.ContainsFunc(h.files, func(own results.File) bool { return same(h.path(own.Path)) })
	return listed || h.ours && slices.ContainsFunc(progressFiles(h.dir), same)
}

// checkInputs refuses to replace a run if one of its files is among those that the new run reads.
func (h contents) checkInputs(inputs []string) error {
	for _, input := range inputs {
		if info, err := os.Stat(input); err == nil && h.owns(info) {
			return fmt.Errorf("this command reads %s, which belongs to the run in %s: "+
				"choose another --out, since not even --force replaces an input", input, h.dir)
		}
	}
	return nil
}

// checkRoom refuses names, within the folder, that are taken by something other than the run's own files.
func (h contents) checkRoom(names []string) error {
	for _, name := range names {
		if blocked := h.blockedAt(name); blocked != "" {
			return inTheWay(blocked)
		}
		info, err := os.Lstat(h.path(name))
		if err != nil || h.owns(info) {
			continue
		}
		if slices.ContainsFunc(h.run.Files, func(file results.File) bool { return file.Path == name }) {
			return fmt.Errorf("%s has been changed since moeval wrote it, so it is not replaced: %s",
				h.path(name), makeRoom)
		}
		return inTheWay(h.path(name))
	}
	return nil
}

const makeRoom = "move it, or choose another --out"

func inTheWay(path string) error {
	return fmt.Errorf("%s is no file of a run of moeval, so it is not replaced: %s", path, makeRoom)
}

// removeResults removes the run's files, apart from run.json and those that are to be kept, and the sub-folders that
// this leaves empty. Each result.json goes first, so that an interruption leaves an unfinished run.
func (h contents) removeResults(keep ...string) error {
	files := slices.Clone(h.files)
	slices.SortStableFunc(files, func(a, b results.File) int { return turn(b.Path) - turn(a.Path) })
	for _, file := range files {
		if file.Path == results.RunFile || slices.Contains(keep, file.Path) {
			continue
		}
		if err := remove(h.path(file.Path)); err != nil {
			return err
		}
		for parent := path.Dir(file.Path); parent != "."; parent = path.Dir(parent) {
			_ = os.Remove(h.path(parent)) // stays if it holds other files
		}
	}
	return nil
}

// removeAll leaves nothing of the run.
func (h contents) removeAll() error {
	err := cmp.Or(h.removeResults(), removeProgress(h.dir))
	if err != nil || !h.ours {
		return err
	}
	return remove(h.path(results.RunFile))
}

// vacant reports whether a folder holds nothing that makes it someone else's.
func vacant(dir string) bool {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return false
	}
	ignorable := []string{results.RunFile + files.Partial, results.LockFile, ".DS_Store", "lost+found"}
	return !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		if entry.Name() == results.ProgressFolder { // of a run that was killed before it had a run.json
			_, others := progressEntries(dir)
			return !entry.IsDir() || others > 0
		}
		return !slices.Contains(ignorable, entry.Name())
	})
}

// HashFile returns a file's SHA-256 in hexadecimal.
func HashFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	digest := sha256.New()
	_, err = io.Copy(digest, file)
	return hex.EncodeToString(digest.Sum(nil)), errors.Join(err, file.Close())
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// realFolder is false for a link to one.
func realFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// plainFile is false for a link to one.
func plainFile(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular()
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
