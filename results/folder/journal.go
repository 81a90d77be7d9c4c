package folder

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/results"
)

// Response is a finished response, as the journal keeps it. Failed requests do not belong there, since a
// resumed run should try them again.
type Response struct {
	Model int `json:"model"` // 0 is the ref
	// Fingerprint is that model's.
	Fingerprint string `json:"fingerprint"`
	Benchmark   string `json:"benchmark"`
	Group       string `json:"group"`
	ID          string `json:"id"`
	Sample      int    `json:"sample"`

	Text             string  `json:"response"`
	Reasoning        string  `json:"reasoning"`
	Tokens           []int32 `json:"tokens"`
	PromptTokens     int     `json:"prompt_tokens"`
	CompletionTokens int     `json:"completion_tokens"`
	Truncated        bool    `json:"truncated"`
	// Unreadable is what a server said when it would not hand the text over, which is the model's own doing.
	Unreadable string `json:"unreadable,omitempty"`
}

// journalLine also keeps the bytes of a text that ends in part of a character, which JSON would replace.
type journalLine struct {
	FormatVersion int `json:"format_version"`
	Response
	TextBytes []byte `json:"response_bytes,omitempty"`
}

func (c *Claimed) journalPath() string { return filepath.Join(c.work, results.JournalFile) }

// Save appends a response to the journal, and returns once it is on the disk. It is safe for concurrent use.
func (c *Claimed) Save(response Response) error {
	line := journalLine{FormatVersion: results.FormatVersion, Response: response}
	if !utf8.ValidString(response.Text) {
		line.TextBytes = []byte(response.Text)
	}
	text, err := json.Marshal(line)
	if err == nil {
		c.journal.Lock()
		defer c.journal.Unlock()
		err = appendLine(c.journalPath(), text)
	}
	if err != nil {
		return fmt.Errorf("cannot save a response in %s (%w): the same command resumes the run",
			c.journalPath(), files.Cause(err))
	}
	return nil
}

func appendLine(path string, text []byte) (err error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	last := []byte{'\n'}
	if info.Size() > 0 {
		if _, err := file.ReadAt(last, info.Size()-1); err != nil {
			return err
		}
	}
	if last[0] != '\n' { // a torn line must not take this one with it
		text = append([]byte{'\n'}, text...)
	}
	if _, err := file.Write(append(text, '\n')); err != nil {
		return err
	}
	return file.Sync()
}

// Saved returns what the journal holds, oldest first: nothing, unless the folder was resumed or Save was
// called. A torn line is passed over, so that its response is generated again.
func (c *Claimed) Saved() (responses []Response, err error) {
	c.journal.Lock()
	defer c.journal.Unlock()
	file, err := os.Open(c.journalPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, math.MaxInt)
	for lines.Scan() {
		var line journalLine
		if json.Unmarshal(lines.Bytes(), &line) == nil && line.FormatVersion == results.FormatVersion {
			if line.TextBytes != nil {
				line.Text = string(line.TextBytes)
			}
			responses = append(responses, line.Response)
		}
	}
	return responses, lines.Err()
}
