package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results/page"
)

// This file shows how far a run is, and its figures so far: in place on a terminal, and now and then in a log.

const (
	redraw = 100 * time.Millisecond
	// A log gets its first line after firstLine, and then ever fewer, down to one in longestPause.
	firstLine    = 5 * time.Second
	longestPause = 5 * time.Minute

	// eraseBelow clears a terminal from the start of the cursor's line on.
	eraseBelow = "\r\x1b[J"
)

// progressReporter shows one phase at a time. It is not safe for concurrent use.
type progressReporter struct {
	output io.Writer
	size   func() (width, height int) // nil unless the output is a terminal
	now    func() time.Time

	schedule  schedule
	standings standings

	detail string
	next   time.Time // before which nothing more is written
	drawn  bool
}

// newProgressReporter returns a reporter that writes to output.
func newProgressReporter(output io.Writer) *progressReporter {
	r := &progressReporter{output: output, now: time.Now}
	if isTerminal(output) {
		r.size = func() (int, int) { return sizeOf(output) }
	}
	return r
}

// Expect takes all the phases of a run.
func (r *progressReporter) Expect(phases ...task.Phase) { r.schedule.agenda = phases }

// Update says what share of a phase is done. A new phase ends the one before.
func (r *progressReporter) Update(phase string, done float64, detail string) {
	now := r.now()
	if phase != r.schedule.phase.Name {
		r.schedule.begin(phase, moment{now, done})
		r.next, r.detail = now.Add(firstLine), ""
		if r.size != nil {
			r.next = now
		}
	}
	r.schedule.advance(moment{now, done})
	if r.size == nil {
		r.log(detail)
		return
	}
	// Downloads report often; a new stage must show at once, since it may last minutes.
	if !r.drawn || detail != r.detail || !now.Before(r.next) {
		r.draw(detail)
		r.detail, r.next = detail, now.Add(redraw)
	}
}

// status says what is being done, and for how much longer.
func (r *progressReporter) status(detail string) string {
	s := &r.schedule
	name := s.phase.Name
	if index := s.indexOf(name); index >= 0 && len(s.agenda) > 1 {
		name = fmt.Sprintf("[%d/%d] %s", index+1, len(s.agenda), name)
	}
	return page.Escape(page.Join(", ", page.Join(": ", name, detail), s.outlook()))
}

func (r *progressReporter) log(detail string) {
	now := r.schedule.latest
	elapsed := now.time.Sub(r.schedule.first.time)
	running := now.done < 1 // or else the summary is about to follow
	urgent := running && elapsed >= firstLine && r.standings.isNews()
	if now.time.Before(r.next) && !urgent {
		return
	}
	fmt.Fprintf(r.output, "%3.0f%% %s\n", 100*now.done, r.status(detail))
	if running {
		for _, line := range r.standings.forLog() {
			fmt.Fprintf(r.output, "     %s\n", line)
		}
	}
	r.next = now.time.Add(min(max(elapsed/2, firstLine), longestPause))
}

// draw leaves the cursor at the start of what it drew, so that any writer can erase that without knowing its height.
func (r *progressReporter) draw(detail string) {
	width, height := r.size()
	// A line that wrapped, or that scrolled away, could not be redrawn.
	width, height = max(width-1, 1), max(height-1, 1)
	lines := hang(bar(r.schedule.latest.done, width), r.status(detail), width)
	lines = append(lines, r.standings.table(width, height-len(lines))...)
	lines = lines[:min(len(lines), height)]
	for index, line := range lines {
		lines[index] = cutTo(line, width)
	}
	frame := "\r" + strings.Join(lines, "\x1b[K\r\n") + "\x1b[J\r"
	if len(lines) > 1 {
		frame += fmt.Sprintf("\x1b[%dA", len(lines)-1)
	}
	fmt.Fprint(r.output, frame)
	r.drawn = true
}

// bar returns a share as a percentage, and as a bar too if a line has so many columns that there is room.
func bar(done float64, columns int) string {
	const steps, barWidth, leastColumns = 10000, 12, 60
	done = min(max(done, 0), 1)
	if columns < leastColumns {
		return fmt.Sprintf("%3d%% ", int(100*done))
	}
	drawn := progressbar.NewOptions(steps,
		progressbar.OptionSetWriter(io.Discard), progressbar.OptionSetWidth(barWidth),
		progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false))
	_ = drawn.Set(max(int(done*steps), 1)) // within its range; it draws nothing at 0
	return fmt.Sprintf("%*s ", len("100% ||")+barWidth, strings.TrimSpace(drawn.String()))
}

// Clear erases what is drawn, so that something else can be written. The next Update draws it again.
func (r *progressReporter) Clear() {
	if r.drawn {
		fmt.Fprint(r.output, eraseBelow)
	}
	r.drawn = false
}
