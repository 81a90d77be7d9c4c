package main

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals/task"
)

// addMode declares --mode. The default is the first of a benchmark's modes, or with a server, the last.
func (f *flags) addMode(modes ...string) {
	usage := "`MODE`: how to evaluate: " + strings.Join(modes, " or ")
	if len(modes) > 1 {
		usage += " (default: probe, or generate if a model is a server)"
	}
	f.add(&f.Mode, "mode", usage).offer(modes...).always(func() error {
		if f.HasServer() {
			f.Mode = cmp.Or(f.Mode, modes[len(modes)-1])
		}
		f.Mode = cmp.Or(f.Mode, modes[0])
		const obstacle = "a probe needs the weights, and cannot go through a server: %s, or name the models' files"
		switch {
		case !slices.Contains(modes, f.Mode):
			return usagef("--mode of %s is %s, not %q", f.command, strings.Join(modes, " or "), f.Mode)
		case f.generates() || !f.HasServer():
			return nil
		case len(modes) == 1:
			return usagef(obstacle, "run aime2025 and livecodebench apart")
		}
		return usagef(obstacle, "use --mode generate")
	})
}

const notInProbes = "has no use in a probe: add --mode generate"

func (f *flags) generates() bool { return f.Mode == task.Generate }

// addGeneration declares how responses are drawn, and how servers are asked. length and sampling describe the
// defaults of --max-tokens and of the rest.
func (f *flags) addGeneration(length, sampling string) {
	add := func(target any, name, usage string) *option {
		return f.add(target, name, usage).onlyIf(f.generates, notInProbes)
	}
	length, sampling = " (default: "+length+")", " (default: "+sampling+")"
	add(&f.Samples, "samples", "`number` of responses to each problem (default: the benchmark's own)").
		within(1, mostSamples)
	add(&f.MaxTokens, "max-tokens", "the most `tokens` in a response"+length).within(1, mostTokens)
	finite := func() bool { return *f.Temperature >= 0 && *f.Temperature <= math.MaxFloat32 }
	add(&f.Temperature, "temperature", "`T`: sampling temperature; 0 is greedy"+sampling).
		must(finite, "must be a number from 0 up")
	add(&f.TopK, "top-k", "draw among the `N` likeliest tokens; 0 is all"+sampling).
		must(func() bool { return *f.TopK >= 0 }, "must not be below 0, which is no limit")
	add(&f.TopP, "top-p", "`P`: draw among the likeliest tokens that together have this probability"+sampling).
		must(func() bool { return *f.TopP > 0 && *f.TopP <= 1 }, "must be above 0, and at most 1")
	add(&f.MinP, "min-p", "`P`: draw among tokens with at least this share of the top probability"+sampling).
		within(0, 1)
	add(&f.RepetitionPenalty, "repetition-penalty",
		"`FACTOR`: penalty on tokens that are already in the text; 1 is none"+sampling).
		must(func() bool { return llm.IsPenalty(*f.RepetitionPenalty) }, "must be from 0.01 to 100; 1 is none")
	add(&f.Stop, "stop", "`text` that ends a response, after any thinking; repeatable")
	var thinking string
	add(&thinking, "thinking",
		"`STATE`: on or off: whether the model reasons first (default: as the chat template has it)").
		oneOf("on", "off").
		recordedAs(func() any { return f.Thinking }).
		then(func() error {
			f.Thinking = new(thinking == "on")
			return nil
		})
	add(&f.Effort, "reasoning-effort",
		"`level` of reasoning: "+strings.Join(llm.Efforts, ", ")+" (default: as the chat template has it)").
		oneOf(llm.Efforts...).orNull()

	f.addServers()
	f.addForServers(&f.ScoredContext, "logprobs-ctx",
		"the most `tokens` of a prompt with its response that a server scores for the KLD (default: 2048)").
		showing("0").atLeast(task.LeastContext).unrecorded()
}
