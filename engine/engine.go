// Package engine opens language models for moeval's built-in engine.
//
// A model is named by the path of a GGUF file or a Hugging Face folder, by org/name on the Hub
// (optionally with @revision or :QUANT), or by "demo". A coder may also be a view of the ref, such as
// "quant:Q4_0". Opening reads headers only, and fails unless every tensor and setting is accounted for.
//
// To compare models from a program, use package evals.
package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/internal/tokenizer"
	"github.com/moeval/moeval/engine/internal/view"
	"github.com/moeval/moeval/internal/engine/lineup"
	"github.com/moeval/moeval/internal/engine/stream"
	"github.com/moeval/moeval/internal/hub"
)

// Open opens a ref and its coders, and checks that token ids mean the same to all.
//
// The result's type is internal: it serves moeval's evaluations, and its members may change.
func Open(ctx context.Context, ref string, coders []string, options lineup.Options) (*lineup.Lineup, error) {
	// A mistyped coder should not wait for a download.
	views := make([][]view.View, len(coders))
	for index, name := range coders {
		var err error
		if view.Is(name) {
			views[index], err = view.Parse(name)
		} else {
			_, _, err = checkName(name)
		}
		if err != nil {
			return nil, err
		}
	}

	o := &opener{client: hub.New(options.Download)}
	o.Close = o.close
	err := o.addCheckpoint(ctx, ref)
	for index, name := range coders {
		switch {
		case err != nil:
		case views[index] != nil:
			err = o.addView(name, views[index])
		default:
			err = o.addCheckpoint(ctx, name)
		}
	}
	if err != nil {
		return nil, errors.Join(err, o.close())
	}
	return &o.Lineup, nil
}

// opener builds a lineup. The first checkpoint added is the ref.
type opener struct {
	lineup.Lineup
	client       *hub.Client
	checkpoints  []opened
	refTokenizer *tokenizer.Tokenizer
}

func (o *opener) close() (err error) {
	for _, checkpoint := range o.checkpoints {
		err = errors.Join(err, checkpoint.set.Close())
	}
	return err
}

func (o *opener) addCheckpoint(ctx context.Context, name string) error {
	at, err := locate(ctx, name, o.client, false)
	if err != nil {
		return err
	}
	files, err := open(at)
	if err != nil {
		return err
	}
	o.checkpoints = append(o.checkpoints, files)
	built, checkpoint, err := files.assemble()
	if err != nil {
		return err
	}
	own, err := files.tokenizer()
	if err != nil {
		return err
	}
	model := lineup.Model{Model: stream.Model{Name: name, Network: built.Network}, Files: len(files.set.Files)}
	if model.Fingerprint, err = files.set.Fingerprint(); err != nil {
		return err
	}
	ownText := newText(own)
	model.StopTokens = ownText.stopTokens()
	// Settings change the model as much as weights do.
	model.Fingerprint = digest(model.Fingerprint, checkpoint.Summary())
	model.Weights, model.Bytes = measure(built.Network)
	o.warn(checkpoint.Notes...)
	if built.Context > 0 && (o.Context == 0 || built.Context < o.Context) {
		o.Context = built.Context
	}

	if len(o.Models) == 0 {
		o.refTokenizer, o.Tokenizer = own, ownText
	} else if err := o.compareWithRef(&model, own); err != nil {
		return err
	}
	o.Models = append(o.Models, model)
	return nil
}

func (o *opener) compareWithRef(coder *lineup.Model, own *tokenizer.Tokenizer) error {
	ref := o.Models[0]
	shared, warnings, err := tokenizer.Compare(o.refTokenizer, own)
	if err != nil {
		return fmt.Errorf("%s against %s: %w", coder.Name, ref.Name, err)
	}
	for _, warning := range warnings {
		o.warn(coder.Name + ": " + warning)
	}
	// Heads of one size are compared whole, as PyTorch and llama.cpp would. Otherwise one has padding
	// that the other lacks, and only real tokens count.
	refRows, rows := ref.Network.Head.Rows, coder.Network.Head.Rows
	if coder.Shared = min(shared, refRows, rows); refRows == rows && o.refTokenizer.Size() == own.Size() {
		coder.Shared = rows
	}
	if rows < min(shared, refRows) {
		o.warn(fmt.Sprintf("%s: its head has only %d of the %d tokens, and the models are compared over those", coder.Name, rows, shared))
	}
	if !stream.Aligned(ref.Network, coder.Network) {
		o.warn(fmt.Sprintf("%s has %d layers of width %d and the ref %d of width %d, so layers and tiers are not measured",
			coder.Name, len(coder.Network.Layers), coder.Network.Hidden, len(ref.Network.Layers), ref.Network.Hidden))
	}
	return nil
}

func (o *opener) addView(name string, views []view.View) error {
	built, _, err := o.checkpoints[0].assemble()
	if err != nil {
		return err
	}
	for _, apply := range views {
		warnings, err := apply(built.Network)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		for _, warning := range warnings {
			o.warn(name + ": " + warning)
		}
	}
	model := o.Models[0]
	model.Model = stream.Model{Name: name, Network: built.Network, Shared: built.Network.Head.Rows}
	model.Fingerprint = digest(model.Fingerprint, strings.ToLower(name))
	model.Weights, model.Bytes = measure(built.Network)
	o.Models = append(o.Models, model)
	return nil
}

func (o *opener) warn(warnings ...string) {
	for _, warning := range warnings {
		if !slices.Contains(o.Warnings, warning) {
			o.Warnings = append(o.Warnings, warning)
		}
	}
}

func digest(first, second string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(first+"\n"+second)))
}
