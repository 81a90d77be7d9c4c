package folder

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/parquet-go/parquet-go"

	"github.com/moeval/moeval/internal/results/layout"
	"github.com/moeval/moeval/internal/results/ordered"
	"github.com/moeval/moeval/results"
)

// partial ends the name of a file until it is whole.
const partial = ".partial"

// JSON returns a document, a slice of documents or a run as the files hold them, with a final newline.
func JSON(value any) ([]byte, error) { return ordered.Marshal(value) }

// Write saves one coder's results, result.json last. Before that it calls draw (plots.Draw, or nil).
// If only draw fails, the results are still saved, and the error is a *DrawError. The journal is removed
// once every coder has its results.
func (c *Claimed) Write(coder int, content results.Folder, draw func(results.Folder, string) error) error {
	dir := c.Path(coder)
	c.written = true
	content.Document.FormatVersion, content.Run.FormatVersion = results.FormatVersion, results.FormatVersion
	content.Run.Coders = nil
	if err := remove(filepath.Join(dir, layout.Result)); err != nil { // left by an interrupted run of several coders
		return err
	}
	if err := writeJSON(filepath.Join(dir, layout.Run), content.Run); err != nil {
		return err
	}
	err := writeFile(filepath.Join(dir, layout.Tokens), func(w io.Writer) error {
		return parquet.Write(w, content.Tokens, parquet.Compression(&parquet.Zstd),
			parquet.KeyValueMetadata(layout.VersionKey, strconv.Itoa(results.FormatVersion)))
	})
	if err != nil {
		return err
	}
	if len(content.Samples) > 0 {
		if err := writeSamples(filepath.Join(dir, layout.Samples), content.Samples); err != nil {
			return err
		}
	}
	var undrawn error
	if draw != nil {
		undrawn = draw(content, dir)
	}
	if len(c.coders) > 0 && coder == len(c.coders)-1 {
		if err := c.writeIndex(content.Run); err != nil {
			return err
		}
	}
	if err := writeJSON(filepath.Join(dir, layout.Result), content.Document); err != nil {
		return err
	}
	if finished(c.dir, results.Run{Coders: c.coders}) {
		_ = os.Remove(c.journalPath()) // if it stays it does no harm, and the results are whole
	}
	if undrawn != nil {
		return &DrawError{dir, undrawn}
	}
	return nil
}

// DrawError says that a run's results were saved without all their figures.
type DrawError struct {
	Dir string
	Err error
}

func (e *DrawError) Error() string {
	return fmt.Sprintf("the results are saved in %s, but not their plots: %v", e.Dir, e.Err)
}

func (e *DrawError) Unwrap() error { return e.Err }

// writeIndex adds to the run.json that lists the coders what was not yet known when the folder was claimed.
func (c *Claimed) writeIndex(last results.Run) error {
	index, _ := readRun(c.dir)
	index.Fingerprints, index.Warnings = last.Fingerprints, nil
	index.Fingerprints.Coder = ""
	for coder := range c.coders {
		run, _ := readRun(c.Path(coder))
		for _, warning := range run.Warnings {
			if !slices.Contains(index.Warnings, warning) {
				index.Warnings = append(index.Warnings, warning)
			}
		}
	}
	index.FormatVersion, index.Coders = results.FormatVersion, c.coders
	return writeJSON(filepath.Join(c.dir, layout.Run), index)
}

// WriteGrades saves the result of a run that only grades responses.
func (c *Claimed) WriteGrades(grades results.Grades) error {
	return writeJSON(filepath.Join(c.dir, layout.Result), grades)
}

func writeJSON(path string, value any) error {
	text, err := JSON(value)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return writeBytes(path, text)
}

func writeSamples(path string, samples []results.Sample) error {
	return writeFile(path, func(w io.Writer) error {
		var line bytes.Buffer
		for _, sample := range samples {
			sample.FormatVersion = results.FormatVersion
			text, err := JSON(sample)
			if err != nil {
				return err
			}
			if err := json.Compact(&line, text); err != nil {
				return err
			}
			line.WriteByte('\n')
			if _, err := line.WriteTo(w); err != nil {
				return err
			}
		}
		return nil
	})
}

func writeBytes(path string, text []byte) error {
	return writeFile(path, func(w io.Writer) error { _, err := w.Write(text); return err })
}

// writeFile gives a file its name only once all of it is on the disk.
func writeFile(path string, fill func(io.Writer) error) error {
	file, err := os.Create(path + partial)
	if err != nil {
		return err
	}
	buffer := bufio.NewWriter(file)
	if err = fill(buffer); err == nil {
		err = buffer.Flush()
	}
	if err == nil {
		err = file.Sync()
	}
	if closing := file.Close(); err == nil {
		err = closing
	}
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
		return &fs.PathError{Op: "write", Path: path, Err: cause(err)}
	}
	return nil
}

// removeRun removes the files that a run writes, by name, and the sub-folders that this leaves empty.
func removeRun(dir string, coders []results.CoderFolder) error {
	for _, coder := range coders {
		inner := filepath.Join(dir, coder.Folder)
		// The name comes from a file, so it must be seen to be a real folder directly inside this one.
		if info, err := os.Lstat(inner); err != nil || !info.IsDir() || !directChild(coder.Folder) {
			continue
		}
		if err := removeRun(inner, nil); err != nil {
			return err
		}
		_ = os.Remove(inner) // stays if it holds other files
	}
	plots := filepath.Join(dir, layout.Plots)
	// result.json goes first and run.json last, so an interruption leaves an unfinished run of ours.
	var paths []string
	for _, name := range []string{layout.Result, layout.Journal, layout.Tokens, layout.Samples} {
		paths = append(paths, filepath.Join(dir, name))
	}
	info, err := os.Lstat(plots)
	hasPlots := err == nil && info.IsDir()
	if hasPlots {
		for _, name := range layout.FigureFiles() {
			paths = append(paths, filepath.Join(plots, name))
		}
	}
	for _, path := range append(paths, filepath.Join(dir, layout.Run)) {
		if err := errors.Join(remove(path+partial), remove(path)); err != nil {
			return err
		}
	}
	if hasPlots {
		_ = os.Remove(plots) // stays if it holds other files
	}
	return nil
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
