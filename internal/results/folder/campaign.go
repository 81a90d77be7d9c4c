package folder

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/moeval/moeval/internal/results/campaign"
	"github.com/moeval/moeval/internal/results/layout"
	"github.com/moeval/moeval/results"
)

// StartCampaign saves the manifest's JSON, and returns the number of exchanges that an earlier attempt kept.
func (c *Claimed) StartCampaign(manifest []byte) (kept int, err error) {
	if c.written = true; !c.Resumed {
		err = removeEvidence(c.dir)
	} else if text, _ := os.ReadFile(filepath.Join(c.dir, layout.Exchanges)); len(text) > 0 {
		kept = 1 + bytes.Count(text[:len(text)-1], []byte("\n"))
	}
	return kept, cmp.Or(err, writeBytes(filepath.Join(c.dir, layout.Manifest), append(bytes.Clone(manifest), '\n')))
}

// Keep appends to exchanges.jsonl, and returns once the row is on the disk.
func (c *Claimed) Keep(exchange campaign.Exchange) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(exchange)
	if err == nil {
		err = appendLine(filepath.Join(c.dir, layout.Exchanges), bytes.TrimSuffix(line.Bytes(), []byte("\n")))
	}
	return err
}

// NewLog creates the file for a server's output, and gives its name within the run's folder.
func (c *Claimed) NewLog(cell int, block string) (file *os.File, name string, err error) {
	name = fmt.Sprintf("%s/%d-%s.log", layout.Logs, cell, block)
	if err := os.MkdirAll(filepath.Join(c.dir, layout.Logs), 0o777); err != nil {
		return nil, "", err
	}
	file, err = os.Create(filepath.Join(c.dir, name))
	return file, name, err
}

// WriteCampaign saves junit.xml, unless nothing was to be run, and then is WriteResult.
func (c *Claimed) WriteCampaign(document campaign.Document, draw func(dir string) error) error {
	if !document.DryRun {
		text, err := document.JUnit()
		if err == nil {
			err = writeBytes(filepath.Join(c.dir, layout.JUnit), text)
		}
		if err != nil {
			return err
		}
	}
	return c.WriteResult(document, draw)
}

// WriteBest replaces a file of best rates, whole or not at all.
func WriteBest(path string, best *campaign.Best) error { return writeJSON(path, best) }

// removeCampaign removes what only a campaign writes. Beside another command's run, such files are the user's.
func removeCampaign(dir string, run results.Run) error {
	if run.Command != campaign.Kind {
		return nil
	}
	return cmp.Or(removeFiles(dir, layout.Result, layout.Manifest), removeEvidence(dir))
}

func removeEvidence(dir string) error {
	return cmp.Or(removeFiles(dir, layout.Exchanges, layout.JUnit), removeOurs(filepath.Join(dir, layout.Logs), layout.LogFile.MatchString))
}
