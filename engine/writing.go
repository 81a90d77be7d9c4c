package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/llm"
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

// preview implements llm.Group.Preview.
func (o *opener) preview(model int) llm.Preview {
	source, pruning, err := o.describePruning(model)
	if err != nil {
		return llm.Preview{}
	}
	return rewrite.Preview(source, pruning)
}

func (o *opener) describePruning(model int) (source rewrite.Source, pruning rewrite.Pruning, err error) {
	name, views := o.Models[model].Name, o.views[model]
	if len(views) == 0 {
		return source, pruning, fmt.Errorf("cannot save %s: only a prune: coder can be saved", name)
	} else if slices.ContainsFunc(views, func(own view.View) bool { return own.Criterion == "" }) {
		return source, pruning, fmt.Errorf("cannot save %s: it rounds weights, and saving only copies them\n"+
			"save the prune: part alone, and quantise the result", name)
	}
	ref := o.checkpoints[0]
	whole, settings, err := ref.assemble()
	if err != nil {
		return source, pruning, err
	}
	for index, layer := range whole.Network.Layers {
		if mixture, routed := layer.FeedForward.(*blocks.Mixture); routed {
			kept := o.Models[model].Network.Layers[index].Origins()
			pruning.Layers = append(pruning.Layers, rewrite.Layer{
				Index: index, Router: mixture.Router.Weights.Name, Experts: len(mixture.Experts), Kept: kept,
			})
		}
	}
	var criteria []string
	for _, own := range views {
		criteria = append(criteria, own.Criterion)
		if own.Seeded {
			pruning.Seed = &o.evidence.Seed
		}
		if own.Ranks && o.evidence.Usage != nil {
			pruning.CalibrationTokens = o.calibrationTokens(pruning.Layers[0].Index)
		}
	}
	pruning.Criterion = strings.Join(slices.Compact(criteria), "+")
	return rewrite.Source{
		Files: ref.files, Set: ref.set, Architecture: settings.Architecture, CountKeys: whole.CountKeys,
		Groups: settings.Integer(1, "n_group", "num_expert_group"), Depth: len(whole.Network.Layers), Naming: o.naming,
	}, pruning, nil
}

// calibrationTokens works their number out from the choices that they made in a layer with experts.
func (o *opener) calibrationTokens(layer int) int64 {
	var choices int64
	for _, count := range o.evidence.Usage[layer].Counts {
		choices += count
	}
	return choices / int64(o.Models[0].Network.Layers[layer].Router().TopK)
}

func (o *opener) planWrite(model int, dir string) (*rewrite.Plan, error) {
	source, pruning, err := o.describePruning(model)
	if err != nil {
		return nil, err
	}
	plan, err := rewrite.New(source, pruning)
	if err != nil {
		return nil, fmt.Errorf("cannot save %s: %w", o.Models[model].Name, err)
	}
	protected := []rewrite.Protected{{Path: o.client.Cache(), What: "the Hub cache"}}
	if o.Models[0].Name != demoName { // which is on no disk
		protected = append(protected, rewrite.Protected{Path: o.checkpoints[0].path(), What: "the ref"})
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
