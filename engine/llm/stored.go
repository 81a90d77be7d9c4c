package llm

import (
	"context"
	"time"
)

// Identity tells whether two runs used the same bytes of weights, as results.Weights describes.
type Identity struct {
	Content string `saved:"Content"`
	Hub     string `saved:"Hub"`
	Files   string `saved:"Files"`
}

// Stored is the files of a model's weights. Whatever a pass reads of them counts towards their Content.
type Stored interface {
	// Identify returns what is known. It completes the Content if that takes reading no more than some bytes,
	// or if nothing else would tell the files again. It fails if they have been written to since they were opened.
	Identify(ctx context.Context, threads int, mostBytes int64) (Identity, error)
	// Complete is Identify without a limit. It reads nothing if an earlier Identity, which may be zero, has the
	// Content of the very same Files.
	Complete(ctx context.Context, threads int, earlier Identity) (Identity, error)
	// LastChanged is when a local file was last written or moved into place. sampled says that the model's
	// Fingerprint leaves bytes out.
	LastChanged() (when time.Time, sampled bool)
}

// Identify returns Stored.Identify of each model, and the zero Identity for a server.
func (g *Group) Identify(ctx context.Context, threads int, mostBytes int64) (all []Identity, err error) {
	all = make([]Identity, len(g.Models))
	for index, model := range g.Models {
		if model.Stored == nil {
			continue
		}
		all[index], err = model.Stored.Identify(ctx, threads, mostBytes)
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}
