// Package livecodebench is the LiveCodeBench code-generation benchmark: it chooses problems, words their
// prompts, and grades a reply by running its program on the problem's tests.
package livecodebench

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	data "github.com/moeval/moeval/datasets/livecodebench"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
)

const defaultWindow = "2024.10-2025.05"

// Options says which problems to load.
type Options struct {
	// Paths are files in the official layout, or "sample". With none, the official files that the window
	// needs are downloaded.
	Paths []string
	// Window is whole months, both included, such as "2024.10-2025.05", or "all". "" is that range for the
	// official data, and "all" for given files.
	Window        string
	PerDifficulty int // 0 is all
	Limit         int // the first so many, by id; 0 is all
	Download      func(file string, done, total int64)
	Memory        *budget.Budget // may be nil
}

// Set is the chosen problems, in the order of their ids. It is a task.Task.
type Set struct {
	problems []*data.Problem
	items    []task.Item
	paths    []string
	source   string
	window   data.Window
	warnings []string
	memory   *budget.Budget
	// Prepare sets these. testsBytes is the memory in which each problem is graded.
	judge      *judge
	testsBytes []int64
}

// CheckWindow returns the error that Load would give for a malformed Options.Window.
func CheckWindow(text string) error {
	_, err := data.ParseWindow(cmp.Or(text, "all"))
	return err
}

// Load reads the problems. Their tests stay on the disk.
func Load(ctx context.Context, options Options) (*Set, error) {
	if options.PerDifficulty < 0 || options.Limit < 0 {
		return nil, fmt.Errorf("--per-difficulty and --limit cannot be negative")
	}
	official := len(options.Paths) == 0
	if official {
		options.Window = cmp.Or(options.Window, defaultWindow)
	}
	window, err := data.ParseWindow(cmp.Or(options.Window, "all"))
	if err != nil {
		return nil, err
	}
	s := &Set{paths: options.Paths, source: strings.Join(options.Paths, ", "), window: window, memory: options.Memory}
	if official {
		s.source = data.Repository
		s.paths, err = data.Download(ctx, window, options.Download)
		if err != nil {
			return nil, err
		}
	}
	if err := s.read(ctx, options); err != nil {
		return nil, err
	}
	if count := options.PerDifficulty; count > 0 {
		seen := s.choose(count)
		for _, difficulty := range data.Difficulties {
			if seen[difficulty] < count {
				s.warnf("%d %s problems were asked for, but the data has %d", count, difficulty, seen[difficulty])
			}
		}
	}
	s.keepFirst(options.Limit)
	for _, problem := range s.problems {
		s.items = append(s.items, newItem(problem))
	}
	return s, nil
}

// read goes through every row, since the choice is by id, but holds little more than the problems that are chosen.
func (s *Set) read(ctx context.Context, options Options) error {
	// What a problem takes besides its texts, and what is noted of every row.
	const problemBytes, noteBytes = 1 << 10, 256
	type note struct {
		digest [sha256.Size]byte
		place  string
	}
	seen, wanted := map[string]note{}, cmp.Or(len(data.Difficulties)*options.PerDifficulty, options.Limit)
	visit := func(problem *data.Problem) error {
		if earlier, repeated := seen[problem.ID]; repeated && earlier.digest != problem.Digest {
			return fmt.Errorf("%s: the id %q is that of another problem (%s); keep one of them",
				problem.Place, problem.ID, earlier.place)
		} else if repeated {
			return nil
		}
		// Once the choice is full, a problem only takes the place of another.
		size, replaces := int64(noteBytes), wanted > 0 && len(seen) > 2*wanted
		if !replaces {
			size += problemBytes + 2*problem.Bytes() // its prompt repeats the texts
		}
		if !s.memory.Keep(size) {
			if wanted == 0 {
				s.memory.Omit(1, problem.Bytes())
			}
			return nil
		}
		seen[problem.ID] = note{problem.Digest, problem.Place}
		s.problems = append(s.problems, problem)
		if options.PerDifficulty > 0 && len(s.problems) > 2*wanted {
			s.choose(options.PerDifficulty)
		} else if wanted > 0 && len(s.problems) > 2*wanted {
			s.keepFirst(options.Limit)
		}
		return nil
	}
	reader := data.Reader{Window: s.window, Memory: s.memory}
	for _, path := range s.paths {
		if err := reader.Each(ctx, path, visit); err != nil {
			return err
		}
	}
	if len(s.problems) == 0 {
		return cmp.Or(s.memory.Err(),
			fmt.Errorf("%s has no problems in %s; choose another --window, or all", s.source, s.window))
	}
	return nil
}

// choose keeps, of each difficulty, the problems whose ids have the lowest hashes. So the choice favours no
// platform or date, and a larger one contains a smaller.
// It returns how many there were.
func (s *Set) choose(count int) map[string]int {
	slices.SortFunc(s.problems, func(a, b *data.Problem) int {
		first, second := sha256.Sum256([]byte(a.ID)), sha256.Sum256([]byte(b.ID))
		return bytes.Compare(first[:], second[:])
	})
	seen := map[string]int{}
	s.problems = slices.DeleteFunc(s.problems, func(problem *data.Problem) bool {
		seen[problem.Difficulty]++
		return seen[problem.Difficulty] > count
	})
	return seen
}

// keepFirst puts the problems in the order of their ids, and keeps so many, or all for 0.
func (s *Set) keepFirst(limit int) {
	slices.SortFunc(s.problems, func(a, b *data.Problem) int { return strings.Compare(a.ID, b.ID) })
	if limit > 0 && len(s.problems) > limit {
		s.problems = slices.Delete(s.problems, limit, len(s.problems))
	}
}

func (s *Set) warnf(format string, arguments ...any) {
	if warning := fmt.Sprintf(format, arguments...); !slices.Contains(s.warnings, warning) {
		s.warnings = append(s.warnings, warning)
	}
}

// Warnings lists what Load and Prepare found that a reader of the scores should know.
func (s *Set) Warnings() []string { return s.warnings }

// Items returns the problems.
func (s *Set) Items() []task.Item { return s.items }

// Statement returns an item's problem, without the rest of its prompt.
func (s *Set) Statement(item int) string { return s.problems[item].Statement }

// Source names the data: the Hub's repository, the given paths, or "sample".
func (s *Set) Source() string { return s.source }

// Fingerprint is a SHA-256 of the chosen problems and their tests, whichever files they came in.
func (s *Set) Fingerprint() string {
	hash := sha256.New()
	for _, problem := range s.problems {
		hash.Write(problem.Digest[:])
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// Window is like "2024.10 - 2025.05 (LeetCode / AtCoder)": the months asked for, or else those of the
// problems, and the platforms that the problems come from.
func (s *Set) Window() string {
	var months []data.Month
	var known, others []string
	for _, problem := range s.problems {
		if !problem.Date.IsZero() {
			months = append(months, data.MonthOf(problem.Date))
		}
		others = append(others, platformName(problem))
	}
	for _, name := range platforms {
		if slices.Contains(others, name) {
			known = append(known, name)
			others = slices.DeleteFunc(others, func(other string) bool { return other == name })
		}
	}
	slices.Sort(others)
	span := s.window.String()
	if len(months) == 0 {
		span = "undated"
	} else if s.window == (data.Window{}) {
		span = data.Window{First: slices.Min(months), Last: slices.Max(months)}.String()
	}
	return fmt.Sprintf("%s (%s)", span, strings.Join(append(known, slices.Compact(others)...), " / "))
}

var platforms = []string{"LeetCode", "AtCoder", "Codeforces"}

func platformName(problem *data.Problem) string {
	for _, name := range platforms {
		if strings.EqualFold(name, problem.Platform) {
			return name
		}
	}
	return cmp.Or(problem.Platform, "unknown")
}
