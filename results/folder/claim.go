// Package folder claims a run's folder before the long work, and fills it afterwards.
//
// A run removes or replaces only what the run before it recorded as its own, and only when its own results are
// whole. Until then, unless the folder was empty, it works in a sub-folder, results.ReplacementFolder.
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
	"strings"
	"sync"

	"github.com/moeval/moeval/internal/files"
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

	// work holds the unfinished run: record as its run.json, its journal and its progress. It is dir, or
	// results.ReplacementFolder within that.
	work    string
	record  results.Run
	written bool // work holds something worth keeping besides progress
	journal sync.Mutex
	// recording guards record while the work is under way.
	recording sync.Mutex

	grown     []string       // files in work that join the results: a campaign's evidence
	published []results.File // what this attempt has put in dir
}

var errBusy = errors.New("is in use by another run of moeval: wait for that, or choose another --out")

// Claim makes dir the folder of a run with the named coders, whose fingerprints may be in run.Coders. Two runs are
// the same if their Command, Settings and known Fingerprints are, apart from the settings that change no
// measurement, such as threads. force allows a folder that holds another run or other files. inputs are the files
// that the command reads: a folder in which one of them would be replaced is refused.
func Claim(dir string, run results.Run, coders []string, force bool, inputs ...string) (*Claimed, error) {
	run, err := asSaved(run, coders)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(dir, results.RunFile), err)
	}
	if _, err := os.ReadDir(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot use %s as a folder (%w): choose another with --out", dir, files.Cause(err))
	}
	c := &Claimed{dir: dir, work: dir, coders: run.Coders, record: run}
	err = c.makeFolder()
	if err == nil {
		err = c.lock()
	}
	if errors.Is(err, errBusy) {
		return nil, fmt.Errorf("%s %w", dir, err)
	}
	if err == nil {
		if err := c.take(force, inputs); err != nil {
			c.unlock()
			return nil, err
		}
		err = c.prepare()
	}
	if err != nil {
		c.Release()
		return nil, unwritable(dir, err)
	}
	return c, nil
}

func unwritable(dir string, err error) error {
	return fmt.Errorf("cannot write to the folder %s (%w): choose another with --out", dir, files.Cause(err))
}

// asSaved returns a run as it is read back from its run.json, so that two runs' settings have the same Go types.
func asSaved(run results.Run, coders []string) (results.Run, error) {
	known := run.Coders
	run.FormatVersion, run.Files = results.FormatVersion, []results.File{runFile}
	run.Coders = subFolders(run.Command, coders)
	for index := range min(len(known), len(run.Coders)) {
		run.Coders[index].Fingerprint = known[index].Fingerprint
	}
	text, err := JSON(run)
	run, _ = parseRun(text)
	return run, err
}

// take decides whether the folder may be used, and where the run works. It changes nothing.
func (c *Claimed) take(force bool, inputs []string) error {
	held, pending := readContents(c.dir), readReplacement(c.dir)
	if err := cmp.Or(held.checkInputs(inputs), pending.checkInputs(inputs)); err != nil {
		return err
	}
	obstacle := held.checkRoom(resultsOf(c.record))
	const advice = "choose another --out, or add --force"
	work := held
	switch {
	case pending.isUnfinished(c.record) && (force || c.hasLeave(held, pending)):
		work, c.Resumed = pending, true
		delete(pending.run.Settings, settingAddition)
	// A command that was begun with --force is still the same command when it is given again.
	case held.isUnfinished(c.record) && (!force || begunWithForce(held.run) && hasProgress(c.dir)):
		c.Resumed = true
	case !held.ours && vacant(c.dir):
	case held.hasOtherDefaults(c.record):
		return fmt.Errorf("%s holds this command's unfinished run, which began under other defaults: to resume it, "+
			"add %s; to start afresh, remove the folder", c.dir, strings.Join(earlierFlags(held.run, c.record), " "))
	case force:
		work = pending
		if !pending.ours && exists(pending.dir) && (!realFolder(pending.dir) || !vacant(pending.dir)) {
			return inTheWay(pending.dir)
		}
	case !held.ours:
		crowded := fmt.Errorf("%s is not empty and holds no run of moeval: %s to write beside its files", c.dir, advice)
		return cmp.Or(obstacle, crowded)
	case finished(c.dir, held.run):
		return fmt.Errorf("%s holds a finished run: %s to replace it", c.dir, advice)
	default:
		what := difference(held.run, c.record)
		return fmt.Errorf("%s holds an unfinished run that differs in %s: %s to replace it", c.dir, what, advice)
	}
	c.work = work.dir
	if c.Resumed { // its run.json stays, with the time at which it began
		c.Earlier, c.record = work.run, work.run
		c.record.Files = work.files
	}
	return cmp.Or(obstacle, work.checkRoom([]string{results.JournalFile}))
}

// hasLeave reports whether unfinished work may replace what the folder holds without force. The leave that a
// replacement was given does not extend to a run that has been saved since, and an addition was given none.
func (c *Claimed) hasLeave(held, pending contents) bool {
	if pending.run.Settings[settingAddition] != nil {
		return false
	}
	return !held.savedAfter(pending.run.Started) || held.is(c.record)
}

func begunWithForce(run results.Run) bool {
	return slices.Contains(run.Arguments, "--force") || slices.Contains(run.Arguments, "--force=true")
}

// prepare sets up the folder in which the run works.
func (c *Claimed) prepare() error {
	if c.Resumed {
		return cmp.Or(os.RemoveAll(c.stagePath()), os.MkdirAll(c.ProgressPath(), 0o777))
	}
	// Anything of moeval's there is of a replacement that was given up, or of a run that was killed as it began.
	if err := readContents(c.work).removeAll(); err != nil {
		return err
	}
	if err := os.MkdirAll(c.ProgressPath(), 0o777); err != nil {
		return err
	}
	return c.writeRun(c.work, c.record)
}

// ResumeUnder records that a resumed run goes on under an engine. It returns a warning for each engine, this one or
// an earlier attempt's, that is not the one under which the run began.
func (c *Claimed) ResumeUnder(engine results.Engine) (warnings []string, err error) {
	run := &c.record
	if engine != run.Engine() {
		run.ResumedUnder = addNew(run.ResumedUnder, engine)
	}
	warnings = results.MixedEngines("the run began", run.Engine(), run.ResumedUnder...)
	run.Warnings = addNew(run.Warnings, warnings...)
	return warnings, c.writeRun(c.work, c.record)
}

// AddWarnings gives the run.json that WriteResult saves those that it lacks.
func (c *Claimed) AddWarnings(warnings []string) {
	c.record.Warnings = addNew(c.record.Warnings, warnings...)
}

func addNew[T comparable](list []T, values ...T) []T {
	for _, value := range values {
		if !slices.Contains(list, value) {
			list = append(list, value)
		}
	}
	return list
}

// SetWeights puts in the run.json of the unfinished run what has become known of its weights.
func (c *Claimed) SetWeights(weights []results.Weights) error {
	c.recording.Lock()
	defer c.recording.Unlock()
	if slices.Equal(weights, c.record.Fingerprints.Weights) {
		return nil
	}
	c.record.Fingerprints.Weights = weights
	return c.writeRun(c.work, c.record)
}

// AddFellBack puts in the run.json of the unfinished run the operations that a GPU has handed to the CPU. It returns
// them together with those of earlier attempts.
func (c *Claimed) AddFellBack(operations []string) (all []string, err error) {
	c.recording.Lock()
	defer c.recording.Unlock()
	if c.record.AddFellBack(operations) {
		err = c.writeRun(c.work, c.record)
	}
	return c.record.FellBack, err
}

// Dir is the run's folder.
func (c *Claimed) Dir() string { return c.dir }

// WorkPath is the folder that holds the run's files until its results are saved.
func (c *Claimed) WorkPath() string { return c.work }

// ProgressPath is the folder for whatever lets the run resume.
func (c *Claimed) ProgressPath() string { return filepath.Join(c.work, results.ProgressFolder) }

// HasProgress reports whether the same command would have anything to resume.
func (c *Claimed) HasProgress() bool { return hasProgress(c.work) }

// KeepsEarlier reports whether the folder still holds the finished run that this one was to replace.
func (c *Claimed) KeepsEarlier() bool {
	earlier, ours := readRun(c.dir)
	return c.work != c.dir && c.published == nil && ours && finished(c.dir, earlier)
}

// Finish follows the last of a run's results. Until then, the same command resumes it.
func (c *Claimed) Finish() error {
	if c.work == c.dir {
		return removeProgress(c.dir)
	}
	return c.removeWork()
}

// removeWork leaves nothing of the unfinished run.
func (c *Claimed) removeWork() error {
	err := readContents(c.work).removeAll()
	if c.work != c.dir {
		_ = os.Remove(c.work) // stays if it holds other files
	}
	return err
}

func (c *Claimed) makeFolder() error {
	for path := filepath.Clean(c.dir); path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		c.created = append(c.created, path)
	}
	return os.MkdirAll(c.dir, 0o777)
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
	if empty && c.locked != nil {
		_ = c.removeWork() // what cannot be removed stays as an unfinished run; the caller has a better error
	}
	c.unlock()
	for index := 0; empty && index < len(c.created); index++ {
		_ = os.Remove(c.created[index])
	}
}

func finished(dir string, run results.Run) bool {
	if underWay(dir) {
		return false
	}
	missing := func(coder results.CoderFolder) bool {
		_, err := os.Stat(filepath.Join(dir, coder.Folder, results.ResultFile))
		return err != nil
	}
	if len(run.Coders) == 0 {
		return !missing(results.CoderFolder{})
	}
	return !slices.ContainsFunc(run.Coders, missing)
}

func readRun(dir string) (run results.Run, ours bool) {
	text, err := files.Read(filepath.Join(dir, results.RunFile), files.DocumentLimit)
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
