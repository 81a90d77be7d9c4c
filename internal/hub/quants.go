package hub

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/moeval/moeval/internal/files"
)

// This file lists all the GGUF models of a repository or a folder.

// Quant is one GGUF model of a repository.
type Quant struct {
	Name Name   // which selects it alone
	File string // the path of its first shard
	Size int64  // of that shard in bytes, or 0 if it is cut into parts
}

// IsPattern reports whether a name chooses several files, as org/name:* and org/name:IQ* do.
func (n Name) IsPattern() bool { return strings.ContainsAny(n.Quant, "*?") }

// Quants lists the GGUF models whose format, file name or path fits a name's Quant. Without the Hub, it goes by the
// listing that the cache holds.
func (c *Client) Quants(ctx context.Context, name Name) ([]Quant, error) {
	listing, err := c.listing(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(listing)), func(file string) bool { return !safePath(file) })
	all := findGGUFs(names)
	var quants []Quant
	for _, model := range wholeModels(all) {
		if !model.fits(name.Quant) {
			continue
		}
		own := name
		own.Quant = model.suffix(all)
		quants = append(quants, Quant{own, model.file, listing[model.file].Size})
	}
	switch {
	case len(all) == 0:
		return nil, fmt.Errorf("%s: there is no GGUF model; name a GGUF repository", name)
	case len(quants) == 0:
		return nil, fmt.Errorf("%s: no GGUF model fits; there are %s", name, choices(all, all))
	}
	return quants, nil
}

func (c *Client) listing(ctx context.Context, name Name) (map[string]entry, error) {
	revision := revisionOrMain(name.Revision)
	r, err := c.repository(ModelKind, name.Repository, revision)
	if err != nil {
		return nil, err
	}
	cached := r.cached(revision)
	listed := cached != nil && cached.files != nil
	s, err := r.list(ctx, revision, listed)
	if listed && errors.Is(err, ErrUnreachable) {
		cached.standIn(ctx, err)
		return cached.files, nil
	} else if err != nil {
		return nil, err
	}
	return s.files, nil
}

// fits ignores letter case, and takes a pattern that cannot be read to fit nothing.
func (g gguf) fits(pattern string) bool {
	names := []string{g.label, strings.TrimPrefix(g.label, "UD-"), path.Base(g.file), g.file}
	return slices.ContainsFunc(names, func(name string) bool {
		matched, _ := path.Match(strings.ToUpper(pattern), strings.ToUpper(name))
		return matched
	})
}

// wholeModels leaves out a file that mentions a companion and has no format in its name, unless all are such.
func wholeModels(models []gguf) []gguf {
	sure := slices.DeleteFunc(slices.Clone(models), func(file gguf) bool { return file.doubtful && file.label == "" })
	if len(sure) == 0 {
		return models
	}
	return sure
}

// FirstShard returns the name that stands for all the shards and parts of the model that a GGUF file belongs to.
func FirstShard(name string) string { return allShards(files.UncutName(name))[0] }

// ModelsAmong returns, of some slash-separated paths, the first that belongs to each GGUF model. It leaves out
// projectors, importance matrices and draft heads.
func ModelsAmong(paths []string) []string { return firstOfEach(wholeModels(findGGUFs(paths)), paths) }
