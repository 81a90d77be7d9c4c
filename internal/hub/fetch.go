package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/moeval/moeval/internal/files"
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
	Path   string // a Hugging Face folder, or the first file of a GGUF with the others beside it
	Commit string // the commit that every file is from
	// Files are the model's own, by their paths in the repository. Other programs may have put more in the folder.
	Files []string
	// Version is the same for the same bytes of weights, downloaded or streamed.
	Version string
}

// Model downloads what is needed to run a model and is not yet cached: the configuration, tokenizer, chat
// template and safetensors, or all files of one GGUF. When the Hub is out of reach or denies access, a complete
// cached snapshot of the revision is used.
func (c *Client) Model(ctx context.Context, name Name) (local Local, err error) {
	read := func(s *snapshot, file string) ([]byte, error) {
		if err := s.fetch(ctx, file); err != nil {
			return nil, err
		}
		return files.Read(s.path(file), files.DocumentLimit)
	}
	err = c.choose(ctx, name, read, func(s *snapshot, chosen selection) error {
		s.saveTree()
		for _, file := range chosen.files {
			if err := s.fetch(ctx, file); err != nil {
				return err
			}
		}
		s.saveRef(revisionOrMain(name.Revision))
		local = Local{
			Path: s.path(chosen.main), Commit: s.commit, Files: chosen.files, Version: s.version(chosen.files),
		}
		return nil
	})
	if err != nil {
		return Local{}, fmt.Errorf("%s: %w", name, err)
	}
	return local, nil
}

// Headers returns the files that Model would download, without downloading them: what is not cached is
// read by range requests under ctx, and nothing is stored. The files implement io.ReaderAt and io.Seeker,
// and folders can be listed. main is the path of a GGUF's first file, or "" for a Hugging Face folder.
func (c *Client) Headers(ctx context.Context, name Name) (headers fs.FS, main string, err error) {
	read := func(s *snapshot, file string) ([]byte, error) {
		view, err := s.view(ctx, []string{file})
		if err != nil {
			return nil, err
		}
		return files.ReadFrom(view, file, maxAnswerBytes)
	}
	err = c.choose(ctx, name, read, func(s *snapshot, chosen selection) (err error) {
		main = chosen.main
		headers, err = s.view(ctx, chosen.files)
		return err
	})
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", name, err)
	}
	return headers, main, nil
}

// choose pins a name to a snapshot, picks its files, and has them used. read gives the content of a small file.
func (c *Client) choose(ctx context.Context, name Name, read func(*snapshot, string) ([]byte, error),
	use func(*snapshot, selection) error,
) error {
	revision := revisionOrMain(name.Revision)
	r, err := c.repository(ModelKind, name.Repository, revision)
	if err != nil {
		return err
	}
	cached := r.cached(revision)
	final := cached != nil && cached.commit == revision && cached.files != nil // a commit never changes
	fromCache, cacheErr := cached.completeSelection(name.Quant)
	if final && cacheErr == nil {
		return use(cached, fromCache)
	}
	s, err := r.list(ctx, revision, cacheErr == nil)
	unreachable := errors.Is(err, ErrUnreachable)
	if err == nil {
		// A gated repository lists its files to anyone, so its denial comes only now.
		var chosen selection
		chosen, err = selectFiles(s.files, name.Quant, func(file string) ([]byte, error) { return read(s, file) })
		if err == nil {
			err = use(s, chosen)
		}
	}
	switch {
	case cacheErr == nil && (unreachable || isDenial(err)):
		cached.standIn(ctx, err)
		return use(cached, fromCache)
	case unreachable:
		return fmt.Errorf("%w, and the cache %s cannot stand in:\n%w", err, c.cache, cacheErr)
	}
	return err
}

func isDenial(err error) bool { return errors.As(err, new(denial)) }

// standIn tells the user why a cached copy is used, which may be out of date, unless they asked for that.
func (s *snapshot) standIn(ctx context.Context, cause error) {
	if s.client.offline == "" {
		s.client.notify(ctx, "using the cached copy of %s, at commit %.7s: %v", s.name, s.commit, cause)
	}
}

// completeSelection picks a model's files from the cache alone. s is nil if the revision is not cached.
func (s *snapshot) completeSelection(quant string) (selection, error) {
	if s != nil && s.files == nil {
		s.files = s.filesOnDisk()
	}
	if s == nil || len(s.files) == 0 {
		return selection{}, errors.New(
			"the model has not been downloaded; fetch it once with the Hub in reach, or give a local path")
	}
	missing := func(file string) error {
		return fmt.Errorf("%s has not been downloaded; fetch the model once with the Hub in reach", file)
	}
	chosen, err := selectFiles(s.files, quant, func(file string) ([]byte, error) {
		if !s.has(file) {
			return nil, missing(file)
		}
		return files.Read(s.path(file), files.DocumentLimit)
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
// When the Hub is out of reach or denies access, the copy last fetched for that revision is used.
func (c *Client) File(ctx context.Context, kind Kind, repository, revision, file string) (path string, err error) {
	path, err = c.file(ctx, kind, repository, revisionOrMain(revision), file)
	if err != nil {
		return "", fmt.Errorf("%s: %w", repository, err)
	}
	return path, nil
}

// DataFile is File for a data set at a pinned commit, under the first of its names that has it. It takes main where the
// commit is not to be had: on a mirror, or in the cache when offline. source is the name and revision that it took.
func (c *Client) DataFile(ctx context.Context, commit, file string, names ...string) (path, source string, err error) {
	for _, revision := range []string{commit, "main"} {
		var first error
		for _, name := range names {
			path, err := c.File(ctx, DatasetKind, name, revision, file)
			if !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrUnreachable) {
				return path, fmt.Sprintf("%s@%.7s", name, revision), err
			}
			first = cmp.Or(first, err)
		}
		err = first
	}
	return "", "", err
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
	case isCached && (errors.Is(err, ErrUnreachable) || isDenial(err)):
		cached.standIn(ctx, err)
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
