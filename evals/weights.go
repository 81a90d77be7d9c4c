package evals

import (
	"cmp"
	"context"
	"math"
	"os"
	"path/filepath"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/saving"
	"github.com/moeval/moeval/results"
	expertsdoc "github.com/moeval/moeval/results/experts"
)

// recordWeights follows the models' last use. It fails if one has been written to meanwhile.
func (c *Comparison) recordWeights(ctx context.Context) error {
	all, err := c.Models.Identify(ctx, c.Settings.Threads, math.MaxInt64)
	if err != nil {
		return err
	}
	for coder := range c.runs {
		c.runs[coder].Fingerprints.Weights = []results.Weights{results.Weights(all[0]), results.Weights(all[coder+1])}
	}
	return nil
}

// isProfiled reports whether a profile was made from one of some models. It reads a model whole only if its samples
// are the same, and its files are not the very ones that were profiled.
func (c *Comparison) isProfiled(ctx context.Context, saved expertsdoc.Profile, models ...llm.Model) (bool, error) {
	for _, model := range models {
		if model.Fingerprint != saved.Fingerprint {
			continue
		}
		if saved.Weights == nil || saved.Weights.Content == "" {
			return true, nil
		}
		identity, err := model.Stored.Complete(ctx, c.Settings.Threads, llm.Identity(*saved.Weights))
		if err != nil {
			return false, err
		}
		if same, known := saved.Weights.Same(results.Weights(identity)); same || !known {
			return true, nil
		}
	}
	return false, nil
}

// bindRefCache ties what the cache holds to every byte of the ref's weights. That takes their checksum before the
// pass, so the cache also keeps it, for as long as nothing touches the files.
func (c *Comparison) bindRefCache(ctx context.Context) error {
	cache, ref := c.Settings.RefCache, c.Models.Models[0]
	if cache == nil || ref.Stored == nil {
		return nil
	}
	identity, err := ref.Stored.Identify(ctx, c.Settings.Threads, 0)
	if err == nil && identity.Hub == "" && identity.Content == "" {
		identity, err = c.checksumRef(ctx,
			filepath.Join(cache.Dir, saving.Key(identity.Files, ref.Fingerprint)+".weights"))
	}
	if err != nil {
		return err
	}
	cache.Ref = ref.Fingerprint + cmp.Or(identity.Hub, identity.Content)
	return nil
}

// checksumRef reads the ref's weights, unless a file holds their checksum.
func (c *Comparison) checksumRef(ctx context.Context, path string) (llm.Identity, error) {
	var saved llm.Identity
	if saving.Read(path, &saved) != nil {
		saved = llm.Identity{}
	}
	identity, err := c.Models.Models[0].Stored.Complete(ctx, c.Settings.Threads, saved)
	if err == nil && identity != saved && os.MkdirAll(filepath.Dir(path), 0o777) == nil {
		_ = saving.Write(path, false, identity) // the pass tells of a cache that cannot be written
	}
	return identity, err
}
