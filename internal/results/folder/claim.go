// Package folder claims a run's folder before the long work, and fills it afterwards.
package folder

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/moeval/moeval/internal/bounded"
	"github.com/moeval/moeval/internal/results/layout"
	"github.com/moeval/moeval/results"
)

// Claimed is a folder that a run may fill, and that no other can until Release.
type Claimed struct {
	// Resumed says that the folder held an unfinished run of the same command, which Earlier then describes.
	Resumed bool
	Earlier results.Run

	dir     string
	coders  []results.CoderFolder // empty for a single coder
	created []string              // the folders that Claim made, innermost first
	locked  *os.File
	written bool
	journal sync.Mutex
}

// Claim makes dir the folder of a run with the named coders, whose fingerprints may be in run.Coders. Two runs are
// the same if their Command, Settings and known Fingerprints are, apart from the settings that change no
// measurement, such as threads.
func Claim(dir string, run results.Run, coders []string, force bool) (*Claimed, error) {
	run = withCoders(run, coders)
	c := &Claimed{dir: dir, coders: run.Coders}
	text, err := JSON(run)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(dir, layout.Run), err)
	} else if _, err := os.ReadDir(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot use %s as a folder (%w): choose another with --out", dir, cause(err))
	}
	busy := false
	if err = c.makeFolder(dir); err == nil {
		busy, err = c.lock()
	}
	if busy {
		return nil, fmt.Errorf("%s is in use by another run of moeval: wait for that, or choose another --out", dir)
	} else if err == nil {
		if err := c.take(text, force); err != nil {
			c.unlock()
			return nil, err
		}
		err = c.prepare(text)
	}
	if err != nil {
		c.Release()
		return nil, fmt.Errorf("cannot write to the folder %s (%w): choose another with --out", dir, cause(err))
	}
	return c, nil
}

func withCoders(run results.Run, coders []string) results.Run {
	known := run.Coders
	run.FormatVersion, run.Coders = results.FormatVersion, subFolders(coders)
	for index := range min(len(known), len(run.Coders)) {
		run.Coders[index].Fingerprint = known[index].Fingerprint
	}
	return run
}

// Resumes reports whether a folder holds the same run, unfinished.
func Resumes(dir string, run results.Run, coders []string) bool {
	text, _ := JSON(withCoders(run, coders))
	run, valid := parseRun(text)
	earlier, ours := readRun(dir)
	return valid && ours && !finished(dir, earlier) && difference(earlier, run) == ""
}

// take decides whether the folder may be used, and under force removes an earlier run from it.
func (c *Claimed) take(runText []byte, force bool) error {
	entries, err := os.ReadDir(c.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot use %s as a folder (%w): choose another with --out", c.dir, cause(err))
	}
	earlier, ours := readRun(c.dir)
	run, _ := parseRun(runText) // so that both runs' settings have the same Go types
	const advice = "choose another --out, or add --force"
	switch {
	// A command that was begun with --force is still the same command when it is given again.
	case force && ours && slices.Contains(earlier.Arguments, "--force") && c.HasProgress() && difference(earlier, run) == "":
	case force:
		if ours {
			if err := errors.Join(removeProfile(c.dir, earlier), removeCampaign(c.dir, earlier)); err != nil {
				return err
			}
			return removeRun(c.dir, earlier.Coders)
		}
		return nil
	case !ours && slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return !ignorable(entry.Name()) }):
		return fmt.Errorf("%s is not empty and holds no run of moeval: %s to write beside its files", c.dir, advice)
	case !ours:
		return nil
	case finished(c.dir, earlier):
		return fmt.Errorf("%s holds a finished run: %s to replace it", c.dir, advice)
	}
	if what := difference(earlier, run); what != "" {
		return fmt.Errorf("%s holds an unfinished run that differs in %s: %s to replace it", c.dir, what, advice)
	}
	c.Resumed, c.Earlier = true, earlier
	return nil
}

// ignorable names the files that do not make a folder someone else's.
func ignorable(name string) bool {
	return name == layout.Run+partial || name == layout.Lock || name == layout.Progress || name == ".DS_Store" || name == "lost+found"
}

func (c *Claimed) prepare(runText []byte) error {
	// A result.json marks a finished run, so none may stand beside this run's run.json before its time.
	for coder := -1; coder < len(c.coders); coder++ {
		dir := c.dir
		if coder >= 0 {
			dir = c.Path(coder)
		}
		if err := c.makeFolder(dir); err != nil {
			return err
		}
		if !c.Resumed {
			if err := remove(filepath.Join(dir, layout.Result)); err != nil {
				return err
			}
		}
	}
	if c.Resumed { // its run.json stays, with the time at which it began
		return os.MkdirAll(c.ProgressPath(), 0o777)
	}
	// Whatever has those names was not written by this command.
	return cmp.Or(remove(c.journalPath()), os.RemoveAll(c.ProgressPath()), os.Mkdir(c.ProgressPath(), 0o777), writeBytes(filepath.Join(c.dir, layout.Run), runText))
}

// AddWarnings puts those that are new in the run.json of a resumed run.
func (c *Claimed) AddWarnings(warnings []string) error {
	for _, warning := range warnings {
		if !slices.Contains(c.Earlier.Warnings, warning) {
			c.Earlier.Warnings = append(c.Earlier.Warnings, warning)
		}
	}
	return writeJSON(filepath.Join(c.dir, layout.Run), c.Earlier)
}

// ProgressPath is the folder for whatever lets the run resume.
func (c *Claimed) ProgressPath() string { return filepath.Join(c.dir, layout.Progress) }

// HasProgress reports whether the same command would have anything to resume.
func (c *Claimed) HasProgress() bool {
	entries, _ := os.ReadDir(c.ProgressPath())
	return len(entries) > 0 || c.hasJournal()
}

// Finish follows the last of a run's results. Until then, the same command resumes it.
func (c *Claimed) Finish() error {
	return cmp.Or(remove(c.journalPath()), os.RemoveAll(c.ProgressPath()))
}

func (c *Claimed) makeFolder(dir string) error {
	var missing []string
	for path := filepath.Clean(dir); path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, path)
	}
	c.created = append(missing, c.created...)
	return os.MkdirAll(dir, 0o777)
}

// Path returns the folder of the given coder: dir itself if there is only one.
func (c *Claimed) Path(coder int) string {
	if len(c.coders) == 0 {
		return c.dir
	}
	return filepath.Join(c.dir, c.coders[coder].Folder)
}

// Release lets other runs use the folder. It removes what Claim made, unless something was saved or the folder was
// resumed, so that a run which failed does not stand in the way of the corrected command.
func (c *Claimed) Release() {
	empty := !c.written && !c.Resumed && !c.HasProgress()
	// What cannot be removed stays as an unfinished run; the caller has a better error to report.
	if _, ours := readRun(c.dir); empty && c.locked != nil {
		if _ = c.Finish(); ours {
			_ = os.Remove(filepath.Join(c.dir, layout.Run))
		}
	}
	c.unlock()
	for index := 0; empty && index < len(c.created); index++ {
		_ = os.Remove(c.created[index])
	}
}

func finished(dir string, run results.Run) bool {
	if realFolder(filepath.Join(dir, layout.Progress)) {
		return false
	}
	missing := func(coder results.CoderFolder) bool {
		_, err := os.Stat(filepath.Join(dir, coder.Folder, layout.Result))
		return err != nil
	}
	if len(run.Coders) == 0 {
		return !missing(results.CoderFolder{})
	}
	return !slices.ContainsFunc(run.Coders, missing)
}

func readRun(dir string) (run results.Run, ours bool) {
	text, err := bounded.ReadFile(filepath.Join(dir, layout.Run), bounded.Document)
	if err != nil {
		return results.Run{}, false
	}
	return parseRun(text)
}

// parseRun tells moeval's run.json from another program's file of that name.
func parseRun(text []byte) (run results.Run, ours bool) {
	var keys map[string]json.RawMessage
	if json.Unmarshal(text, &keys) != nil || keys["moeval_version"] == nil || keys["format_version"] == nil {
		return results.Run{}, false
	}
	_ = decodeNumbers(text, &run) // a newer format fills what it can, and then differs in its version
	return run, true
}

// cause drops the operation and path from a file error, for messages that name the path themselves.
func cause(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}
