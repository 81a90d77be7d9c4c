package main

import (
	"fmt"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
)

// This file shows how far a task is: a bar on a terminal, and a line now and then elsewhere.

const (
	steps  = 10000
	redraw = 100 * time.Millisecond
	// A log gets its first line after firstLine, and then ever fewer, down to one in longestPause.
	firstLine    = 5 * time.Second
	longestPause = 5 * time.Minute
)

// progressReporter shows one task at a time. It is not safe for concurrent use.
type progressReporter struct {
	output   io.Writer
	terminal bool
	now      func() time.Time

	task, detail  string
	bar           *progressbar.ProgressBar
	started, next time.Time
	startedAt     float64 // a resumed download does not start at 0
}

// newProgressReporter returns a reporter that writes to output.
func newProgressReporter(output io.Writer, terminal bool) *progressReporter {
	return &progressReporter{output: output, terminal: terminal, now: time.Now}
}

// Update says what share of a task is done. A new task ends the one before.
func (r *progressReporter) Update(task string, done float64, detail string) {
	now := r.now()
	if task != r.task {
		r.Clear()
		r.task, r.started, r.startedAt, r.next = task, now, done, now.Add(firstLine)
	}
	elapsed, text := now.Sub(r.started), fmt.Sprintf("%s: %s", task, detail)
	if done > r.startedAt && done < 1 && elapsed >= time.Second {
		left := time.Duration(float64(elapsed) * (1 - done) / (done - r.startedAt))
		text += fmt.Sprintf(", ETA %s", max(left.Round(time.Second), time.Second))
	}
	if r.terminal {
		// Downloads report often; a new stage must show at once, since it may last minutes.
		if r.bar == nil || detail != r.detail || !now.Before(r.next) {
			r.draw(done, text)
			r.detail, r.next = detail, now.Add(redraw)
		}
	} else if !now.Before(r.next) {
		fmt.Fprintf(r.output, "%3.0f%% %s\n", 100*done, text)
		r.next = now.Add(min(max(elapsed/2, firstLine), longestPause))
	}
}

func (r *progressReporter) draw(done float64, text string) {
	if r.bar == nil {
		r.bar = progressbar.NewOptions(steps,
			progressbar.OptionSetWriter(r.output), progressbar.OptionSetWidth(16), progressbar.OptionUseANSICodes(true),
			progressbar.OptionShowDescriptionAtLineEnd(),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false))
	}
	// A line that wrapped could not be redrawn, and the end of the text says most.
	const room = 54
	if runes := []rune(text); len(runes) > room {
		text = "…" + string(runes[len(runes)-room+1:])
	}
	_ = r.bar.Set(min(int(done*steps), steps-1)) // a terminal that is gone is no reason to stop
	r.bar.Describe(text)
}

// Clear removes the bar, so that something else can be written.
func (r *progressReporter) Clear() {
	if r.bar != nil {
		_ = r.bar.Clear() // as above
	}
	r.bar, r.task = nil, ""
}
