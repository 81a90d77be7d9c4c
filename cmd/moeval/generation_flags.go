package main

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/results"
)

const (
	modeProbe    = "probe"
	modeGenerate = "generate"
	mostSamples  = 10000
	mostTokens   = 1 << 24
)

// generationFlags choose a benchmark's mode, and say how responses are drawn.
type generationFlags struct {
	modes          []string // those that the command has
	mode, thinking string
	evals.Generation
	temperature, topP, minP, penalty float64
}

// register adds --mode, and the flags of generate mode if the command has it.
func (f *generationFlags) register(command *cobra.Command, modes ...string) {
	flags, usage := command.Flags(), "`name` of the way to evaluate: "+strings.Join(modes, " or ")
	if f.modes = modes; len(modes) > 1 {
		usage += " (default: probe, or generate if a model is a server)"
	}
	flags.StringVar(&f.mode, "mode", "", usage)
	offer(command, "mode", modes...)
	if !slices.Contains(modes, modeGenerate) {
		return
	}
	const own = " (default: the benchmark's own)"
	flags.IntVar(&f.Samples, "samples", 0, "`number` of responses to each problem"+own)
	length, sampling := own, own
	if command.Name() == results.AIME2025 || command.Name() == "demo" {
		length, sampling = " (default: what the context allows, up to 131072)", " (default: as the ref's files say)"
	}
	flags.IntVar(&f.MaxTokens, "max-tokens", 0, "the most `tokens` in a response"+length)
	flags.Float64Var(&f.temperature, "temperature", 0, "`number` that divides the logits; 0 is greedy"+sampling)
	flags.IntVar(&f.TopK, "top-k", 0, "draw among the `N` likeliest tokens; 0 is all"+sampling)
	flags.Float64Var(&f.topP, "top-p", 0, "draw among the likeliest tokens that hold this `probability`"+sampling)
	flags.Float64Var(&f.minP, "min-p", 0, "draw among tokens with this `share` of the best one's probability"+sampling)
	flags.Float64Var(&f.penalty, "repetition-penalty", 0,
		"`number` that divides the logits of tokens already in the text; 1 is none"+sampling)
	flags.StringArrayVar(&f.Stop, "stop", nil, "`text` that ends a response, after any thinking; repeatable")
	flags.StringVar(&f.thinking, "thinking", "", "`on` or off (default: as the chat template has it)")
	offer(command, "thinking", "on", "off")
	flags.StringVar(&f.ReasoningEffort, "reasoning-effort", "",
		"`level` of reasoning: "+strings.Join(llm.Efforts, ", ")+" (default: as the chat template has it)")
	offer(command, "reasoning-effort", llm.Efforts...)
}

// settings resolves the mode, and returns nil unless it is generate.
func (f *generationFlags) settings(command *cobra.Command, served bool) (*evals.Generation, error) {
	given := command.Flags().Changed
	if f.modes == nil {
		return nil, nil
	}
	if !given("mode") {
		if f.mode = f.modes[0]; served {
			f.mode = f.modes[len(f.modes)-1]
		}
	}
	switch {
	case !slices.Contains(f.modes, f.mode):
		return nil, usagef("--mode of %s is %s, not %q", command.Name(), strings.Join(f.modes, " or "), f.mode)
	case f.mode == modeProbe && served && len(f.modes) == 1:
		return nil, usagef("a probe needs the weights, and cannot go through a server: run aime2025 and livecodebench apart, or name the models' files")
	case f.mode == modeProbe && served:
		return nil, usagef("a probe needs the weights, and cannot go through a server: use --mode generate, or name the models' files")
	case f.mode == modeProbe:
		return nil, refuse(command, "has no use in a probe: add --mode generate",
			"samples", "max-tokens", "temperature", "top-k", "top-p", "min-p", "repetition-penalty", "stop", "thinking",
			"reasoning-effort", "python", "time-limit", "no-sandbox")
	case given("samples") && (f.Samples < 1 || f.Samples > mostSamples):
		return nil, usagef("--samples must be from 1 to %d", mostSamples)
	case given("max-tokens") && (f.MaxTokens < 1 || f.MaxTokens > mostTokens):
		return nil, usagef("--max-tokens must be from 1 to %d", mostTokens)
	case !(f.temperature >= 0 && f.temperature <= math.MaxFloat32):
		return nil, usagef("--temperature must be a number from 0 up")
	case f.TopK < 0:
		return nil, usagef("--top-k must not be below 0, which is no limit")
	case given("top-p") && !(f.topP > 0 && f.topP <= 1):
		return nil, usagef("--top-p must be above 0, and at most 1")
	case !(f.minP >= 0 && f.minP <= 1):
		return nil, usagef("--min-p must be from 0 to 1")
	case given("repetition-penalty") && !llm.IsPenalty(f.penalty):
		return nil, usagef("--repetition-penalty must be from 0.01 to 100; 1 is none")
	case given("reasoning-effort") && !slices.Contains(llm.Efforts, f.ReasoningEffort):
		return nil, usagef(
			"--reasoning-effort is one of %s, not %q", strings.Join(llm.Efforts, ", "), f.ReasoningEffort)
	case slices.Contains(f.Stop, ""):
		return nil, usagef("--stop must not be empty")
	case given("thinking") && f.thinking != "on" && f.thinking != "off":
		return nil, usagef("--thinking is on or off, not %q", f.thinking)
	}
	if given("temperature") {
		f.Temperature = &f.temperature
	}
	if given("top-p") {
		f.TopP = &f.topP
	}
	if given("min-p") {
		f.MinP = &f.minP
	}
	if given("repetition-penalty") {
		f.RepetitionPenalty = &f.penalty
	}
	f.NoTopK = given("top-k") && f.TopK == 0
	if given("thinking") {
		f.Thinking = new(f.thinking == "on")
	}
	return &f.Generation, nil
}

// serverFlags say how servers are asked.
type serverFlags struct{ evals.Servers }

func (f *serverFlags) register(command *cobra.Command) {
	flags := command.Flags()
	f.Timeout = llm.DefaultTimeout
	flags.IntVar(
		&f.Concurrency, "concurrency", llm.DefaultConcurrency, "the most `requests` in flight to each server")
	flags.Var(
		(*period)(&f.Timeout), "request-timeout",
		"`time` that a server may go without answering, such as 90s or 10m; "+
			"the default counts for each 16384 tokens of a response",
	)
	flags.IntVar(&f.Retries, "retries", llm.DefaultRetries, "further `tries` of a request that may yet succeed")
	flags.IntVar(&f.TopLogProbabilities, "top-logprobs", 0, "`tokens` that a server lists at each position, over which the KLD is bounded (default 20)")
	if flags.Lookup("max-tokens") != nil {
		flags.IntVar(&f.ScoredContext, "logprobs-ctx", 0,
			"the most `tokens` of a prompt with its response that a server scores for the KLD (default 2048)")
	}
}

func (f *serverFlags) settings(command *cobra.Command, served bool) (evals.Servers, error) {
	switch {
	case !served:
		return evals.Servers{}, refuse(
			command, "is for a server, and no model is named by a URL", "concurrency", "request-timeout", "retries",
			"top-logprobs", "logprobs-ctx")
	case command.Flags().Lookup("concurrency") == nil: // the command takes no server, and says so itself
		return evals.Servers{}, nil
	case f.Concurrency < 1 || f.Concurrency > mostThreads:
		return f.Servers, usagef("--concurrency must be from 1 to %d", mostThreads)
	case f.Retries < 0:
		return f.Servers, usagef("--retries must not be below 0")
	case command.Flags().Changed("top-logprobs") && f.TopLogProbabilities < 5:
		return f.Servers, usagef("--top-logprobs must be at least 5, for top-5 agreement")
	case command.Flags().Changed("logprobs-ctx") && f.ScoredContext < 3:
		return f.Servers, usagef("--logprobs-ctx must be at least 3")
	}
	settings := f.Servers
	if !command.Flags().Changed("request-timeout") {
		settings.Timeout = 0 // the default, which grows with a response's limit
	}
	return settings, nil
}

// resolvedServers lists the settings for run.json.
func resolvedServers(s evals.Settings) map[string]any {
	if !s.HasServer() {
		return nil
	}
	timeout := cmp.Or(s.Servers.Timeout, llm.DefaultTimeout)
	return map[string]any{
		"concurrency": s.Servers.Concurrency, "request-timeout": timeout.Seconds(),
		"retries": s.Servers.Retries,
	}
}

// period is a flag's time above 0, in seconds unless it has a unit.
type period time.Duration

func (p *period) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	value, err := time.ParseDuration(text)
	if err != nil || value <= 0 {
		return errors.New("give a time above 0, such as 6, 90s or 10m")
	}
	*p = period(value)
	return nil
}

func (p *period) String() string { return time.Duration(*p).String() }

func (*period) Type() string { return "time" }
