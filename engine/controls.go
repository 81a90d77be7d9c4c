package engine

import (
	"context"
	"maps"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/mismatch"
	"github.com/moeval/moeval/engine/stream"
)

// compareSettings notes where a coder's settings differ from the ref's, and gives it a control that measures their
// effect. Coders that differ in the same way share one.
func (o *opener) compareSettings(ctx context.Context, coder *llm.Model) (err error) {
	coder.Mismatches, err = mismatch.Find(ctx, o.first.Network, coder.Network)
	if err != nil || coder.Mismatches == nil {
		return err
	}
	layout := maps.Clone(coder.Network.Layout)
	maps.DeleteFunc(layout, func(key string, _ any) bool { return o.first.Network.Layout[key] == nil })
	built, _, err := o.checkpoints[0].assembleWith(layout)
	if err != nil {
		return err
	}
	runs, err := mismatch.Adopt(ctx, built.Network, coder.Network)
	if err != nil || !runs {
		return err
	}
	for _, other := range o.Models {
		if other.Control == nil || other.Shared != coder.Shared {
			continue
		}
		differences, err := mismatch.Find(ctx, other.Control.Network, built.Network)
		if err != nil {
			return err
		}
		if differences == nil {
			coder.Control = other.Control
			return nil
		}
	}
	coder.Control = &stream.Model{
		Name: o.first.Name + " under the settings of " + coder.Name, Network: built.Network,
		Shared: coder.Shared, Remote: o.first.Remote, IsControl: true,
	}
	return nil
}
