package main

import (
	"strings"
	"testing"
	"time"
)

// clocked returns a reporter and a function that updates it at a number of seconds.
func clocked(terminal bool) (*progressReporter, *strings.Builder, func(seconds int, task string, done float64)) {
	output := new(strings.Builder)
	reporter := newProgressReporter(output, terminal)
	return reporter, output, func(seconds int, task string, done float64) {
		reporter.now = func() time.Time { return time.Unix(int64(seconds), 0) }
		reporter.Update(task, done, "detail")
	}
}

func TestPlainLines(t *testing.T) {
	reporter, output, at := clocked(false)
	at(0, "downloading", 0.5) // resumed: the first half took no time
	at(4, "downloading", 0.55)
	at(10, "downloading", 0.75)
	at(11, "downloading", 0.8)
	at(20, "comparing", 0)
	at(25, "comparing", 0)
	at(40, "comparing", 0.2)
	at(100, "comparing", 1)
	reporter.Clear()
	want := " 75% downloading: detail, ETA 10s\n  0% comparing: detail\n 20% comparing: detail, ETA 1m20s\n100% " +
		"comparing: detail\n"
	if output.String() != want {
		t.Errorf("got\n%swant\n%s", output, want)
	}
}

func TestLongRunsWriteFewLinesButNeverFallSilent(t *testing.T) {
	_, output, at := clocked(false)
	const hours = 10
	for second := range hours * 3600 {
		at(second, "comparing", float64(second)/(hours*3600))
	}
	if lines := strings.Count(output.String(), "\n"); lines < 12*hours || lines > 12*hours+20 {
		t.Errorf("got %d lines", lines)
	}
}

func TestBarStaysOnItsLine(t *testing.T) {
	reporter, output, at := clocked(true)
	at(0, strings.Repeat("é", 200), 0.5)
	drawn := output.String()
	reporter.Clear()
	if !strings.Contains(drawn, "50%") || !strings.Contains(drawn, "é: detail") || strings.Count(drawn, "é") > 54 ||
		strings.Contains(output.String(), "\n") || output.Len() == len(drawn) {
		t.Errorf("got %q", output)
	}
}
