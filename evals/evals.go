// Package evals compares coders with their reference model, in one pass over the weights.
//
// KLD, Layers, AIME2025, LiveCodeBench, Suite and LongBench check all that can be checked, and return a Comparison
// whose Run does the long work. Grade scores saved responses. Nothing is printed.
package evals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/kld"
	"github.com/moeval/moeval/evals/longrun"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/results/assemble"
)

// Settings are what every evaluation takes. Ref, Coders, Threads and Memory are required.
type Settings struct {
	// Ref and Coders name models as package engine describes.
	Ref    string
	Coders []string
	Data   []Data

	Context int // tokens in a window; 0 for the evaluation's default
	Limit   int // sequences or problems of each Data; 0 for all
	// Exact is float32 throughout. Fast has 8-bit activations against integer weights, which overstates a good
	// coder's KLD. With neither, the precision is auto: a coder's mean KLD is within 2 % of Exact's.
	Exact, Fast bool
	// TierPercents are the shares of experts that are hot and warm; nil for 15 and 30.
	TierPercents *[2]float64
	Seed         uint64
	Calibration  Calibration

	// Generation, if set, has a benchmark's models write their own answers; nil probes.
	Generation *Generation
	Servers    Servers

	Threads int
	Memory  int64 // bytes, for the whole process

	// Long's type is internal: it serves moeval's command, and its members may change.
	Long longrun.Options

	// These may be nil. Phase is told when Run starts a phase, such as grading, and Progress the share of
	// that phase which is done.
	Download func(file string, done, total int64)
	Phase    func(name string)
	Progress func(done float64, stage string)

	budget *budget.Budget // of Memory, from the first byte that is read
	sweeps bool           // the comparison is prune's, which calibrates in any case, and plans a pass of its own
}

// Generation says how responses are drawn. What is 0 or nil is the benchmark's own, or for AIME, what the ref's
// files recommend. A setting that a chat template or a server would ignore is an error.
type Generation struct {
	Samples, MaxTokens int      // for each problem, and in each response
	Temperature, TopP  *float64 // a Temperature of 0 is greedy, and a TopP of 1 no limit
	TopK               int
	NoTopK             bool // no limit, even if the ref's files have one
	// A MinP of 0 and a RepetitionPenalty of 1 have no effect.
	MinP, RepetitionPenalty *float64
	Stop                    []string // texts that end a response after its thinking, besides the benchmark's own
	Thinking                *bool    // nil leaves it to the chat template
	ReasoningEffort         string   // such as "low" or "high"; "" leaves it to the chat template
}

// Servers says how models behind a server are asked. What is 0 has a default, except Retries.
type Servers struct {
	Concurrency int           // the most requests in flight to each server
	Timeout     time.Duration // that a server may go without answering any of them
	Retries     int           // further tries of a request that may yet succeed
	// TopLogProbabilities is the number of tokens at each position over which the KLD is bounded; at least 5.
	TopLogProbabilities int
	// ScoredContext is the most tokens of a benchmark's prompt, with the ref's response, that a server is given to score.
	ScoredContext int
}

// Data is a file, or "sample" for the built-in set, and the domain under which it is reported, if any.
type Data struct{ Domain, Path string }

func (s Settings) sources() (sources []task.Source) {
	for _, data := range s.Data {
		sources = append(sources, task.Source(data))
	}
	return sources
}

// KLD prepares to measure divergence on text or chats; without Data, on the built-in sample. The
// protocol is "moeval", which is also the default, or "llama.cpp".
func KLD(ctx context.Context, settings Settings, protocol string) (*Comparison, error) {
	return onText(ctx, settings, protocol, func(*Comparison) {})
}

// Layers is KLD with a results.LayerDetail for each of some layers, or for all if layers is nil. attribute
// adds the KLD of the ref with each of those, alone, taken from the coder.
func Layers(ctx context.Context, settings Settings, layers []int, attribute bool) (*Comparison, error) {
	if settings.HasServer() {
		return nil, errors.New("a server does not show its layers: name the models' files, or use kld")
	}
	return onText(ctx, settings, "", func(c *Comparison) { c.work.Study = &stream.Study{Layers: layers, Attribute: attribute} })
}

// onText calls adjust once the sequences are made.
func onText(ctx context.Context, settings Settings, protocol string, adjust func(*Comparison)) (*Comparison, error) {
	if protocol = cmp.Or(protocol, kld.Protocol); protocol != kld.Protocol && protocol != assemble.ProtocolLlamaCpp {
		return nil, fmt.Errorf("unknown protocol %q: use %s or %s", protocol, kld.Protocol, assemble.ProtocolLlamaCpp)
	}
	if err := settings.check(); err != nil {
		return nil, err
	}
	if settings.Generation != nil {
		return nil, errors.New("KLD scores given text, and generates none")
	}
	if len(settings.Data) == 0 {
		settings.Data = []Data{{Path: datasets.Sample}}
	}
	settings.budget = budget.New(settings.Memory)
	if err := kld.Check(settings.sources(), protocol, settings.Limit); err != nil {
		return nil, err
	}
	return prepare(ctx, settings, func(c *Comparison, request task.Request) (err error) {
		if c.served() {
			if err := c.checkServers(ctx); err != nil {
				return err
			}
		}
		if c.work, err = kld.Prepare(ctx, request, settings.sources(), protocol); err == nil {
			adjust(c)
		}
		return err
	})
}
