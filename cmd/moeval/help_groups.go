package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// This file is the one table of the headings in the help.

// heading lists flags or commands by name, in the order in which they are shown.
type heading struct{ title, names string }

// commandHeadings are those of the root. A command that is not listed goes under the last.
var commandHeadings = []heading{
	{"Measure a model against its reference", "demo kld add layers"},
	{"Run benchmarks", "aime2025 livecodebench longbench suite grade"},
	{"Make a model smaller", "mix prune"},
	{"Study one model", "inspect experts kv"},
	{"Test a server", "campaign"},
	{"Work with saved runs", "compare merge"},
	{"Other commands", "completion help"},
}

// ownHeadings come before the shared ones, and take their flags from them. A flag that no heading lists goes under
// the first heading that its command shows.
var ownHeadings = map[string][]heading{
	"layers":  {{"Models and layers", "coder ref layers attribute imatrix weights-only"}},
	"add":     {{"Inputs that have moved", "ref data calibration profile imatrix ref-cache"}},
	"grade":   {{"Responses", "responses"}},
	"compare": {{"Output", "format table " + outputFlags}},
	"inspect": {
		{"Output", "tensors json"},
		{"The run whose memory and time are estimated", "tokens ctx threads memory weights-only"},
	},
	"experts": {
		{"Model and tiers", "ref tiers vram ram ranking expert-format cache-experts weights-only"},
	},
	"prune": {
		{"Pruning", "ref keep criterion write weights-only"},
		{"Data", "data ctx limit seed"},
		{"Ranking the experts", "calibration calibration-limit profile"},
		{"Modelled speed", "device expert-format cache-experts lambda protect"},
		{"Rubric", "rubric max-tokens"},
	},
	"mix": {
		{"The mixes", "ref size experts-size types pin from write"},
		{"Choosing the types", "calibration calibration-limit imatrix probe-tokens sensitivities"},
		{"Measuring the mixes", "data coder ctx limit no-measure"},
	},
	"kv": {
		{"Model and caches", "ref profiles compress contexts skip weights-only"},
		{"Divergence and speed", "text sequences scored max-tokens"},
		{"Tasks", "limit data task prompts jieba seed"},
		{"The learned selector", "calibration calibration-limit"},
	},
	"campaign": {
		{"The server", "server url dialect models cross-host-url"},
		{"What to run", "cell backend only isa list dry-run"},
		{"What its tokens and rates are held to", "control-url control best tolerance update-best"},
		{"Scoring its tokens here", "ref min-agreement precision weights-only threads memory stream"},
	},
}

const outputFlags = "out force json columns title fail-if"

var sharedHeadings = []heading{
	{"Models", "coder ref imatrix weights-only"},
	{"What is measured", "mode data task window per-difficulty limit ctx protocol prompts jieba seed"},
	{"Output", outputFlags},
	{"Speed and memory", "precision threads memory gpu gpu-memory ref-cache ref-cache-layers stream shard"},
	{
		"Generating responses",
		"samples max-tokens temperature top-k top-p min-p repetition-penalty stop thinking reasoning-effort",
	},
	{"Running the models' programs", "python time-limit no-sandbox"},
	{"Mixture-of-Experts models", "tiers calibration calibration-limit profile"},
	{"Models on a server", "concurrency request-timeout retries top-logprobs logprobs-ctx"},
}

// helpHeading comes last.
var helpHeading = heading{"Help", "help version"}

// group is a heading with what stands under it.
type group[T any] struct {
	title string
	items []T
}

// arrange gives each item to the first heading that lists it, and leaves out the headings that get none.
func arrange[T any](headings []heading, items []T, nameOf func(T) string) (groups []group[T], unlisted []T) {
	unlisted = slices.Clone(items)
	for _, h := range headings {
		own := group[T]{title: h.title}
		for name := range strings.FieldsSeq(h.names) {
			if index := slices.IndexFunc(unlisted, func(item T) bool { return nameOf(item) == name }); index >= 0 {
				own.items = append(own.items, unlisted[index])
				unlisted = slices.Delete(unlisted, index, index+1)
			}
		}
		if own.items != nil {
			groups = append(groups, own)
		}
	}
	return groups, unlisted
}

func groupFlags(command *cobra.Command) []group[*pflag.Flag] {
	var all []*pflag.Flag
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			all = append(all, flag)
		}
	})
	nameOf := func(flag *pflag.Flag) string { return flag.Name }
	help, all := arrange([]heading{helpHeading}, all, nameOf)
	groups, unlisted := arrange(slices.Concat(ownHeadings[command.Name()], sharedHeadings), all, nameOf)
	if len(unlisted) > 0 {
		if groups == nil {
			groups = append(groups, group[*pflag.Flag]{title: "Flags"})
		}
		groups[0].items = append(groups[0].items, unlisted...)
	}
	return append(groups, help...)
}

func groupCommands(parent *cobra.Command) []group[*cobra.Command] {
	groups, unlisted := arrange(commandHeadings, parent.Commands(), (*cobra.Command).Name)
	unlisted = slices.DeleteFunc(unlisted, func(command *cobra.Command) bool { return command.Hidden })
	if len(unlisted) > 0 {
		if groups == nil {
			groups = append(groups, group[*cobra.Command]{title: "Commands"})
		}
		last := &groups[len(groups)-1]
		last.items = append(last.items, unlisted...)
	}
	return groups
}
