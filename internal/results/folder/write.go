package folder

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/parquet-go/parquet-go"

	"github.com/moeval/moeval/internal/atomicfile"
	"github.com/moeval/moeval/internal/results/layout"
	"github.com/moeval/moeval/internal/results/ordered"
	"github.com/moeval/moeval/internal/results/table"
	"github.com/moeval/moeval/results"
)

// partial ends the name of a file until it is whole.
const partial = ".partial"

// JSON returns a document, a slice of documents or a run as the files hold them, with a final newline.
func JSON(value any) ([]byte, error) { return ordered.Marshal(value) }

// Write saves one coder's results, result.json last. Before that it calls draw, unless that is nil.
// If only draw fails, the results are still saved, and the error is a *DrawError.
func (c *Claimed) Write(coder int, content results.Folder, draw func(results.Folder, string) error) error {
	dir := c.Path(coder)
	c.written = true
	content.Document.FormatVersion, content.Run.FormatVersion = results.FormatVersion, results.FormatVersion
	content.Run.Coders = nil
	// An interrupted run of several coders may have left this one's result, and a comparison that it is part of.
	if err := cmp.Or(remove(filepath.Join(c.dir, layout.Result)), remove(filepath.Join(dir, layout.Result))); err != nil {
		return err
	}
	if err := writeJSON(filepath.Join(dir, layout.Run), content.Run); err != nil {
		return err
	}
	if err := writeTokens(filepath.Join(dir, layout.Tokens), content.Tokens); err != nil {
		return err
	}
	if len(content.Samples) > 0 {
		if err := writeSamples(filepath.Join(dir, layout.Samples), content.Samples); err != nil {
			return err
		}
	}
	var undrawn error
	if draw != nil {
		undrawn = attempt(dir, func(dir string) error { return draw(content, dir) })
	}
	if len(c.coders) > 0 && coder == len(c.coders)-1 {
		if err := c.writeIndex(content.Run); err != nil {
			return err
		}
	}
	if err := writeJSON(filepath.Join(dir, layout.Result), content.Document); err != nil {
		return err
	}
	return undrawn
}

// DrawError says that a run's results were saved without all their figures, tables and reports.
type DrawError struct {
	Dir string
	Err error
}

func (e *DrawError) Error() string {
	return fmt.Sprintf("the results are saved in %s, but not their plots and report in full: %v", e.Dir, e.Err)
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

// WriteResult saves the result of a run that has no coder's measurements, or the comparison of a run's several
// coders: the document, after what draw adds to the folder. A failure of draw alone is a *DrawError.
func (c *Claimed) WriteResult(document any, draw func(dir string) error) error {
	c.written = true
	undrawn := attempt(c.dir, draw)
	return cmp.Or(writeJSON(filepath.Join(c.dir, layout.Result), document), undrawn)
}

// attempt draws, and lets no fault in the drawing cost the results.
func attempt(dir string, draw func(dir string) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a fault in moeval: %v", cause)
		}
		if err != nil {
			err = &DrawError{dir, err}
		}
	}()
	return draw(dir)
}

// WriteTables saves each table as CSV and as Markdown, in the folder of tables inside dir.
func WriteTables(dir string, tables []table.Table) error {
	dir = filepath.Join(dir, layout.Tables)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for _, t := range tables {
		stem := filepath.Join(dir, t.Name)
		if err := cmp.Or(writeBytes(stem+".csv", table.CSV(t)), writeBytes(stem+".md", []byte(t.Markdown(2)))); err != nil {
			return err
		}
	}
	return nil
}

// WriteReport saves a report's two pages in dir.
func WriteReport(dir string, html, markdown []byte) error {
	return cmp.Or(writeBytes(filepath.Join(dir, layout.ReportHTML), html), writeBytes(filepath.Join(dir, layout.ReportMarkdown), markdown))
}

func writeJSON(path string, value any) error {
	text, err := JSON(value)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return writeBytes(path, text)
}

func writeTokens[T any](path string, tokens []T) error {
	return writeFile(path, func(w io.Writer) error {
		return parquet.Write(w, tokens, parquet.Compression(&parquet.Zstd),
			parquet.KeyValueMetadata(layout.VersionKey, strconv.Itoa(results.FormatVersion)))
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
	file, err := os.Create(path + partial)
	if err != nil {
		return err
	}
	err = atomicfile.Fill(file, path, true, func(w io.Writer) error {
		buffer := bufio.NewWriter(w)
		if err := fill(buffer); err != nil {
			return err
		}
		return buffer.Flush()
	})
	if err != nil {
		return &fs.PathError{Op: "write", Path: path, Err: cause(err)}
	}
	return nil
}
