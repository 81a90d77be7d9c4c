// Package evals compares coders with their reference model, in one pass over the weights.
//
// KLD and AIME2025 check all that can be checked, and return a Comparison whose Run does the long
// work. Nothing is printed or saved.
package evals

import (
	"cmp"
	"context"
	"fmt"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/evals/internal/aime"
	"github.com/moeval/moeval/evals/internal/kld"
	"github.com/moeval/moeval/evals/internal/work"
	"github.com/moeval/moeval/internal/results/assemble"
)

// Settings are what every evaluation takes. Ref, Coders, Threads and Memory are required.
type Settings struct {
	// Ref and Coders name models as package engine describes.
	Ref    string
	Coders []string
	Data   []Data

	Context int  // tokens in a window; 0 for the evaluation's default
	Limit   int  // sequences or problems of each Data; 0 for all
	Exact   bool // float32 throughout, in place of 8-bit activations against integer weights
	// TierPercents are the shares of experts that are hot and warm; nil for 15 and 30.
	TierPercents *[2]float64
	Seed         uint64

	Threads int
	Memory  int64 // bytes, for the whole process

	// Download and Progress may be nil. Progress is told the share of Run that is done.
	Download func(file string, done, total int64)
	Progress func(done float64, stage string)
}

// Data is a file, or "sample" for the built-in set, and the domain under which it is reported, if any.
type Data struct{ Domain, Path string }

func (s Settings) sources() (sources []work.Source) {
	for _, data := range s.Data {
		sources = append(sources, work.Source(data))
	}
	return sources
}

// KLD prepares to measure divergence on text or chats; without Data, on the built-in sample. The
// protocol is "moeval", which is also the default, or "llama.cpp".
func KLD(ctx context.Context, settings Settings, protocol string) (*Comparison, error) {
	if protocol = cmp.Or(protocol, kld.Protocol); protocol != kld.Protocol && protocol != assemble.ProtocolLlamaCpp {
		return nil, fmt.Errorf("unknown protocol %q: use %s or %s", protocol, kld.Protocol, assemble.ProtocolLlamaCpp)
	}
	if err := settings.check(); err != nil {
		return nil, err
	}
	if len(settings.Data) == 0 {
		settings.Data = []Data{{Path: datasets.Sample}}
	}
	texts, err := kld.Read(settings.sources(), protocol)
	if err != nil {
		return nil, err
	}
	return prepare(ctx, settings, func(request work.Request) (*work.Work, error) { return kld.Prepare(request, texts, protocol) })
}

// AIME2025 prepares to probe the problems in Data; without any, the official ones from the Hub.
func AIME2025(ctx context.Context, settings Settings) (*Comparison, error) {
	if err := settings.check(); err != nil {
		return nil, err
	}
	sources := settings.sources()
	if len(sources) == 0 {
		path, err := datasets.DownloadAIME2025(ctx, settings.Download)
		if err != nil {
			return nil, err
		}
		sources = []work.Source{{Path: path}}
	}
	sets, err := aime.Read(sources)
	if err != nil {
		return nil, err
	}
	if len(settings.Data) == 0 {
		sets[0].Path = "official"
	}
	return prepare(ctx, settings, func(request work.Request) (*work.Work, error) { return aime.Prepare(request, sets) })
}
