package folder

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/campaign"
)

// resultsOf names the files that a finished run has, apart from figures, tables and logs, whose names depend on
// what it finds.
func resultsOf(run results.Run) []string {
	names := []string{results.RunFile, results.ResultFile}
	if run.Settings["shard"] != nil {
		return append(names, results.ShardFile)
	}
	names = append(names, results.ReportHTMLFile, results.ReportMarkdownFile)
	for _, coder := range run.Coders {
		for _, name := range resultsOf(results.Run{Settings: run.Settings}) {
			names = append(names, coder.Folder+"/"+name)
		}
	}
	if run.Command == "prune" {
		names = append(names, results.ProfileFile)
	}
	switch {
	case run.Command == results.MixCommand:
		return append(names, resultsOfMix(run.Settings)...)
	case len(run.Coders) > 0 || slices.Contains([]string{"compare", "grade", "kv"}, run.Command):
		return names
	case run.Command == "experts":
		return append(names, results.ProfileFile)
	case run.Command == campaign.Kind:
		return append(names, results.ManifestFile, results.ExchangesFile, results.JUnitFile)
	case run.Settings["mode"] == "generate" || run.Command == "prune" && run.Settings["rubric"] != "none":
		return append(names, results.TokensFile, results.SamplesFile)
	}
	return append(names, results.TokensFile)
}

func resultsOfMix(settings map[string]any) []string {
	names := []string{results.SensitivitiesFile, results.ImatrixFile, results.LegacyImatrixFile}
	sizes, _ := settings["size"].([]any)
	expertsSize, _ := settings["experts-size"].(string)
	for _, size := range sizes {
		names = append(names, results.RecipeFile(fmt.Sprint(size), expertsSize))
	}
	return names
}

func (c *Claimed) stagePath() string { return filepath.Join(c.ProgressPath(), results.StagingFolder) }

// stage returns the folder in which results are written, for publish to move. subFolder is a coder's, or "".
func (c *Claimed) stage(subFolder string) (string, error) {
	c.written = true
	dir := filepath.Join(c.stagePath(), subFolder)
	return dir, os.MkdirAll(dir, 0o777)
}

// move is a whole file on its way into the run's folder.
type move struct {
	results.File
	from string
}

// publish moves what is staged into the run's folder, with record as its run.json. The first time, it removes what
// the folder held of an earlier run or attempt. A figure or a table whose name is taken is left out, and that is
// a *DrawError.
func (c *Claimed) publish(record results.Run) error {
	moves, err := c.staged()
	if err != nil {
		return err
	}
	held := contents{dir: c.dir, files: c.published}
	if c.published == nil {
		held = readContents(c.dir)
	}
	// The folder had room when it was claimed, but that may have been days ago.
	refused := held.checkRoom([]string{results.RunFile})
	var undrawn error
	moves = slices.DeleteFunc(moves, func(m move) bool {
		err := held.checkRoom([]string{m.Path})
		if illustrates(m.Path) {
			undrawn = cmp.Or(undrawn, err)
		} else {
			refused = cmp.Or(refused, err)
		}
		return err != nil
	})
	if refused != nil {
		return fmt.Errorf("%w; until the command is given again, its results are in %s", refused, c.stagePath())
	}
	if c.published == nil {
		if err := c.removeEarlier(held); err != nil {
			return err
		}
		c.published = []results.File{runFile}
	}
	for _, m := range moves {
		c.published = append(c.published, m.File)
	}
	// Each file is recorded before it has its name, so that an interruption leaves none without an owner.
	record.FormatVersion, record.Files = results.FormatVersion, c.published
	if record.StartedIn == "" && record.Settings["coder"] != nil && record.Settings["shard"] == nil {
		record.StartedIn = startedIn(c.dir)
	}
	if err := c.writeRun(c.dir, record); err != nil {
		return err
	}
	for _, m := range moves {
		if err := place(m.from, held.path(m.Path)); err != nil {
			return err
		}
	}
	return cmp.Or(os.RemoveAll(c.stagePath()), drawError(c.dir, undrawn))
}

// startedIn returns the way from a folder to the working directory, or "" if there is none, as between two drives.
func startedIn(dir string) string {
	_, from, _ := files.Resolve(dir) // "" on an error, which Rel then reports
	_, to, _ := files.Resolve(".")
	way, _ := filepath.Rel(from, to)
	return filepath.ToSlash(way)
}

func (c *Claimed) removeEarlier(held contents) error {
	if c.work == c.dir { // an earlier attempt, whose progress and evidence are this run's
		return held.removeResults(c.grown...)
	}
	if !held.ours {
		return nil
	}
	return cmp.Or(held.removeResults(), removeProgress(c.dir))
}

// staged lists the files to publish, in their order.
func (c *Claimed) staged() (moves []move, err error) {
	files, err := listFiles(c.stagePath())
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		moves = append(moves, move{file, filepath.Join(c.stagePath(), filepath.FromSlash(file.Path))})
	}
	for _, name := range c.grown {
		from := filepath.Join(c.work, filepath.FromSlash(name))
		if !exists(from) {
			continue
		}
		sum, err := HashFile(from)
		if err != nil {
			return nil, err
		}
		moves = append(moves, move{results.File{Path: name, SHA256: sum}, from})
	}
	slices.SortStableFunc(moves, func(a, b move) int { return turn(a.Path) - turn(b.Path) })
	return moves, nil
}

// turn orders a run's files as they appear: result.json is last.
func turn(name string) int {
	if path.Base(name) == results.ResultFile {
		return 1
	}
	return 0
}

// illustrates reports whether a file is a figure or a table, which can be made again from the results.
func illustrates(name string) bool {
	parent := path.Base(path.Dir(name))
	return parent == results.PlotsFolder || parent == results.TablesFolder
}

func place(from, to string) error {
	if filepath.Base(to) == results.ResultFile { // so that it is the newest file too, as make and its like expect
		_ = os.Chtimes(from, time.Time{}, time.Now())
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil || from == to {
		return err
	}
	return os.Rename(from, to)
}

// listFiles gives every whole file under a folder.
func listFiles(dir string) (listed []results.File, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(name, files.Partial) {
			return err
		}
		sum, err := HashFile(filepath.Join(dir, filepath.FromSlash(name)))
		listed = append(listed, results.File{Path: name, SHA256: sum})
		return err
	})
	return listed, err
}

// writeListed gives a folder that is being staged a run.json, which lists what the folder holds.
func writeListed(dir string, run results.Run) error {
	files, err := listFiles(dir)
	if err != nil {
		return err
	}
	run.Files = append([]results.File{runFile}, files...)
	return writeJSON(filepath.Join(dir, results.RunFile), run)
}

// writeRun replaces a folder's run.json. It is written among the progress, where an interruption leaves no litter.
func (c *Claimed) writeRun(dir string, run results.Run) error {
	temporary := filepath.Join(c.ProgressPath(), results.RunFile+files.Partial)
	if err := writeJSON(temporary, run); err != nil {
		return err
	}
	return os.Rename(temporary, filepath.Join(dir, results.RunFile))
}
