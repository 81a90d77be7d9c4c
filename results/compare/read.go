// Package compare reads runs and documents, decides which may be ranked together, and tests their differences.
package compare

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

	"github.com/moeval/moeval/internal/caveat"
	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/results"
)

// SettingInputs is the setting in a comparison's run.json that lists its inputs' absolute paths.
const SettingInputs = "inputs"

// Inputs collects what is to be compared. The zero value is empty.
type Inputs struct {
	runs      []*run
	grades    []*grading
	listings  Listings
	campaigns []Campaign
	saved     []Comparison // earlier comparisons that stand as they are

	sources  []string
	files    []fs.FileInfo // the documents, by which one is known under any name
	folders  []fs.FileInfo // those whose replacement would destroy a document
	entered  []fs.FileInfo // the runs' folders that are being read
	warnings []string
}

// Read reads files and folders of any kind that docs/reference/compare.md lists.
func Read(listings Listings, paths ...string) (*Inputs, error) {
	in := &Inputs{listings: listings}
	for _, path := range paths {
		if err := in.read(path, len(paths) == 1); err != nil {
			return nil, err
		}
	}
	return in, nil
}

// Sources lists the files and folders that gave documents.
func (in *Inputs) Sources() []string { return in.sources }

// Within reports whether writing a run into a folder would replace one of the inputs.
func (in *Inputs) Within(dir string) bool { return among(in.folders, dir) }

func among(known []fs.FileInfo, path string) bool {
	info, err := os.Stat(path)
	return err == nil && slices.ContainsFunc(known, func(other fs.FileInfo) bool { return os.SameFile(info, other) })
}

func (in *Inputs) warn(warnings ...string) { in.warnings = appendNew(in.warnings, warnings...) }

func (in *Inputs) warnf(format string, arguments ...any) { in.warn(fmt.Sprintf(format, arguments...)) }

// appendNew appends the texts that a list lacks.
func appendNew(list []string, texts ...string) []string {
	for _, text := range texts {
		if !slices.Contains(list, text) {
			list = append(list, text)
		}
	}
	return list
}

// read takes a path. alone says that it is the only one given.
func (in *Inputs) read(path string, alone bool) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s does not exist: name a run's folder or a result file", path)
	} else if err != nil {
		return err
	}
	dir := path
	if !info.IsDir() {
		dir = filepath.Dir(path)
		if filepath.Base(path) != results.ResultFile {
			return in.readFile(path, path, nil, alone)
		}
	}
	record, err := readRecord(dir)
	result := filepath.Join(dir, results.ResultFile)
	switch {
	case err != nil:
		return err
	case record == nil && !exists(result):
		return in.readCollection(dir)
	case among(in.entered, dir):
		return fmt.Errorf("%s is a link back to the run that holds it", dir)
	}
	if folder, err := os.Stat(dir); err == nil {
		in.entered = append(in.entered, folder)
		defer func() { in.entered = in.entered[:len(in.entered)-1] }()
	}
	var added []string
	if info.IsDir() {
		added = addedRuns(dir, record)
	}
	if err := in.readRun(dir, path, record, alone && added == nil); err != nil {
		return err
	}
	for _, inner := range added {
		if among(in.files, filepath.Join(inner, results.ResultFile)) { // as an input of the comparison around it
			continue
		}
		if err := in.read(inner, false); err != nil {
			in.warnf("left out: %v", err)
		}
	}
	return nil
}

// readRun reads the result of a run's folder, or those of its coders. record is nil if it has no run.json.
func (in *Inputs) readRun(dir, path string, record *results.Run, alone bool) error {
	result := filepath.Join(dir, results.ResultFile)
	switch {
	case record == nil:
		return in.readFile(result, path, nil, alone)
	case len(record.Coders) == 0 && !exists(result):
		return fmt.Errorf("%s has no %s: the run has not finished", dir, results.ResultFile)
	case len(record.Coders) == 0:
		return in.readFile(result, filepath.Clean(dir), record, alone)
	}
	for _, coder := range record.Coders {
		if !filepath.IsLocal(coder.Folder) || filepath.Clean(coder.Folder) == "." {
			return fmt.Errorf("%s is damaged: %q is no folder inside it",
				filepath.Join(dir, results.RunFile), coder.Folder)
		}
		if err := in.read(filepath.Join(dir, coder.Folder), false); err != nil {
			return err
		}
	}
	return nil
}

// addedRuns lists the runs directly inside a run's folder that are not its own coders'.
func addedRuns(dir string, record *results.Run) (added []string) {
	entries, _ := os.ReadDir(dir) // reading the run itself reports the error
	for _, entry := range entries {
		isCoder := func(coder results.CoderFolder) bool { return coder.Folder == entry.Name() }
		path := filepath.Join(dir, entry.Name())
		if holdsRun(path) && (record == nil || !slices.ContainsFunc(record.Coders, isCoder)) {
			added = append(added, path)
		}
	}
	return added
}

// holdsRun reports whether a folder's entry is a run to compare, finished or not. Comparisons are not.
func holdsRun(path string) bool {
	record, _ := readRecord(path) // reading the run reports the error
	if record != nil && record.Command == "compare" || filepath.Base(path) == results.ReplacementFolder {
		return false
	}
	return exists(filepath.Join(path, results.RunFile)) || exists(filepath.Join(path, results.ResultFile))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// readRecord returns a folder's run.json, or nil if it has none of moeval's.
func readRecord(dir string) (*results.Run, error) {
	path := filepath.Join(dir, results.RunFile)
	content, err := files.Read(path, files.DocumentLimit)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	found, err := values(content)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	if keys := keysOf(found[0]); keys["moeval_version"] == nil {
		return nil, nil
	} else if err := checkVersion(keys, "format_version", results.FormatVersion); err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	var record results.Run
	if err := decode(found[0], &record); err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	var exact struct{ Settings struct{ Seed *uint64 } } // which a float64 would round
	if json.Unmarshal(found[0], &exact) == nil && exact.Settings.Seed != nil && record.Settings != nil {
		record.Settings["seed"] = *exact.Settings.Seed
	}
	return &record, nil
}

// readCollection reads the runs and documents directly inside a folder that is no run itself.
func (in *Inputs) readCollection(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	found := false
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		extension := strings.ToLower(filepath.Ext(path))
		isDocument := !entry.IsDir() && (extension == ".json" || extension == ".txt")
		if !isDocument && !holdsRun(path) {
			continue
		}
		if err := in.read(path, false); err != nil {
			in.warnf("left out: %v", err)
		} else {
			found = true
		}
	}
	if !found {
		return fmt.Errorf("%s holds no finished run and no result file", dir)
	}
	return nil
}

// readFile reads the documents of a file. record is its folder's run.json, if it is a run's result.
func (in *Inputs) readFile(path, source string, record *results.Run, alone bool) error {
	if among(in.files, path) {
		in.warnf("%s is among the inputs twice, and counts once"+caveat.Harmless, source)
		return nil
	}
	content, err := files.Read(path, files.DocumentLimit)
	if errors.Is(err, files.ErrTooLarge) { // such as a model named by mistake
		const format = "%s is too large for a result, which has %d MiB at most: %s"
		return fmt.Errorf(format, path, files.DocumentLimit>>20, notForModels)
	} else if err != nil {
		return err
	}
	in.remember(path)
	found, err := values(content)
	if err != nil {
		return fmt.Errorf("%s %w", path, err)
	}
	for _, value := range found {
		if keysOf(value).kind() == Kind {
			err = in.addComparison(value, source, record, alone)
		} else if err = in.add(value, source, record, 0); err == nil {
			in.sources = appendNew(in.sources, source)
		}
		if _, named := errors.AsType[located](err); named {
			return err
		} else if err != nil {
			return fmt.Errorf("%s %w", path, err)
		}
	}
	return nil
}

// located is an error that names its file already.
type located struct{ error }

func (in *Inputs) remember(path string) {
	note := func(list *[]fs.FileInfo, path string) {
		if info, err := os.Stat(path); err == nil {
			*list = append(*list, info)
		}
	}
	note(&in.files, path)
	dir := filepath.Dir(path)
	if filepath.Base(path) == results.ResultFile {
		note(&in.folders, dir)
		if record, _ := readRecord(filepath.Join(dir, "..")); record != nil && len(record.Coders) > 0 {
			note(&in.folders, filepath.Join(dir, ".."))
		}
	}
}

// addComparison takes an earlier comparison. Beside other inputs it stands for its own inputs, if they are still
// there, so that they can be paired with the others.
func (in *Inputs) addComparison(value json.RawMessage, source string, record *results.Run, alone bool) error {
	if err := checkVersion(keysOf(value), "format_version", FormatVersion); err != nil {
		return err
	}
	var saved Comparison
	if err := decode(value, &saved); err != nil {
		return err
	}
	if err := saved.Check(); err != nil {
		return fmt.Errorf("is damaged: %w", err)
	}
	var paths []string
	if record != nil {
		listed, _ := record.Settings[SettingInputs].([]any)
		for _, path := range listed {
			paths = append(paths, fmt.Sprint(path))
		}
	}
	if alone || len(paths) == 0 || slices.ContainsFunc(paths, func(path string) bool { return !exists(path) }) {
		if !alone {
			in.warnf("the inputs of the comparison %s were not found, so its tables are repeated, "+
				"and not ranked with the others", source)
		}
		in.saved = append(in.saved, saved)
		in.sources = appendNew(in.sources, source)
		return cmp.Or(saved.Pruning.restore(in.listings.Pruning), saved.KV.restore(in.listings.KV))
	}
	in.warnf("%s is a comparison: its inputs were read again, as they are now"+caveat.Harmless, source)
	for _, path := range paths {
		if err := in.read(path, false); err != nil {
			return located{err}
		}
	}
	return nil
}

const notForModels = "compare takes finished runs, and kld measures models"

func values(content []byte) ([]json.RawMessage, error) {
	found, err := files.JSONValues(content)
	if errors.Is(err, files.ErrNotText) {
		err = fmt.Errorf("%w; %s", err, notForModels)
	}
	return found, err
}
