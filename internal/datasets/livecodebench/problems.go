// Package livecodebench reads LiveCodeBench's files: its problems, whose hidden tests stay on the disk until
// they are asked for, and the responses that its runner saves.
package livecodebench

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed" // for the samples
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Sample is the path of the built-in problems.
const Sample = "sample"

//go:embed samples.jsonl
var samples []byte

// Difficulties are the values of Problem.Difficulty, in order.
var Difficulties = []string{"easy", "medium", "hard"}

// Problem is one row, less its tests.
type Problem struct {
	ID, Platform, Difficulty string
	Statement, Starter       string
	Function                 string    // the one to call; "" for a program that reads standard input
	Date                     time.Time // zero if the row has none
	Example                  Test      // the first test
	Digest                   [sha256.Size]byte
	Place                    string // the file and row, for messages

	reread func() (*row, error)
}

// row has the official columns. The last three are JSON inside a string, or else plain JSON.
type row struct {
	ID         label           `json:"question_id"`
	Statement  string          `json:"question_content"`
	Platform   string          `json:"platform"`
	Date       label           `json:"contest_date"`
	Starter    string          `json:"starter_code"`
	Difficulty string          `json:"difficulty"`
	Public     json.RawMessage `json:"public_test_cases"`
	Hidden     json.RawMessage `json:"private_test_cases"`
	Metadata   json.RawMessage `json:"metadata"`
}

// Read returns the problems of a file that lie in the window. The built-in ones lie in every window.
func Read(ctx context.Context, path string, window Window) ([]*Problem, error) {
	source, regular := io.NopCloser(bytes.NewReader(samples)), false
	if path == Sample {
		window = Window{}
	} else {
		var err error
		if source, regular, err = openFile(path); err != nil {
			return nil, err
		}
	}
	defer func() { _ = source.Close() }()
	rows, err := newStream(source)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	shelf := &shelf{path: path, inPlace: regular && rows.verbatim}
	var problems []*Problem
	for number := 1; ctx.Err() == nil; number++ {
		r, start := new(row), rows.offset()
		err := rows.next(r)
		if errors.Is(err, io.EOF) {
			if number == 1 {
				return nil, fmt.Errorf("%s has no rows", path)
			}
			return problems, nil
		}
		var problem *Problem
		if err == nil {
			problem, err = r.problem(window)
		}
		if problem != nil {
			problem.Place = fmt.Sprintf("%s: row %d", path, number)
			problem.reread, err = shelf.keep(r, start, rows.offset())
			problems = append(problems, problem)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: row %d: %w", path, number, err)
		}
	}
	return nil, ctx.Err()
}

// problem returns nil for a row outside the window.
func (r *row) problem(window Window) (*Problem, error) {
	p := &Problem{
		ID: string(r.ID), Platform: r.Platform, Difficulty: strings.ToLower(strings.TrimSpace(r.Difficulty)),
		Statement: r.Statement, Starter: r.Starter, Date: parseDate(string(r.Date)),
	}
	switch {
	case p.ID == "" || p.Statement == "" || r.Public == nil || r.Hidden == nil:
		return nil, errors.New(`needs "question_id", "question_content", "public_test_cases" and "private_test_cases", as in LiveCodeBench's test.jsonl`)
	case !slices.Contains(Difficulties, p.Difficulty):
		return nil, fmt.Errorf(`"difficulty" is %q, not easy, medium or hard`, r.Difficulty)
	case p.Date.IsZero() && window != Window{}:
		return nil, fmt.Errorf(`"contest_date" is %q, not a date such as 2024-10-05; mend it, or use --window all`, r.Date)
	case !window.holds(p.Date):
		return nil, nil
	}
	var metadata struct {
		Function string `json:"func_name"`
	}
	if text := unquote(r.Metadata); len(text) > 0 {
		if err := json.Unmarshal(text, &metadata); err != nil {
			return nil, fmt.Errorf(`"metadata": %w`, explain(err))
		}
	}
	tests, err := decodeTests("public_test_cases", r.Public)
	if err == nil && len(tests) == 0 {
		tests, err = decodeTests("private_test_cases", r.Hidden)
	}
	switch {
	case err != nil:
		return nil, err
	case len(tests) == 0:
		return nil, errors.New("it has no tests, so any program would pass; remove it")
	case metadata.Function == "" && tests[0].functional:
		return nil, errors.New(`its tests are functional, but "metadata" has no "func_name"; add it`)
	}
	p.Function, p.Example, p.Digest = metadata.Function, tests[0], r.digest()
	return p, nil
}

// digest covers all that a prompt or a verdict depends on.
func (r *row) digest() [sha256.Size]byte {
	hash := sha256.New()
	for _, field := range [][]byte{[]byte(r.ID), []byte(r.Statement), []byte(r.Starter), []byte(r.Difficulty), r.Public, r.Hidden, r.Metadata} {
		fmt.Fprintf(hash, "%d:", len(field))
		hash.Write(field)
	}
	return [sha256.Size]byte(hash.Sum(nil))
}

// parseDate reads the day of an ISO date, or the milliseconds since 1970 that pandas writes in its place.
func parseDate(text string) time.Time {
	if milliseconds, err := strconv.ParseInt(text, 10, 64); err == nil && milliseconds > 1e11 {
		return time.UnixMilli(milliseconds).UTC()
	}
	date, _ := time.Parse(time.DateOnly, text[:min(len(text), len(time.DateOnly))])
	return date
}

// Tests reads the problem's tests again. It is safe for concurrent use.
func (p *Problem) Tests() (public, hidden []Test, err error) {
	r, err := p.reread()
	if err == nil && r.digest() != p.Digest {
		err = errChanged
	}
	if err == nil {
		public, err = decodeTests("public_test_cases", r.Public)
	}
	if err == nil {
		hidden, err = decodeTests("private_test_cases", r.Hidden)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", p.Place, err)
	}
	return public, hidden, nil
}
