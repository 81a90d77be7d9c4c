package saving

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/moeval/moeval/internal/files"
)

// Store holds one run's progress. Nil, or one that has not been opened, saves and finds nothing.
//
// Progress that cannot be saved or read is no error, since the work can be done again, and a disk may well be too
// small for a wave's activations and large enough for the results.
type Store struct {
	// Share is the part of the run's time that saving may take. From 1 up, every chance is taken.
	Share float64
	// Tell is given what the user should know, once each.
	Tell func(string)

	dir     string
	lock    sync.Mutex
	opened  time.Time
	earlier time.Duration // that attempts before this one took
	spent   time.Duration
	// What a save is expected to take: for any file, and for each byte.
	latency time.Duration
	perByte float64 // seconds
	told    []string
}

const clockFile = "clock"

// Open starts to use a folder that no other process does.
func (s *Store) Open(dir string) {
	s.dir, s.opened, s.latency, s.perByte = dir, time.Now(), 5*time.Millisecond, 1/500e6
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), files.Partial) {
			s.Remove(entry.Name())
		}
	}
	_ = Read(filepath.Join(dir, clockFile), &s.earlier) // without it, the time starts again
}

// Active reports whether anything is saved.
func (s *Store) Active() bool { return s != nil && s.dir != "" && s.Share > 0 }

// Seconds is the time since this attempt's start, with what earlier attempts took up to their last saves.
func (s *Store) Seconds(start time.Time) float64 {
	took := time.Since(start)
	if s != nil {
		took += s.earlier
	}
	return took.Seconds()
}

// Spent is the time that saving has taken.
func (s *Store) Spent() time.Duration { return s.spent }

// Tellf passes on a message that has not been given before.
func (s *Store) Tellf(format string, arguments ...any) {
	if s == nil || s.Tell == nil {
		return
	}
	if text := fmt.Sprintf(format, arguments...); !slices.Contains(s.told, text) {
		s.told = append(s.told, text)
		s.Tell(text)
	}
}

// Due reports whether some bytes can be saved now within the share.
func (s *Store) Due(bytes int64) bool {
	if !s.Active() {
		return false
	}
	cost := (s.spent + s.latency).Seconds() + s.perByte*float64(bytes)
	return s.Share >= 1 || cost <= s.Share*time.Since(s.opened).Seconds()
}

// Save replaces a file, and reports whether it did.
func (s *Store) Save(name string, value any, blocks ...[]byte) bool {
	if !s.Active() {
		return false
	}
	start, path := time.Now(), filepath.Join(s.dir, name)
	err := Write(path, true, value, blocks...)
	if err == nil {
		s.Tick()
	}
	took := time.Since(start)
	s.spent += took
	if err != nil {
		s.Tellf("progress cannot be saved in %s (%v): the run goes on, but if it is stopped it resumes from further "+
			"back", s.dir, files.Cause(err))
		return false
	}
	const large = 4 << 20
	if info, err := os.Stat(path); err == nil && info.Size() >= large {
		s.perByte = took.Seconds() / float64(info.Size())
	} else {
		s.latency = took
	}
	return true
}

// Tick notes how long the run has taken so far. It follows whatever is saved.
func (s *Store) Tick() {
	if s.Active() {
		_ = Write(filepath.Join(s.dir, clockFile), false, s.earlier+time.Since(s.opened))
	}
}

// Load reports whether there was such a file. If not, the value and the blocks may hold anything.
func (s *Store) Load(name string, value any, blocks ...[]byte) bool {
	if s == nil || s.dir == "" {
		return false
	}
	err := Read(filepath.Join(s.dir, name), value, blocks...)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.Tellf("%v; that part of the work is done again", err)
	}
	return err == nil
}

// Remove frees the room of a file that has served.
func (s *Store) Remove(name string) {
	if s != nil && s.dir != "" {
		_ = os.Remove(filepath.Join(s.dir, name))
	}
}
