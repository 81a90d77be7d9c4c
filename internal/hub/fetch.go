package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/moeval/moeval/internal/bounded"
)

// Kind is a kind of repository.
type Kind string

// The kinds of repository.
const (
	ModelKind   Kind = "model"
	DatasetKind Kind = "dataset"
)

// Local is a model in the cache.
type Local struct {
	Path   string // a Hugging Face folder, or the first shard of a GGUF with the others beside it
	Commit string // the commit that every file is from
}

// Model downloads what is needed to run a model and is not yet cached: the configuration, tokenizer, chat
// template and safetensors, or all shards of one GGUF. When the Hub is out of reach, a complete cached
// snapshot of the revision is used.
func (c *Client) Model(ctx context.Context, name Name) (Local, error) {
	s, chosen, err := c.choose(ctx, name, func(s *snapshot, file string) ([]byte, error) {
		if err := s.fetch(ctx, file); err != nil {
			return nil, err
		}
		return bounded.ReadFile(s.path(file), bounded.Document)
	})
	if err != nil {
		return Local{}, fmt.Errorf("%s: %w", name, err)
	}
	s.saveTree()
	for _, file := range chosen.files {
		if err := s.fetch(ctx, file); err != nil {
			return Local{}, fmt.Errorf("%s: %w", name, err)
		}
	}
	s.saveRef(revisionOrMain(name.Revision))
	return Local{Path: s.path(chosen.main), Commit: s.commit}, nil
}

// Headers returns the files that Model would download, without downloading them: what is not cached is
// read by range requests under ctx, and nothing is stored. The files implement io.ReaderAt and io.Seeker,
// and folders can be listed. main is the path of a GGUF's first shard, or "" for a Hugging Face folder.
func (c *Client) Headers(ctx context.Context, name Name) (files fs.FS, main string, err error) {
	s, chosen, err := c.choose(ctx, name, func(s *snapshot, file string) ([]byte, error) {
		view, err := s.view(ctx, []string{file})
		if err != nil {
			return nil, err
		}
		opened, err := view.Open(file)
		if err != nil {
			return nil, err
		}
		defer func() { _ = opened.Close() }()
		return io.ReadAll(io.LimitReader(opened, maxAnswerBytes))
	})
	if err == nil {
		files, err = s.view(ctx, chosen.files)
	}
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", name, err)
	}
	return files, chosen.main, nil
}

// choose pins a name to a snapshot and picks its files. read gives the content of a small file.
func (c *Client) choose(ctx context.Context, name Name, read func(*snapshot, string) ([]byte, error)) (*snapshot, selection, error) {
	revision := revisionOrMain(name.Revision)
	r, err := c.repository(ModelKind, name.Repository, revision)
	if err != nil {
		return nil, selection{}, err
	}
	cached := r.cached(revision)
	final := cached != nil && cached.commit == revision && cached.files != nil // a commit never changes
	fromCache, cacheErr := cached.completeSelection(name.Quant)
	if final && cacheErr == nil {
		return cached, fromCache, nil
	}
	s, err := r.list(ctx, revision, cacheErr == nil)
	switch {
	case errors.Is(err, ErrUnreachable) && cacheErr == nil:
		return cached, fromCache, nil
	case errors.Is(err, ErrUnreachable):
		return nil, selection{}, fmt.Errorf("%w, and the cache %s cannot stand in:\n%w", err, c.cache, cacheErr)
	case err != nil:
		return nil, selection{}, err
	}
	chosen, err := selectFiles(s.files, name.Quant, func(file string) ([]byte, error) { return read(s, file) })
	return s, chosen, err
}

// completeSelection picks a model's files from the cache alone. s is nil if the revision is not cached.
func (s *snapshot) completeSelection(quant string) (selection, error) {
	if s != nil && s.files == nil {
		s.files = s.filesOnDisk()
	}
	if s == nil || len(s.files) == 0 {
		return selection{}, errors.New("the model has not been downloaded; fetch it once with the Hub in reach, or give a local path")
	}
	missing := func(file string) error {
		return fmt.Errorf("%s has not been downloaded; fetch the model once with the Hub in reach", file)
	}
	chosen, err := selectFiles(s.files, quant, func(file string) ([]byte, error) {
		if !s.has(file) {
			return nil, missing(file)
		}
		return bounded.ReadFile(s.path(file), bounded.Document)
	})
	if err != nil {
		return selection{}, err
	}
	for _, file := range chosen.files {
		if !s.has(file) {
			return selection{}, missing(file)
		}
	}
	return chosen, nil
}

// File returns the cached path of one file, downloading it if need be. An empty revision is main.
// When the Hub is out of reach, the copy last fetched for that revision is used.
func (c *Client) File(ctx context.Context, kind Kind, repository, revision, file string) (path string, err error) {
	if path, err = c.file(ctx, kind, repository, revisionOrMain(revision), file); err != nil {
		return "", fmt.Errorf("%s: %w", repository, err)
	}
	return path, nil
}

func (c *Client) file(ctx context.Context, kind Kind, name, revision, file string) (string, error) {
	r, err := c.repository(kind, name, revision)
	if err != nil {
		return "", err
	}
	if !safePath(file) {
		return "", fmt.Errorf("%q is not a path inside a repository", file)
	}
	cached := r.cached(revision)
	isCached := cached != nil && cached.has(file)
	if isCached && cached.commit == revision {
		return cached.path(file), nil
	}
	s := &snapshot{repository: r, files: map[string]entry{}}
	err = c.contact(ctx, isCached, func() (err error) {
		s.commit, s.files[file], err = r.head(ctx, revision, file)
		return err
	})
	switch {
	case errors.Is(err, ErrUnreachable) && isCached:
		return cached.path(file), nil
	case errors.Is(err, ErrUnreachable):
		return "", fmt.Errorf("%w, and %s is not in the cache", err, file)
	case err != nil:
		return "", fmt.Errorf("%s: %w", file, err)
	}
	if err := checkCommit(s.commit, revision); err != nil {
		return "", err
	}
	if err := s.fetch(ctx, file); err != nil {
		return "", err
	}
	s.saveRef(revision)
	return s.path(file), nil
}
