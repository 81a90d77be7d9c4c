package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/rewrite"
	"github.com/moeval/moeval/engine/view"
	"github.com/moeval/moeval/internal/files"
)

// checkWrite implements llm.Group.CheckWrite.
func (o *opener) checkWrite(model int, dir string) error {
	_, err := o.planWrite(model, dir)
	return err
}

// write implements llm.Group.Write.
func (o *opener) write(ctx context.Context, model int, dir string, progress func(done float64)) (string, error) {
	plan, err := o.planWrite(model, dir)
	if err != nil {
		return "", err
	}
	pruned := o.Models[model]
	if pruned.Ranked && o.evidence.Usage == nil {
		return "", fmt.Errorf("cannot save %s before its experts are ranked", pruned.Name)
	}
	err = plan.Write(ctx, dir, progress, func(folder string) error {
		written := place{files: os.DirFS(folder), label: folder, gguf: plan.GGUF}
		if err := o.checkWritten(written, pruned.Network); err != nil {
			return fmt.Errorf("the result does not read back: %w", err)
		}
		return nil
	})
	if err != nil {
		return "", fmt.Errorf("cannot save %s: %w", pruned.Name, err)
	}
	return filepath.Join(files.Clean(dir), plan.GGUF), nil
}

func (o *opener) planWrite(model int, dir string) (*rewrite.Plan, error) {
	name, views := o.Models[model].Name, o.views[model]
	if len(views) == 0 {
		return nil, fmt.Errorf("cannot save %s: only a prune: coder can be saved", name)
	} else if slices.ContainsFunc(views, func(own view.View) bool { return !own.Prunes }) {
		return nil, fmt.Errorf("cannot save %s: it rounds weights, and saving only copies them\nsave the prune: "+
			"part alone, and quantise the result", name)
	}
	ref := o.checkpoints[0]
	whole, settings, err := ref.assemble()
	if err != nil {
		return nil, err
	}
	var layers []rewrite.Layer
	for index, layer := range whole.Network.Layers {
		if mixture, routed := layer.FeedForward.(*blocks.Mixture); routed {
			kept := o.Models[model].Network.Layers[index].Origins()
			layers = append(layers, rewrite.Layer{
				Index: index, Router: mixture.Router.Weights.Name, Experts: len(mixture.Experts), Kept: kept,
			})
		}
	}
	plan, err := rewrite.New(rewrite.Source{
		Files: ref.files, Set: ref.set, Architecture: settings.Architecture, CountKeys: whole.CountKeys,
		Groups: settings.Integer(1, "n_group", "num_expert_group"), Depth: len(whole.Network.Layers),
	}, layers)
	if err != nil {
		return nil, fmt.Errorf("cannot save %s: %w", name, err)
	}
	protected := []rewrite.Protected{{Path: o.client.Cache(), What: "the Hub cache"}}
	if o.Models[0].Name != demoName { // which is on no disk
		protected = append(protected, rewrite.Protected{Path: ref.path(), What: "the ref"})
	}
	if err := plan.CheckFolder(dir, protected); err != nil {
		return nil, err
	}
	o.warn(plan.Warnings...)
	return plan, nil
}

// checkWritten opens a checkpoint as any other, and holds it to the view that it was made from.
func (o *opener) checkWritten(at place, want *blocks.Network) (err error) {
	files, err := open(at)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, files.set.Close()) }()
	files.weightsOnly = o.weightsOnly
	got, _, err := files.assemble()
	if err != nil {
		return err
	}
	if _, err := files.tokenizer(); err != nil {
		return err
	}
	alike := func(a, b *device.Matrix) bool {
		return a.Rows == b.Rows && a.Columns == b.Columns && a.Format == b.Format
	}
	layersAlike := func(a, b blocks.Layer) bool { return slices.EqualFunc(a.Weights, b.Weights, alike) }
	if !slices.EqualFunc(got.Network.Layers, want.Layers, layersAlike) {
		return errors.New("its layers differ from the view's in shape or format")
	}
	return nil
}
