package campaign

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/results"
)

// Recorded holds a control's tokens by the id of their cell; under "" if the file is a bare list of requests.
type Recorded map[string][]Generation

// ReadRecorded reads an earlier campaign's folder or result, or a file with the key "requests".
func ReadRecorded(path string) (Recorded, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, results.ResultFile)
	}
	var file struct {
		Document
		Requests []Generation `json:"requests"`
	}
	if err := read(path, &file, &file.FormatVersion); err != nil {
		return nil, err
	}
	recorded := Recorded{}
	if len(file.Requests) > 0 {
		recorded[""] = file.Requests
	}
	for _, cell := range file.Cells {
		if block := cell.Block(Runtime); block != nil && len(block.Requests) > 0 {
			recorded[cell.ID] = block.Requests
		}
	}
	if len(recorded) == 0 {
		return nil, fmt.Errorf("%s holds no recorded tokens: give a campaign that ran a runtime block, "+
			`or {"requests": [{"id", "prompt", "completion"}]}`, path)
	}
	return recorded, nil
}

// Of returns the tokens of the first of some cells that was recorded, or else of the only one. It is nil if
// there is no telling.
func (r Recorded) Of(ids ...string) []Generation {
	for _, id := range ids {
		if r[id] != nil {
			return r[id]
		}
	}
	if len(r) == 1 {
		for _, only := range r {
			return only
		}
	}
	return nil
}

func read(path string, target any, version *int) error {
	text, err := files.ReadJSON(path)
	if err != nil {
		return err
	}
	// A newer format may have other types, so its version is told first.
	err = json.Unmarshal(text, target)
	if *version > FormatVersion {
		return fmt.Errorf("%s has format version %d, and this moeval reads up to %d: update moeval",
			path, *version, FormatVersion)
	} else if err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}
