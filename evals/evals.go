// Package evals is the paired runner: it compares coders with their ref, in one pass over the weights.
//
// KLD, Layers, AIME2025, LiveCodeBench, Suite and LongBench check all that can be checked, and return a Comparison
// whose Run does the long work. Another evaluation does the same through Prepare. Grade scores saved responses.
package evals

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/kld"
	"github.com/moeval/moeval/evals/task"
)

// KLD prepares to measure divergence on text or chats; without Data, on the built-in sample. If the Ref is
// llama.cpp's logits file, that gives the text, the Context and the Protocol. In generate mode, the text is the ref's
// own replies to the data's prompts.
func KLD(ctx context.Context, settings task.Settings) (*Comparison, error) {
	if engine.IsLogitsFile(settings.Ref) {
		return onLogits(ctx, settings)
	}
	if settings.Mode == task.Generate {
		return onReplies(ctx, settings)
	}
	return onText(ctx, &Comparison{Settings: settings}, nil)
}

// Layers is KLD with a results.LayerDetail for each of some layers, or for all if layers is nil. attribute
// adds the KLD of the ref with each of those, alone, taken from the coder.
func Layers(ctx context.Context, settings task.Settings, layers []int, attribute bool) (*Comparison, error) {
	if settings.HasServer() {
		return nil, errors.New("a server does not show its layers: name the models' files, or use kld")
	}
	return onText(ctx, &Comparison{Settings: settings}, &stream.Analysis{Layers: layers, Attribute: attribute})
}

// ForOwnPass is KLD for an evaluation that makes its own pass from the comparison's Job, in place of Run. The experts
// are always ranked, no coder rounds its activations, and a shortfall of memory is left in the Budget.
func ForOwnPass(ctx context.Context, settings task.Settings) (*Comparison, error) {
	return onText(ctx, &Comparison{Settings: settings, ownPass: true}, nil)
}

// WithOwnCoders is KLD for an evaluation that makes coders from the ref, beside any that the settings name. Once the
// data are read, add appends them to the comparison's Models. The calibration text is also that evaluation's.
func WithOwnCoders(ctx context.Context, settings task.Settings, add Fill) (*Comparison, error) {
	return onText(ctx, &Comparison{Settings: settings, addCoders: add}, nil)
}

func onText(ctx context.Context, c *Comparison, analysis *stream.Analysis) (*Comparison, error) {
	settings := &c.Settings
	if err := begin(settings, c.addCoders != nil); err != nil {
		return nil, err
	}
	settings.Data = task.OrSample(settings.Data)
	if err := kld.Check(settings.Data, settings.Protocol, settings.Limit); err != nil {
		return nil, adviseGeneration(err)
	}
	return prepare(ctx, c, func(c *Comparison, request task.Request) error {
		if c.served() {
			if err := c.checkServers(ctx); err != nil {
				return err
			}
		}
		c.Work.Analysis = analysis
		if !c.ownPass {
			c.Record.Settings["protocol"] = settings.Protocol
		}
		if err := kld.Prepare(ctx, request, c.Work); err != nil || c.addCoders == nil {
			return adviseGeneration(err)
		}
		return c.addCoders(c, request)
	})
}

// NamedPath spells out a ref such as "." or "config.json", which does not show the name of its folder.
func NamedPath(ref string) string {
	if _, err := os.Stat(ref); err != nil {
		return ref
	}
	absolute, _ := filepath.Abs(ref) // without a working folder, Stat has failed
	return absolute
}
