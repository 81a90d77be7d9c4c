package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/internal/machine"
)

func newInspect() *cobra.Command {
	var asJSON bool
	var window int
	command := &cobra.Command{
		Use:   "inspect MODEL",
		Short: "Show a model's architecture, formats, sizes and the memory that it needs",
		Long: `Read a model's headers, check that every tensor and setting is accounted for, and describe it.
No weights are read, and a model on the Hub is not downloaded.`,
		Example: "  moeval inspect model.gguf\n  moeval inspect ibm-granite/granite-3.1-1b-a400m-instruct",
		Args:    cobra.ExactArgs(1),
		RunE: work(func(command *cobra.Command, arguments []string) error {
			if window < 3 || window > 1<<24 {
				return usagef("--ctx must be from 3 to %d", 1<<24)
			}
			description, err := engine.Inspect(command.Context(), arguments[0], machine.Cores(), window)
			if err != nil {
				return err
			}
			newConsole(command.ErrOrStderr()).warn(description.Warnings...)
			if asJSON {
				return printJSON(command.OutOrStdout(), description)
			}
			return describe(command.OutOrStdout(), description)
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print the description as JSON")
	command.Flags().IntVar(&window, "ctx", 2048, "`tokens` in the window for which memory is estimated")
	return command
}

func describe(output io.Writer, d engine.Description) error {
	table := tabwriter.NewWriter(output, 0, 0, 3, ' ', 0)
	row := func(label, format string, arguments ...any) {
		fmt.Fprintf(table, "  %s\t%s\n", label, printable(fmt.Sprintf(format, arguments...)))
	}
	fmt.Fprintf(output, "%s\n\n", printable(d.Name))
	row("Architecture", "%s%s", d.Architecture, when(d.Wrapper != "", " within "+d.Wrapper))
	row("Container", "%s, %d file%s", d.Container, d.Files, when(d.Files > 1, "s"))
	row("Layers", "%d of width %d (%s)", len(d.Layers), d.Hidden, mixerKinds(d.Layers))
	row("Experts", "%s", expertCounts(d.Layers))
	row("Vocabulary", "%d%s%s%s", d.Vocabulary,
		when(d.Tokens > 0 && d.Tokens < d.Vocabulary, fmt.Sprintf(" (%d without padding)", d.Tokens)),
		when(d.TiedHead, ", head tied to the embedding"), when(d.ChatTemplate, ", with a chat template"))
	if d.Context > 0 {
		row("Context", "%d tokens", d.Context)
	}
	row("Weights", "%s%s", count(d.Weights), when(d.ActiveWeights < d.Weights, ", "+count(d.ActiveWeights)+" active"))
	row("Size", "%s, %.2f bits per weight", machine.FormatBytes(d.Bytes), 8*float64(d.Bytes)/float64(d.Weights))
	for index, group := range d.Formats {
		row(when(index == 0, "Formats"), "%-8s %9s  %5.1f %% of weights", group.Name, machine.FormatBytes(group.Bytes),
			100*float64(group.Weights)/float64(d.Weights))
	}
	if len(d.Skipped) == 0 {
		row("Skipped", "nothing")
	}
	for index, group := range d.Skipped {
		row(when(index == 0, "Skipped"), "%s: %d tensor%s, %s", group.Name, group.Tensors, when(group.Tensors > 1, "s"),
			machine.FormatBytes(group.Bytes))
	}
	row("Memory needed", "%s for a ref and a coder, on windows of %d tokens", machine.FormatBytes(d.MemoryBytes),
		d.MemoryTokens)
	return table.Flush()
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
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
		kinds[index] = when(len(kinds) > 1, fmt.Sprintf("%d ", counts[kind])) + kind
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
		fewest, when(most > fewest, fmt.Sprintf(" to %d", most)), len(counts), active)
}
