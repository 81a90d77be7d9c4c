package folder

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/card"
)

// This file adds coders to a finished run. The new ones are measured and written in results.ReplacementFolder.
// Then their whole folders are moved in together, and only after that does run.json list them, so no result is ever at
// risk.

// settingAddition marks the record of an unfinished addition, which must not pass for a replacement's.
const settingAddition = "addition"

// Finished is a finished run's record, and those of its coders.
type Finished struct {
	Run    results.Run
	Coders []MeasuredCoder
}

// MeasuredCoder is one of a finished run's coders.
type MeasuredCoder struct {
	Model string
	Dir   string
	Run   results.Run
}

// ReadFinished reads the records of a run of one or several coders. It passes over a coder whose folder was removed.
func ReadFinished(dir string) (Finished, error) {
	run, ours := readRun(dir)
	switch {
	case !ours:
		return Finished{}, fmt.Errorf("%s holds no run of moeval: name the folder that a run was saved in", dir)
	case run.FormatVersion > results.FormatVersion:
		return Finished{}, fmt.Errorf("%s is of a newer format: update moeval", dir)
	case run.Settings["shard"] != nil:
		return Finished{}, fmt.Errorf("%s holds only a shard: join all the shards with moeval merge first", dir)
	case underWay(dir) || len(run.Coders) == 0 && !finished(dir, run):
		return Finished{}, fmt.Errorf("%s holds an unfinished run: give its own command again first", dir)
	}
	found := Finished{Run: run}
	if len(run.Coders) == 0 {
		if listed, _ := run.Settings["coder"].([]any); len(listed) > 1 || isListedAbove(dir) {
			return Finished{}, fmt.Errorf("%s is one coder of a larger run: name the folder that holds it", dir)
		} else if len(listed) == 1 {
			found.Coders = []MeasuredCoder{{fmt.Sprint(listed[0]), dir, run}}
		}
	}
	for _, coder := range run.Coders {
		path := filepath.Join(dir, coder.Folder)
		if own, ours := readRun(path); ours && filepath.IsLocal(coder.Folder) {
			found.Coders = append(found.Coders, MeasuredCoder{coder.Model, path, own})
		}
	}
	return found, nil
}

// isListedAbove reports whether a folder is one of the coders of the run around it.
func isListedAbove(dir string) bool {
	_, dir, _ = files.Resolve(dir) // it has just been read
	outer, _ := readRun(filepath.Dir(dir))
	isDir := func(coder results.CoderFolder) bool { return coder.Folder == filepath.Base(dir) }
	return slices.ContainsFunc(outer.Coders, isDir)
}

// ClaimAddition is Claim for more coders of the finished run in dir, which are saved by Add. earlier is that run's
// record, against which they were checked. force gives up an unfinished addition of other coders.
func ClaimAddition(dir string, earlier, run results.Run, coders []string, force bool) (*Claimed, error) {
	run, err := asSaved(run, coders)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(dir, results.RunFile), err)
	}
	run.Settings[settingAddition] = true
	c := &Claimed{dir: dir, work: filepath.Join(dir, results.ReplacementFolder), record: run}
	if err := c.lock(); errors.Is(err, errBusy) {
		return nil, fmt.Errorf("%s is in use by another run of moeval: wait for that", dir)
	} else if err != nil {
		return nil, fmt.Errorf("cannot write to the folder %s: %w", dir, files.Cause(err))
	}
	if err := c.takeAddition(earlier, force); err != nil {
		c.unlock()
		return nil, err
	}
	if err := c.prepare(); err != nil {
		c.Release()
		return nil, fmt.Errorf("cannot write to the folder %s: %w", dir, files.Cause(err))
	}
	return c, nil
}

// takeAddition changes nothing.
func (c *Claimed) takeAddition(earlier results.Run, force bool) error {
	held, pending := readContents(c.dir), readReplacement(c.dir)
	switch {
	case !reflect.DeepEqual(held.run, earlier):
		return fmt.Errorf("another run of moeval has just changed %s: give this command again", c.dir)
	case pending.isUnfinished(c.record):
		c.Resumed, c.Earlier, c.record = true, pending.run, pending.run
		c.record.Files = pending.files
	case pending.ours && hasProgress(pending.dir) && !force:
		return fmt.Errorf("%s also holds unfinished work, which differs in %s: give its command again, "+
			"or add --force to give it up", c.dir, difference(pending.run, c.record))
	case !pending.ours && exists(pending.dir) && (!realFolder(pending.dir) || !vacant(pending.dir)):
		return inTheWay(pending.dir)
	}
	if err := held.checkRoom(resultsOf(results.Run{Command: "compare"})); err != nil {
		return errors.New(strings.Replace(err.Error(), makeRoom, "move it first", 1))
	}
	return nil
}

// Add saves more coders' results, each in a sub-folder of its own as Write would have: all of them, or none. The run's
// record takes the settings of this addition, whose paths are those that hold now.
func (c *Claimed) Add(added []results.Folder, draw func(results.Folder, string) error) error {
	held := readContents(c.dir)
	index := held.run
	if len(index.Files) == 0 { // the first release listed none
		index.Files = held.files
	}
	if len(index.Coders) == 0 {
		if err := c.copyOnlyCoder(held, &index); err != nil {
			return err
		}
	} else {
		forgetRemoved(c.dir, &index)
	}
	for _, name := range []string{card.SettingTitle, card.SettingColumns} { // which change without a new coder too
		if value := c.record.Settings[name]; value != nil {
			index.Settings[name] = value
		}
	}
	var undrawn error
	for _, content := range added {
		if err := c.stageCoder(&index, content, draw); errors.As(err, new(*DrawError)) {
			undrawn = cmp.Or(undrawn, err)
		} else if err != nil {
			return err
		}
	}
	if err := c.moveIn(index); err != nil {
		return err
	}
	// Nothing is left to resume. The same command then finds no new coder, and only draws the comparison.
	for _, path := range progressFiles(c.work) {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	return undrawn
}

// forgetRemoved takes out of a record the coders whose folders were removed, since a new coder may get such a name.
func forgetRemoved(dir string, index *results.Run) {
	for place, coder := range slices.Backward(slices.Clone(index.Coders)) {
		if exists(filepath.Join(dir, coder.Folder)) {
			continue
		}
		if weights := index.Fingerprints.Weights; len(weights) == 1+len(index.Coders) {
			index.Fingerprints.Weights = slices.Delete(weights, 1+place, 2+place)
		}
		if listed, _ := index.Settings["coder"].([]any); len(listed) == len(index.Coders) {
			index.Settings["coder"] = slices.Delete(listed, place, place+1)
		}
		index.Coders = slices.Delete(index.Coders, place, place+1)
		index.Files = slices.DeleteFunc(index.Files, func(file results.File) bool {
			return strings.HasPrefix(file.Path, coder.Folder+"/")
		})
	}
}

// stageCoder writes a new coder's folder, and adds it to a record. A failure of draw alone is a *DrawError.
func (c *Claimed) stageCoder(
	index *results.Run, content results.Folder, draw func(results.Folder, string) error,
) error {
	model := content.Document.Model
	name := freeName(c.dir, *index, cmp.Or(content.Document.ModelName, model))
	stage, err := c.stage(name)
	if err != nil {
		return err
	}
	undrawn, err := writeCoder(stage, &content, draw)
	if err != nil {
		return err
	}
	if err := c.listStaged(index, name, model, content.Run); err != nil {
		return err
	}
	index.Settings = joinSettings(index.Settings, content.Run.Settings, model)
	index.StartedIn = startedIn(c.dir)
	index.Warnings = addNew(index.Warnings, content.Run.Warnings...)
	index.AddFellBack(content.Run.FellBack)
	if weights := content.Run.Fingerprints.Weights; len(weights) == 2 && index.Fingerprints.Weights != nil {
		index.Fingerprints.Weights = append(index.Fingerprints.Weights, weights[1])
	}
	return drawError(filepath.Join(c.dir, name), undrawn)
}

// joinSettings adds a coder, and any names, to those that a run's settings list. The run keeps its own choice of a GPU,
// which its record names and the next addition takes over.
func joinSettings(earlier, own map[string]any, model string) map[string]any {
	joined := maps.Clone(own)
	for _, name := range []string{"gpu", "gpu-memory"} {
		delete(joined, name)
		if value, chosen := earlier[name]; chosen {
			joined[name] = value
		}
	}
	listed, _ := earlier["coder"].([]any)
	joined["coder"] = append(listed, model)
	if names, _ := earlier[results.SettingNames].(map[string]any); names != nil {
		more, _ := own[results.SettingNames].(map[string]any)
		maps.Copy(names, more)
		joined[results.SettingNames] = names
	}
	return joined
}

// copyOnlyCoder gives the results of a run of one coder a sub-folder. Their first copy stays in the record, and goes
// when the comparison takes its place.
func (c *Claimed) copyOnlyCoder(held contents, index *results.Run) error {
	earlier, err := ReadFinished(c.dir)
	if err != nil {
		return err
	}
	model := earlier.Coders[0].Model
	name := freeName(c.dir, *index, model)
	stage, err := c.stage(name)
	if err != nil {
		return err
	}
	names := resultsOf(*index)
	for _, file := range held.files {
		names = addNew(names, file.Path)
	}
	for _, file := range names {
		if file == results.RunFile || !exists(held.path(file)) {
			continue
		}
		if err := copyFile(held.path(file), filepath.Join(stage, filepath.FromSlash(file))); err != nil {
			return err
		}
	}
	own := *index
	own.StartedIn = ""
	index.Files, index.Fingerprints.Coder = held.files, ""
	return c.listStaged(index, name, model, own)
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }() // it was only read
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	return writeFile(to, func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	})
}

// listStaged gives a staged coder's folder its run.json, and adds it to a record.
func (c *Claimed) listStaged(index *results.Run, name, model string, own results.Run) error {
	stage := filepath.Join(c.stagePath(), name)
	if err := writeListed(stage, own); err != nil {
		return err
	}
	listed, err := listFiles(stage)
	if err != nil {
		return err
	}
	for _, file := range listed {
		index.Files = append(index.Files, results.File{Path: name + "/" + file.Path, SHA256: file.SHA256})
	}
	index.Coders = append(index.Coders, results.CoderFolder{
		Model: model, Folder: name, Fingerprint: own.Fingerprints.Coder,
	})
	return nil
}

// moveIn moves the staged folders into the run's, and then the record that lists them. That is written first, so that
// a full disk stops it before any has moved.
func (c *Claimed) moveIn(index results.Run) error {
	if _, err := c.stage(""); err != nil {
		return err
	}
	if err := writeJSON(filepath.Join(c.stagePath(), results.RunFile), index); err != nil {
		return err
	}
	var names []string
	for _, coder := range index.Coders {
		if exists(filepath.Join(c.stagePath(), coder.Folder)) {
			names = append(names, coder.Folder)
		}
	}
	for _, name := range append(names, results.RunFile) {
		if err := os.Rename(filepath.Join(c.stagePath(), name), filepath.Join(c.dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// freeName returns a coder's sub-folder, which nothing in dir or in its record has.
func freeName(dir string, index results.Run, coder string) string {
	taken := reservedNames()
	entries, _ := os.ReadDir(dir) // the folder has just been locked
	for _, entry := range entries {
		taken[strings.ToLower(entry.Name())] = true
	}
	for _, listed := range index.Coders {
		taken[strings.ToLower(listed.Folder)] = true
	}
	return takeName(taken, coder)
}

// WriteComparison follows Add. It replaces the result, the figures and the reports at the top of the folder, and leaves
// the coders' sub-folders alone.
func (c *Claimed) WriteComparison(document any, draw func(dir string) error) error {
	held := readContents(c.dir)
	index := held.run
	isKept := func(file results.File) bool {
		folder, _, _ := strings.Cut(file.Path, "/")
		isCoders := func(coder results.CoderFolder) bool { return coder.Folder == folder }
		return file == runFile || slices.ContainsFunc(index.Coders, isCoders)
	}
	c.published = slices.DeleteFunc(slices.Clone(held.files), func(file results.File) bool { return !isKept(file) })
	held.files = slices.DeleteFunc(held.files, isKept)
	if err := held.removeResults(); err != nil {
		return err
	}
	return c.writeResult(document, index, nothing, draw)
}
