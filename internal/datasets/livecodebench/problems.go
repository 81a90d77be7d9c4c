// Package livecodebench reads LiveCodeBench's files: its problems, whose hidden tests stay on the disk until
// they are asked for, and the responses that its runner saves.
package livecodebench

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed" // for the samples
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/moeval/moeval/internal/datasets/rows"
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

// Read returns the problems of a file that lie in the window. The built-in ones lie in every window.
func Read(ctx context.Context, path string, window Window) (problems []*Problem, err error) {
	var stream *rows.Stream
	if path == Sample {
		window = Window{}
		stream, err = rows.NewStream(Sample, bytes.NewReader(samples), problemLayout)
	} else {
		stream, err = rows.OpenStream(path, problemLayout)
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = stream.Close() }()
	return readStream(ctx, stream, window, &shelf{path: path, inPlace: stream.InPlace && path != Sample})
}

func readStream(ctx context.Context, stream *rows.Stream, window Window, shelf *shelf) (problems []*Problem, err error) {
	for ctx.Err() == nil {
		next, err := stream.Next()
		if errors.Is(err, io.EOF) {
			return problems, nil
		} else if err != nil {
			return nil, err
		}
		var problem *Problem
		r, err := rowOf(next.Row)
		if err == nil {
			problem, err = r.problem(window)
		}
		if problem != nil {
			problem.Place = next.Place
			problem.reread, err = shelf.keep(r, next.JSON, next.Offset)
			problems = append(problems, problem)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", next.Place, err)
		}
	}
	return nil, ctx.Err()
}

// problem returns nil for a row outside the window.
func (r *row) problem(window Window) (*Problem, error) {
	p := &Problem{
		ID: r.id, Platform: r.platform, Difficulty: r.difficulty, Statement: r.statement, Starter: r.starter,
		Function: r.function, Date: parseDate(r.date),
	}
	switch {
	case p.ID == "" || p.Statement == "":
		return nil, errors.New(`"question_id" or "question_content" is empty; fill it in or remove the row`)
	case !slices.Contains(Difficulties, p.Difficulty):
		return nil, fmt.Errorf(`"difficulty" is %q, not easy, medium or hard`, r.difficulty)
	case p.Date.IsZero() && window != Window{}:
		return nil, fmt.Errorf(`"contest_date" is %q, not a date such as 2024-10-05; mend it, or use --window all`, r.date)
	case !window.holds(p.Date):
		return nil, nil
	}
	tests, err := decodeTests(r.public)
	if err == nil && len(tests) == 0 {
		tests, err = decodeTests(r.hidden)
	}
	switch {
	case err != nil:
		return nil, err
	case len(tests) == 0:
		return nil, errors.New("it has no tests, so any program would pass; remove it")
	case p.Function == "" && tests[0].functional:
		return nil, errors.New(`its tests are functional, but "metadata" has no "func_name"; add it`)
	}
	p.Example, p.Digest = tests[0], r.digest()
	return p, nil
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
		public, err = decodeTests(r.public)
	}
	if err == nil {
		hidden, err = decodeTests(r.hidden)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", p.Place, err)
	}
	return public, hidden, nil
}
