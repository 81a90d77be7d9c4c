package task

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/internal/machine"
	"github.com/moeval/moeval/results/assemble"
)

// The precisions.
const (
	Auto  = "auto"  // a coder's mean KLD is within 2 % of Exact's
	Exact = "exact" // float32 throughout
	Fast  = "fast"  // 8-bit activations against integer weights, which overstates a good coder's KLD
)

// The modes of a benchmark.
const (
	Probe    = "probe"
	Generate = "generate"
)

// OwnProtocol is moeval's way to cut and score text. The other is assemble.ProtocolLlamaCpp.
const OwnProtocol = "moeval"

// LeastContext leaves a scored token under either protocol.
const LeastContext = 3

// Settings are what every evaluation takes. They start as Defaults, and the command's flags write into them.
type Settings struct {
	// Options go to the engine as they are. Their Exact follows from Precision, and their Store from a run's Storage.
	llm.Options
	Generation

	// Ref and Coders name models as package engine describes.
	Ref         string
	Coders      []string
	Data        []Source
	Calibration Calibration

	Context                   int // tokens in a window; 0 for the evaluation's default
	Limit                     int // sequences or problems of each source; 0 for all
	Precision, Protocol, Mode string
	Shard                     Shard

	// TopLogProbabilities is the number of tokens at each position over which a server's KLD is bounded.
	TopLogProbabilities int
	// ScoredContext is the most tokens of a prompt, with the ref's response, that a server is given to score.
	ScoredContext int

	// Phase is told when a phase starts, such as grading. Progress is then told the share of that phase which is done.
	Phase func(name string)
	// Agenda is told all of a run's phases in their order, before the first of them starts.
	Agenda func(phases ...Phase)
	// Budget accounts for Memory. An evaluation makes it, and until then it is nil.
	Budget *budget.Budget
}

// Generation says how responses are drawn. What is 0 or nil is the benchmark's own, or for AIME, what the ref's
// files recommend. A setting that a chat template or a server would ignore is an error.
type Generation struct {
	Samples, MaxTokens int      // for each problem, and in each response
	Temperature, TopP  *float64 // a Temperature of 0 is greedy, and a TopP of 1 no limit
	TopK               *int     // 0 is no limit
	// A MinP of 0 and a RepetitionPenalty of 1 have no effect.
	MinP, RepetitionPenalty *float64
	Stop                    []string // texts that end a response after its thinking, besides the benchmark's own
	Thinking                *bool    // nil leaves it to the chat template
	Effort                  string   // one of llm.Efforts; "" leaves it to the chat template
}

// Calibration says what the ref's experts are ranked by. The zero Calibration is the built-in sample.
type Calibration struct {
	Data  []Source
	Limit int // sequences of each source; 0 for all
	// Profile, in place of Data, is a file that the command experts saved. It also gives every coder's tiers.
	Profile string
}

// Source is a file of data, or datasets.Sample, with the domain under which it is reported.
type Source struct{ Domain, Path string }

// OrSample puts the built-in sample in the place of no sources.
func OrSample(sources []Source) []Source {
	if len(sources) == 0 {
		return []Source{{Path: datasets.Sample}}
	}
	return sources
}

// Paths leaves out the domains.
func Paths(sources []Source) (paths []string) {
	for _, source := range sources {
		paths = append(paths, source.Path)
	}
	return paths
}

// Defaults lack only the models.
func Defaults() Settings {
	const mostThatVLLMLists = 20 // unless it is told otherwise
	engine := stream.Options{Threads: machine.Cores(), Memory: machine.Memory() / 2, Progress: func(float64, string) {}}
	return Settings{
		Options: llm.Options{
			Options: engine, TierPercents: [2]float64{15, 30},
			Concurrency: llm.DefaultConcurrency, Retries: llm.DefaultRetries,
		},
		Precision: Auto, Protocol: OwnProtocol, Phase: func(string) {}, Agenda: func(...Phase) {},
		TopLogProbabilities: mostThatVLLMLists, ScoredContext: llm.SafelyScored,
	}
}

// Resolve checks the settings, and fills in what follows from them.
func (s *Settings) Resolve() error {
	switch {
	case s.Threads < 1 || s.Memory < 1 || s.Limit < 0:
		return errors.New("threads and memory must be above 0, and the limit must not be below")
	case s.Context != 0 && s.Context < LeastContext:
		return fmt.Errorf("a window needs at least %d tokens", LeastContext)
	case s.Effort != "" && s.Thinking != nil && *s.Thinking == (s.Effort == "none"):
		return fmt.Errorf("--thinking contradicts --reasoning-effort %s: leave one out", s.Effort)
	}
	s.Exact = s.Precision != Fast
	var domains []string
	for _, source := range s.Data {
		domains = append(domains, source.Domain)
	}
	return cmp.Or(assemble.CheckTiers(&s.TierPercents), assemble.CheckDomains(domains))
}

// Engine gives the engine's options, for a process that already uses some bytes.
func (s *Settings) Engine(reserved int64) stream.Options {
	options := s.Options.Options
	options.Reserved = reserved
	return options
}

// HasServer reports whether any of the models is named by a server's URL.
func (s *Settings) HasServer() bool {
	return IsServer(s.Ref) || slices.ContainsFunc(s.Coders, IsServer)
}

// IsServer reports whether a model's name is a URL.
func IsServer(name string) bool {
	name = strings.ToLower(name)
	return strings.HasPrefix(name, "http://") || strings.HasPrefix(name, "https://")
}

// UnlessZero gives run.json a null for a setting that is not in force.
func UnlessZero[T comparable](value T) any {
	if value == *new(T) {
		return nil
	}
	return value
}
