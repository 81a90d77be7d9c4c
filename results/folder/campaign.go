package folder

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/campaign"
)

// StartCampaign saves the manifest's JSON, and returns the number of exchanges that an earlier attempt kept.
func (c *Claimed) StartCampaign(manifest []byte) (kept int, err error) {
	c.written = true
	for _, file := range c.record.Files {
		if filepath.Dir(file.Path) == results.LogsFolder {
			c.grown = append(c.grown, file.Path)
		}
	}
	exchanges, err := c.grow(results.ExchangesFile)
	if err != nil {
		return 0, err
	}
	if text, _ := os.ReadFile(exchanges); len(text) > 0 {
		kept = 1 + bytes.Count(text[:len(text)-1], []byte("\n"))
	}
	path, err := c.grow(results.ManifestFile)
	if err != nil {
		return 0, err
	}
	return kept, writeBytes(path, append(bytes.Clone(manifest), '\n'))
}

// grow records a file that is written while the run goes on, and returns its path.
func (c *Claimed) grow(name string) (path string, err error) {
	work := readContents(c.work)
	if err := work.checkRoom([]string{name}); err != nil {
		return "", err
	}
	c.grown = addNew(c.grown, name)
	c.record.Files = slices.DeleteFunc(c.record.Files, func(file results.File) bool { return file.Path == name })
	c.record.Files = append(c.record.Files, results.File{Path: name})
	return work.path(name), c.writeRun(c.work, c.record)
}

// Keep appends to exchanges.jsonl, and returns once the row is on the disk.
func (c *Claimed) Keep(exchange campaign.Exchange) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(exchange); err != nil {
		return err
	}
	return appendLine(filepath.Join(c.work, results.ExchangesFile), bytes.TrimSuffix(line.Bytes(), []byte("\n")))
}

// NewLog creates the file for a server's output, and gives its name within the run's folder.
func (c *Claimed) NewLog(cell int, block string) (file *os.File, name string, err error) {
	name = fmt.Sprintf("%s/%d-%s.log", results.LogsFolder, cell, block)
	path, err := c.grow(name)
	if err != nil {
		return nil, "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, "", err
	}
	file, err = os.Create(path)
	return file, name, err
}

// WriteCampaign is WriteResult, with junit.xml unless nothing was to be run.
func (c *Claimed) WriteCampaign(document campaign.Document, draw func(dir string) error) error {
	if document.DryRun {
		return c.WriteResult(document, draw)
	}
	text, err := document.JUnit()
	if err != nil {
		return err
	}
	add := func(dir string) error { return writeBytes(filepath.Join(dir, results.JUnitFile), text) }
	return c.writeResult(document, c.record, add, draw)
}

// WriteBest replaces a file of best rates, whole or not at all.
func WriteBest(path string, best *campaign.Best) error { return writeJSON(path, best) }
