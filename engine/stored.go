package engine

import (
	"context"
	"math"
	"os"
	"time"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/llm"
)

// stored implements llm.Stored.
type stored struct {
	set      *container.Set
	used     []*container.Tensor // without those that no figure depends on, such as a vision tower's
	remote   bool                // some are read from the Hub, so nothing is read for the sake of the Content
	identity llm.Identity
}

func newStored(files opened, used []*container.Tensor) *stored {
	s := &stored{set: files.set, used: used, remote: files.remote, identity: llm.Identity{Files: files.set.Stamp()}}
	if !editedInCache(files.set) {
		s.identity.Hub = files.version
	}
	return s
}

// editedInCache reports whether files of the Hub's cache may no longer be what the Hub sent. Each is linked into its
// snapshot once it is whole.
func editedInCache(set *container.Set) bool {
	var linked time.Time
	for _, path := range set.LocalPaths() {
		if link, err := os.Lstat(path); err == nil && link.ModTime().After(linked) {
			linked = link.ModTime()
		}
	}
	return set.LastChanged().After(linked)
}

func (s *stored) Identify(ctx context.Context, threads int, mostBytes int64) (identity llm.Identity, err error) {
	if s.identity.Content == "" && !s.remote && (s.identity.Files == "" || container.Unread(s.used) <= mostBytes) {
		s.identity.Content, err = container.Digest(ctx, s.used, threads)
		if err != nil {
			return identity, err
		}
	}
	return s.identity, s.set.Check()
}

func (s *stored) Complete(ctx context.Context, threads int, earlier llm.Identity) (llm.Identity, error) {
	if s.identity.Content == "" && s.identity.Files != "" && s.identity.Files == earlier.Files {
		s.identity.Content = earlier.Content
	}
	return s.Identify(ctx, threads, math.MaxInt64)
}

func (s *stored) LastChanged() (when time.Time, sampled bool) {
	return s.set.LastChanged(), s.set.Sampled()
}
