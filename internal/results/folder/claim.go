// Package folder claims a run's folder before the long work, and fills it afterwards.
package folder

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/moeval/moeval/internal/results/layout"
	"github.com/moeval/moeval/results"
)

// Claimed is a folder that a run may fill.
type Claimed struct {
	// Resumed says that the folder held an unfinished run of the same command.
	Resumed bool

	dir     string
	coders  []results.CoderFolder // empty for a single coder
	created []string              // the folders that Claim made, innermost first
	written bool
	journal sync.Mutex
}

// Claim makes dir the folder of a run with the named coders. Two runs are the same if their Command,
// Settings and known Fingerprints are, apart from the settings that change no measurement, such as threads.
func Claim(dir string, run results.Run, coders []string, force bool) (*Claimed, error) {
	c := &Claimed{dir: dir, coders: subFolders(coders)}
	run.FormatVersion, run.Coders = results.FormatVersion, c.coders
	text, err := JSON(run)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(dir, layout.Run), err)
	}
	if err := c.take(text, force); err != nil {
		return nil, err
	}
	if err := c.prepare(text); err != nil {
		c.Abandon()
		return nil, fmt.Errorf("cannot write to the folder %s (%w): choose another with --out", dir, cause(err))
	}
	return c, nil
}

// take decides whether the folder may be used, and under force removes an earlier run from it.
func (c *Claimed) take(runText []byte, force bool) error {
	entries, err := os.ReadDir(c.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot use %s as a folder (%w): choose another with --out", c.dir, cause(err))
	}
	earlier, ours := readRun(c.dir)
	const advice = "choose another --out, or add --force"
	switch {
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
	run, _ := parseRun(runText) // so that both runs' settings have the same Go types
	if what := difference(earlier, run); what != "" {
		return fmt.Errorf("%s holds an unfinished run that differs in %s: %s to replace it", c.dir, what, advice)
	}
	c.Resumed = true
	return nil
}

// ignorable names the files that do not make a folder someone else's.
func ignorable(name string) bool {
	return name == layout.Run+partial || name == ".DS_Store" || name == "lost+found"
}

func (c *Claimed) prepare(runText []byte) error {
	if err := c.makeFolder(c.dir); err != nil {
		return err
	}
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
	if !c.Resumed { // whatever has that name was not written by this command
		if err := remove(c.journalPath()); err != nil {
			return err
		}
	}
	return writeBytes(filepath.Join(c.dir, layout.Run), runText)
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

// Abandon removes what Claim made, unless Write was called, a response was saved or the folder was resumed,
// so that a run which failed does not stand in the way of the corrected command.
func (c *Claimed) Abandon() {
	if c.written || c.Resumed || c.hasJournal() {
		return
	}
	// What cannot be removed stays as an unfinished run; the caller has a better error to report.
	if _, ours := readRun(c.dir); ours {
		_ = os.Remove(c.journalPath())
		_ = os.Remove(filepath.Join(c.dir, layout.Run))
	}
	for _, dir := range c.created {
		_ = os.Remove(dir)
	}
}

func finished(dir string, run results.Run) bool {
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
	text, err := os.ReadFile(filepath.Join(dir, layout.Run))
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
