package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/forecast"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/machine"
	"github.com/moeval/moeval/results/page"
)

func newInspect(defaults task.Settings) *cobra.Command {
	f, tokens, tensors := &flags{Settings: defaults}, 0, false
	f.Context = 2048
	f.add(&tensors, "tensors", "list every stored tensor's type, shape and size, folded by layer")
	f.add(&f.Context, "ctx", "context length, in tokens").
		within(task.LeastContext, mostTokens)
	f.add(&tokens, "tokens", "estimate the time of a kld run on N tokens").
		within(task.LeastContext, math.MaxInt32)
	f.addThreads("threads to compute on")
	f.addMemory().must(func() bool { return tokens > 0 }, "needs --tokens")
	f.addWeightsOnly()
	f.add(&f.json, "json", "print the description as JSON")

	command := &cobra.Command{
		Use:   "inspect MODEL",
		Short: "Show a model's formats and tensors, and what a run would take",
		Long: `Read a model's headers, check that every tensor and setting is accounted for, and describe it:
its architecture, its sizes, and what it says of its quantisation and imatrix.

A model on the Hub is not downloaded. With --tokens, the processor and the disk are timed for a few seconds.`,
		Example: "  moeval inspect model.gguf --tensors\n" +
			"  moeval inspect model.gguf --tokens 100000\n" +
			"  moeval inspect ibm-granite/granite-3.1-1b-a400m-instruct",
		Args: cobra.ExactArgs(1),
		RunE: work(func(command *cobra.Command, arguments []string) error {
			if err := f.resolve(); err != nil {
				return err
			}
			if engine.IsLogitsFile(arguments[0]) {
				return inspectLogits(command, f, arguments[0])
			}
			intent := engine.Intent{Threads: f.Threads, Window: f.Context, Tokens: tokens, Memory: f.Memory}
			intent.WeightsOnly, intent.Tensors = f.WeightsOnly, tensors
			description, err := engine.Inspect(command.Context(), arguments[0], intent)
			if err != nil {
				return err
			}
			newConsole(command.ErrOrStderr()).warn(description.Warnings...)
			if f.json {
				return printJSON(command.OutOrStdout(), description)
			}
			return describe(command.OutOrStdout(), description)
		}),
	}
	f.attach(command)
	return command
}

func describe(output io.Writer, d engine.Description) error {
	table := tabwriter.NewWriter(output, 0, 0, 3, ' ', 0)
	row := func(label, format string, arguments ...any) {
		fmt.Fprintf(table, "  %s\t%s\n", label, page.Escape(fmt.Sprintf(format, arguments...)))
	}
	fmt.Fprintf(output, "%s\n\n", printable(d.Name))
	row("Architecture", "%s%s", d.Architecture, page.If(d.Wrapper != "", " within "+d.Wrapper))
	row("Container", "%s, %d file%s", d.Container, d.Files, page.If(d.Files > 1, "s"))
	row("Layers", "%d of width %d (%s)", len(d.Layers), d.Hidden, mixerKinds(d.Layers))
	row("Experts", "%s", expertCounts(d.Layers))
	row("Vocabulary", "%d%s%s%s", d.Vocabulary,
		page.If(d.Tokens > 0 && d.Tokens < d.Vocabulary, fmt.Sprintf(" (%d without padding)", d.Tokens)),
		page.If(d.TiedHead, ", head tied to the embedding"), page.If(d.ChatTemplate, ", with a chat template"))
	if d.Context > 0 {
		row("Context", "%d tokens", d.Context)
	}
	row("Weights", "%s%s", count(d.Weights),
		page.If(d.ActiveWeights < d.Weights, ", "+count(d.ActiveWeights)+" active"))
	row("Size", "%s of weights, %.2f bits per weight", machine.FormatBytes(d.Bytes),
		8*float64(d.Bytes)/float64(d.Weights))
	row("File size", "%s (%s bytes)", page.Size(d.FileBytes), page.Thousands(int(d.FileBytes)))
	for _, fact := range quantizationFacts(d) {
		row(fact.label, "%s", page.Shorten(fact.text, mostOfMetadata))
	}
	for index, group := range d.Formats {
		row(page.If(index == 0, "Formats"), "%-8s %9s  %5.1f %% of weights", group.Name,
			machine.FormatBytes(group.Bytes), 100*float64(group.Weights)/float64(d.Weights))
	}
	if a := d.Activations; a != nil {
		row("Activations", "%s%s", strings.Join(a.Formats, ", "), page.If(!a.Rounded, " (not rounded: weights only)"))
	}
	if len(d.Skipped) == 0 {
		row("Skipped", "nothing")
	}
	for index, group := range d.Skipped {
		row(page.If(index == 0, "Skipped"), "%s: %d tensor%s, %s", group.Name, group.Tensors,
			page.If(group.Tensors > 1, "s"), machine.FormatBytes(group.Bytes))
	}
	row("Memory needed", "%s for a ref and a coder, on windows of %d tokens", machine.FormatBytes(d.MemoryBytes),
		d.MemoryTokens)
	if f := d.Forecast; f != nil {
		row("Time needed", "about %s for them on %d tokens, with %d thread%s", roughly(f.Seconds.Auto), f.Tokens,
			f.Threads, page.If(f.Threads > 1, "s"))
		row("", "%s with --precision fast, and %s with exact", roughly(f.Seconds.Fast), roughly(f.Seconds.Exact))
		row("Reading", "%s", reading(f))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := io.WriteString(output, listTensors(d.Tensors))
	return err
}

// roughly shows an estimate of seconds with no more digits than it deserves.
func roughly(seconds float64) string {
	value, unit := seconds, "s"
	switch {
	case seconds >= 100*60:
		value, unit = seconds/3600, "h"
	case seconds >= 100:
		value, unit = seconds/60, "min"
	}
	if value < 9.95 {
		return fmt.Sprintf("%.1f %s", max(value, 0.1), unit)
	}
	return fmt.Sprintf("%.0f %s", value, unit)
}

func reading(f *forecast.Forecast) string {
	if f.ReadingRate == 0 {
		return "not timed, since the files are not on this machine's disk"
	}
	text := fmt.Sprintf("%s at %s a second", roughly(f.ReadingSeconds), machine.FormatBytes(int64(f.ReadingRate)))
	if f.ReadingSeconds < f.Seconds.Auto {
		return text + ", while the processor works"
	}
	return text + ", which holds the run up" + page.If(f.Waves > 1, "; more --memory would read the weights less often")
}

func count(weights int64) string {
	value, unit := float64(weights), ""
	for _, larger := range []string{" thousand", " million", " billion", " trillion"} {
		if value >= 999.5 {
			value, unit = value/1000, larger
		}
	}
	return fmt.Sprintf("%.3g%s", value, unit)
}

func mixerKinds(layers []engine.LayerDescription) string {
	var kinds []string
	counts := map[string]int{}
	for _, layer := range layers {
		counts[layer.Kind]++
		if counts[layer.Kind] == 1 {
			kinds = append(kinds, layer.Kind)
		}
	}
	for index, kind := range kinds {
		kinds[index] = page.If(len(kinds) > 1, fmt.Sprintf("%d ", counts[kind])) + kind
	}
	return strings.Join(kinds, ", ")
}

func expertCounts(layers []engine.LayerDescription) string {
	var counts []int
	active := 0
	for _, layer := range layers {
		if layer.Experts > 0 {
			counts, active = append(counts, layer.Experts), layer.ActiveExperts
		}
	}
	if counts == nil {
		return "none: a dense model"
	}
	fewest, most := slices.Min(counts), slices.Max(counts)
	return fmt.Sprintf("%d%s in each of %d layers, %d for a token",
		fewest, page.If(most > fewest, fmt.Sprintf(" to %d", most)), len(counts), active)
}
