package livecodebench

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Month is a year times 100 plus a month, such as 202410.
type Month int

// MonthOf returns a date's month.
func MonthOf(date time.Time) Month { return Month(date.Year()*100 + int(date.Month())) }

func (m Month) String() string { return fmt.Sprintf("%d.%02d", m/100, m%100) }

// Window is a range of whole months, both included. The zero Window holds every date.
type Window struct{ First, Last Month }

var windowPattern = regexp.MustCompile(`^(\d{4})[.-](0[1-9]|1[0-2])(?:\s*[-–]\s*(\d{4})[.-](0[1-9]|1[0-2]))?$`)

// ParseWindow reads "2024.10-2025.05", one month such as "2025.01", or "all".
func ParseWindow(text string) (Window, error) {
	text = strings.TrimSpace(text)
	if strings.EqualFold(text, "all") {
		return Window{}, nil
	}
	parts := windowPattern.FindStringSubmatch(text)
	if parts == nil {
		return Window{}, fmt.Errorf("--window %q is not a range of months; write it like 2024.10-2025.05, or all", text)
	}
	first, _ := strconv.Atoi(parts[1] + parts[2])
	last, err := strconv.Atoi(parts[3] + parts[4])
	if err != nil {
		last = first
	}
	if last < first {
		return Window{}, fmt.Errorf("--window %q ends before it starts; put the earlier month first", text)
	}
	return Window{Month(first), Month(last)}, nil
}

func (w Window) String() string { return fmt.Sprintf("%s - %s", w.First, w.Last) }

func (w Window) holds(date time.Time) bool { return w.overlaps(Window{MonthOf(date), MonthOf(date)}) }

func (w Window) overlaps(other Window) bool {
	return w == Window{} || w.First <= other.Last && other.First <= w.Last
}
