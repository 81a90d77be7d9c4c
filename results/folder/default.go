package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moeval/moeval/results"
)

// ClaimUnder is Claim for a run that names no folder. It takes, within parent, the newest unfinished run of the same
// command that no process is working on, or else a new folder. It adds its choice to the run's settings, as "out".
func ClaimUnder(parent string, run results.Run, coders []string) (*Claimed, error) {
	entries, _ := os.ReadDir(parent) // there may be none yet
	for _, entry := range slices.Backward(entries) {
		dir := filepath.Join(parent, entry.Name())
		if !strings.HasPrefix(entry.Name(), run.Command+"-") || !resumes(dir, run, coders) {
			continue
		}
		run.Settings["out"] = dir
		claimed, err := Claim(dir, run, coders, false)
		// Another process may be working on it, or have finished it a moment ago.
		if err == nil || !errors.Is(err, errBusy) && resumes(dir, run, coders) {
			return claimed, err
		}
	}
	return claimNew(parent, run, coders)
}

// Resumable returns the unfinished runs in a folder that are the same as run.
func Resumable(dir string, run results.Run, coders []string) (found []results.Run) {
	for _, place := range []string{dir, filepath.Join(dir, results.ReplacementFolder)} {
		if earlier, same := unfinishedRun(place, run, coders); same {
			found = append(found, earlier)
		}
	}
	return found
}

// ResumableUnder is Resumable for the folders among which ClaimUnder chooses.
func ResumableUnder(parent string, run results.Run, coders []string) (found []results.Run) {
	entries, _ := os.ReadDir(parent) // there may be none yet
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), run.Command+"-") {
			found = append(found, Resumable(filepath.Join(parent, entry.Name()), run, coders)...)
		}
	}
	return found
}

// resumes reports whether a folder holds the same run, unfinished.
func resumes(dir string, run results.Run, coders []string) bool {
	_, same := unfinishedRun(dir, run, coders)
	return same
}

// unfinishedRun is resumes, and also returns the folder's run.
func unfinishedRun(dir string, run results.Run, coders []string) (earlier results.Run, same bool) {
	run, err := asSaved(run, coders)
	earlier, ours := readRun(dir)
	return earlier, err == nil && ours && !finished(dir, earlier) && difference(earlier, run) == ""
}

// claimNew names a folder by the command and its time. Only one process can make a folder of a given name, even
// where the file system has no locks.
func claimNew(parent string, run results.Run, coders []string) (*Claimed, error) {
	stem := filepath.Join(parent, run.Command+"-"+run.Started.Format("20060102-150405"))
	if shard, cut := run.Settings["shard"].(string); cut {
		index, _, _ := strings.Cut(shard, "/")
		stem += "-shard-" + index
	}
	var made []string
	for number := 1; ; number++ {
		dir := stem
		if number > 1 {
			dir = fmt.Sprintf("%s-%d", stem, number)
		}
		if !exists(parent) {
			made = []string{parent}
		}
		if err := os.MkdirAll(parent, 0o777); err != nil {
			return nil, unwritable(dir, err)
		}
		err := os.Mkdir(dir, 0o777)
		// A run that fails removes the parent that it made.
		if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) && !exists(parent) {
			continue
		} else if err != nil {
			return nil, unwritable(dir, err)
		}
		run.Settings["out"] = dir
		claimed, err := Claim(dir, run, coders, false)
		if errors.Is(err, errBusy) {
			continue
		} else if err != nil {
			return nil, err
		}
		claimed.created = append([]string{dir}, made...)
		return claimed, nil
	}
}
