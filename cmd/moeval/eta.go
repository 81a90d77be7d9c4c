package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results/page"
)

// This file says how long a run still takes.

// leastTimed is the time on which an estimate must rest.
const leastTimed = 2 * time.Second

// schedule follows a run through its phases.
type schedule struct {
	agenda []task.Phase
	phase  task.Phase // the one in hand, which may be none of the agenda's, as a download is
	// earlier has, by unit, what the phases that have ended took.
	earlier map[string]pace

	// The phase is timed from its first advance, since its first step also pays for memory and cold caches, and since
	// a resumed phase does not start at 0.
	first, from, latest moment
}

// moment is when a share of a phase was done.
type moment struct {
	time time.Time
	done float64
}

// pace is the time that some effort took.
type pace struct {
	effort float64
	time   time.Duration
}

// begin ends the phase in hand.
func (s *schedule) begin(name string, at moment) {
	if s.phase.Unit != "" {
		if s.earlier == nil {
			s.earlier = map[string]pace{}
		}
		s.earlier[s.phase.Unit] = s.pace()
	}
	s.phase = task.Phase{Name: name}
	if index := s.indexOf(name); index >= 0 {
		s.phase = s.agenda[index]
	}
	if s.phase.Unit == "" {
		s.phase.Effort = 1
	}
	s.first, s.from, s.latest = at, at, at
}

func (s *schedule) indexOf(name string) int {
	return slices.IndexFunc(s.agenda, func(phase task.Phase) bool { return phase.Name == name })
}

func (s *schedule) advance(to moment) {
	if s.from.done == s.first.done {
		s.from = to
	}
	s.latest = to
}

// pace is that of the phase in hand, together with the earlier ones of its unit.
func (s *schedule) pace() pace {
	earlier := s.earlier[s.phase.Unit]
	return pace{
		effort: earlier.effort + s.phase.Effort*(s.latest.done-s.from.done),
		time:   earlier.time + s.latest.time.Sub(s.from.time),
	}
}

// left returns the effort that the pace foretells, and the names of the later phases that it does not.
func (s *schedule) left() (effort float64, untimed []string) {
	effort = s.phase.Effort * (1 - s.latest.done)
	index := s.indexOf(s.phase.Name)
	if index < 0 {
		return effort, nil
	}
	for _, later := range s.agenda[index+1:] {
		if later.Unit != "" && later.Unit == s.phase.Unit {
			effort += later.Effort
		} else {
			name, _, _ := strings.Cut(later.Name, " (") // which numbers it among its like
			untimed = append(untimed, name)
		}
	}
	return effort, slices.Compact(untimed)
}

// outlook words the time that is left. It is empty until that can be said. Only an "ETA" is the whole run's.
func (s *schedule) outlook() string {
	if s.phase.Pace == task.Uneven {
		return "time left unknown"
	}
	pace := s.pace()
	effort, untimed := s.left()
	if pace.time < leastTimed || pace.effort <= 0 || effort <= 0 {
		return ""
	}
	left := roughTime(pace.time.Seconds() * effort / pace.effort)
	if s.indexOf(s.phase.Name) < 0 {
		return left + " left of this step"
	}
	if s.phase.Pace == task.MayEndEarly {
		left += " (a guess, as responses vary)"
	}
	if untimed != nil {
		left += ", plus an unknown time for " + page.Enumerate(untimed)
	}
	return "ETA " + left
}

// roughTime shows no more digits than an estimate deserves, so that it does not flicker.
func roughTime(seconds float64) string {
	const minute, hour, day = 60, 3600, 24 * 3600
	rounded := func(step int64) int64 { return max(int64(seconds/float64(step)+0.5), 1) * step }
	switch {
	case seconds >= 1000*day:
		return "years"
	case rounded(1) < minute:
		return fmt.Sprintf("%ds", rounded(1))
	case rounded(10) < 10*minute:
		return fmt.Sprintf("%dm%02ds", rounded(10)/minute, rounded(10)%minute)
	case rounded(minute) < hour:
		return fmt.Sprintf("%dm", rounded(minute)/minute)
	case rounded(5*minute) < 2*day:
		return fmt.Sprintf("%dh%02dm", rounded(5*minute)/hour, rounded(5*minute)%hour/minute)
	}
	return fmt.Sprintf("%dd%02dh", rounded(hour)/day, rounded(hour)%day/hour)
}
