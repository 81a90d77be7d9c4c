package folder

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/parquet-go/parquet-go"

	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/experts"
	"github.com/moeval/moeval/results/ordered"
)

// JSON returns a document, a slice of documents or a run as the files hold them, with a final newline.
func JSON(value any) ([]byte, error) { return ordered.Marshal(value) }

// Write saves one coder's results, result.json last. Before that it has draw, unless that is nil, add figures and
// reports to the folder that it is given. If only draw fails, the results are still saved, and the error is a
// *DrawError.
func (c *Claimed) Write(coder int, content results.Folder, draw func(results.Folder, string) error) error {
	subFolder := ""
	if len(c.coders) > 0 {
		subFolder = c.coders[coder].Folder
	}
	stage, err := c.stage(subFolder)
	if err != nil {
		return err
	}
	undrawn, err := writeCoder(stage, &content, draw)
	if err != nil {
		return err
	}
	record := content.Run
	if len(c.coders) > 0 {
		// A coder's folder stands on its own, wherever it is copied.
		if err := writeListed(stage, content.Run); err != nil {
			return err
		}
		record = c.index(content.Run)
	}
	return cmp.Or(c.publish(record), drawError(c.Path(coder), undrawn))
}

// writeCoder writes all of a coder's results but its run.json. undrawn is draw's error.
func writeCoder(dir string, content *results.Folder, draw func(results.Folder, string) error) (undrawn, err error) {
	content.Document.FormatVersion, content.Run.FormatVersion = results.FormatVersion, results.FormatVersion
	content.Run.Coders = nil
	if err := writeRows(dir, slices.Values(content.Tokens), content.Samples); err != nil {
		return nil, err
	}
	if draw != nil {
		undrawn = attempt(func() error { return draw(*content, dir) })
	}
	return undrawn, writeJSON(filepath.Join(dir, results.ResultFile), content.Document)
}

// Drop gives up a coder that has no results. It comes before Write, whose numbers then leave that coder out.
func (c *Claimed) Drop(model string) {
	index := slices.IndexFunc(c.coders, func(coder results.CoderFolder) bool { return coder.Model == model })
	if index < 0 {
		return
	}
	c.coders = slices.Delete(slices.Clone(c.coders), index, index+1)
	if weights := c.record.Fingerprints.Weights; 1+index < len(weights) {
		c.record.Fingerprints.Weights = slices.Delete(slices.Clone(weights), 1+index, 2+index)
	}
}

// HasSubFolders reports whether each coder's results go in a sub-folder.
func (c *Claimed) HasSubFolders() bool { return len(c.coders) > 0 }

// index adds to the run.json that lists the coders what one of them found, and returns it.
func (c *Claimed) index(coder results.Run) results.Run {
	weights := c.record.Fingerprints.Weights // of all the coders
	c.record.Coders, c.record.Fingerprints = c.coders, coder.Fingerprints
	c.record.Fingerprints.Coder, c.record.Fingerprints.Weights = "", weights
	c.record.Warnings = addNew(c.record.Warnings, coder.Warnings...)
	return c.record
}

// WriteResult saves the result of a run that has no coder's measurements, or the comparison of a run's several
// coders: the document, and what draw adds to the folder that it is given. A failure of draw alone is a *DrawError.
func (c *Claimed) WriteResult(document any, draw func(dir string) error) error {
	return c.writeResult(document, c.record, nothing, draw)
}

// WriteProfile is WriteResult for a document that comes with a profile of experts.
func (c *Claimed) WriteProfile(document any, profile experts.Profile, draw func(dir string) error) error {
	add := func(dir string) error { return writeJSON(filepath.Join(dir, results.ProfileFile), profile) }
	return c.writeResult(document, c.record, add, draw)
}

// Attachment is a file without which a result is not saved.
type Attachment struct {
	Path  string // within the run's folder, with forward slashes
	Write func(io.Writer) error
}

// WriteAttached is WriteResult for a document that comes with other files.
func (c *Claimed) WriteAttached(document any, attachments []Attachment, draw func(dir string) error) error {
	add := func(dir string) error {
		for _, attachment := range attachments {
			path := filepath.Join(dir, filepath.FromSlash(attachment.Path))
			if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
				return err
			}
			if err := writeFile(path, attachment.Write); err != nil {
				return err
			}
		}
		return nil
	}
	return c.writeResult(document, c.record, add, draw)
}

// WriteWithRows is WriteResult for a document that comes with its own kind of tokens, with samples, with a profile
// unless that is nil, and with a record.
func WriteWithRows[T any](
	c *Claimed, document any, tokens iter.Seq[T], samples []results.Sample, profile *experts.Profile,
	run results.Run, draw func(dir string) error,
) error {
	add := func(dir string) error {
		if err := writeRows(dir, tokens, samples); err != nil || profile == nil {
			return err
		}
		return writeJSON(filepath.Join(dir, results.ProfileFile), profile)
	}
	return c.writeResult(document, run, add, draw)
}

// writeResult has add write the files without which a result is not saved, and draw those that it can do without.
func (c *Claimed) writeResult(document any, record results.Run, add, draw func(dir string) error) error {
	stage, err := c.stage("")
	if err != nil {
		return err
	}
	if err := add(stage); err != nil {
		return err
	}
	undrawn := attempt(func() error { return draw(stage) })
	if err := writeJSON(filepath.Join(stage, results.ResultFile), document); err != nil {
		return err
	}
	return cmp.Or(c.publish(record), drawError(c.dir, undrawn))
}

func nothing(string) error { return nil }

// DrawError says that a run's results were saved without all their figures, tables and reports.
type DrawError struct {
	Dir string
	Err error
}

func (e *DrawError) Error() string {
	return fmt.Sprintf("the results are saved in %s, but not their plots and report in full: %v", e.Dir, e.Err)
}

func (e *DrawError) Unwrap() error { return e.Err }

func drawError(dir string, err error) error {
	if err == nil {
		return nil
	}
	return &DrawError{dir, err}
}

// attempt draws, and lets no fault in the drawing cost the results.
func attempt(draw func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a fault in moeval: %v", cause)
		}
	}()
	return draw()
}

func writeJSON(path string, value any) error {
	text, err := JSON(value)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return writeBytes(path, text)
}

func writeRows[T any](dir string, tokens iter.Seq[T], samples []results.Sample) error {
	if err := writeTokens(filepath.Join(dir, results.TokensFile), tokens); err != nil || len(samples) == 0 {
		return err
	}
	return writeSamples(filepath.Join(dir, results.SamplesFile), samples)
}

func writeTokens[T any](path string, tokens iter.Seq[T]) error {
	// The library holds a row group in memory until it is whole.
	const groupRows, batchRows = 1 << 16, 1 << 10
	return writeFile(path, func(w io.Writer) error {
		writer := parquet.NewGenericWriter[T](w, parquet.Compression(&parquet.Zstd),
			parquet.MaxRowsPerRowGroup(groupRows),
			parquet.KeyValueMetadata(results.VersionKey, strconv.Itoa(results.FormatVersion)))
		batch := make([]T, 0, batchRows)
		for token := range tokens {
			batch = append(batch, token)
			if len(batch) < batchRows {
				continue
			}
			if _, err := writer.Write(batch); err != nil {
				return err
			}
			batch = batch[:0]
		}
		if _, err := writer.Write(batch); err != nil {
			return err
		}
		return writer.Close()
	})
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
	return files.Replace(path, true, func(w io.Writer) error {
		buffer := bufio.NewWriter(w)
		return cmp.Or(fill(buffer), buffer.Flush())
	})
}
