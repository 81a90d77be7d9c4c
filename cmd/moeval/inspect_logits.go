package main

import (
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/internal/machine"
	"github.com/moeval/moeval/results/page"
)

// inspectLogits is the command inspect for llama.cpp's logits file.
func inspectLogits(command *cobra.Command, f *flags, name string) error {
	for _, o := range f.options {
		if o.Changed && o.Name != "json" {
			return usagef("--%s is for a model, and %s is llama.cpp's logits file", o.Name, name)
		}
	}
	d, err := engine.InspectLogits(name)
	if err != nil {
		return err
	}
	newConsole(command.ErrOrStderr()).warn(d.Warnings...)
	if f.json {
		return printJSON(command.OutOrStdout(), d)
	}
	chunks := fmt.Sprintf("%s of %s", page.Count(d.Chunks, "chunk"), page.Count(d.Context, "token"))
	if d.WholeChunks < d.Chunks {
		chunks += fmt.Sprintf(", cut short after %d", d.WholeChunks)
	}
	fmt.Fprintf(command.OutOrStdout(), "%s\n\n", printable(name))
	table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 3, ' ', 0)
	for _, row := range [][2]string{
		{"Container", "llama.cpp's logits file, for 'moeval kld --ref'"},
		{"Text", chunks},
		{"Scored", page.Count(d.ScoredTokens, "token")},
		{"Vocabulary", fmt.Sprint(d.Vocabulary)},
		{"Window", fmt.Sprintf("%d nats below each top token", d.Window)},
		{"Size", machine.FormatBytes(d.Bytes)},
	} {
		fmt.Fprintf(table, "  %s\t%s\n", row[0], row[1])
	}
	return table.Flush()
}
