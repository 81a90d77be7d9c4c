package livecodebench

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

// ReadResponses reads a file that the benchmark's runner wrote, graded or not, and gives an id for each
// response: a problem with several samples comes several times. ok is false for any other kind of file.
// A pipe is left unread, and is not ok.
func ReadResponses(path string) (ids, responses []string, ok bool, err error) {
	if information, err := os.Stat(path); path == "-" || err == nil && !information.Mode().IsRegular() {
		return nil, nil, false, nil
	}
	file, _, err := openFile(path)
	if err != nil {
		return nil, nil, false, err
	}
	defer func() { _ = file.Close() }()
	rows, err := newStream(file)
	for number := 1; err == nil; number++ {
		var row savedRow
		err = rows.next(&row)
		if ok = ok || row.ID != "" && (row.Outputs != nil || row.Code != nil); !ok || errors.Is(err, io.EOF) {
			break
		}
		var samples []string
		if err == nil {
			samples, err = row.samples()
		}
		if err != nil {
			return nil, nil, true, fmt.Errorf("%s: row %d: %w", path, number, err)
		}
		for _, sample := range samples {
			ids, responses = append(ids, string(row.ID)), append(responses, sample)
		}
	}
	return ids, responses, ok, nil
}

type savedRow struct {
	ID      label           `json:"question_id"`
	Outputs json.RawMessage `json:"output_list"`
	Code    json.RawMessage `json:"code_list"` // alone in the input of the benchmark's custom evaluator
}

func (r savedRow) samples() (samples []string, err error) {
	list, before, after := r.Outputs, "", ""
	if list == nil {
		list, before, after = r.Code, "```python\n", "\n```"
	}
	if r.ID == "" || json.Unmarshal(list, &samples) != nil || len(samples) == 0 {
		return nil, errors.New(`needs "question_id", and a list of texts in "output_list" or "code_list"`)
	}
	for i := range samples {
		samples[i] = before + samples[i] + after
	}
	return samples, nil
}
