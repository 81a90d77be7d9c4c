package main

import (
	"github.com/spf13/cobra"

	"github.com/moeval/moeval/evals"
)

func newAIME(arguments []string) *cobra.Command {
	command := &cobra.Command{
		Use:   "aime2025 --coder MODEL --ref MODEL",
		Short: "Probe whether the coder still answers AIME 2025 as the ref does",
		Long: `Run both models over each problem, and its worked solution if the data has one, up to the place of
the answer, and compare the integers that they would write there. Divergence is measured on the
problems (domain math) and on ten built-in code passages (domain code).

This is a probe: it shows whether the coder still answers as the ref does. It is not accuracy.`,
		Example: `  moeval aime2025 --coder quant:Q4_0 --ref ibm-granite/granite-3.1-1b-a400m-instruct
  moeval aime2025 --coder q4.gguf --ref bf16.gguf --data aime25.jsonl`,
	}
	return withProbe(command, &runFlags{arguments: arguments})
}

// withProbe makes a command run the AIME probe.
func withProbe(command *cobra.Command, flags *runFlags) *cobra.Command {
	mode := ""
	command.Args = cobra.NoArgs
	command.RunE = work(func(command *cobra.Command, _ []string) error {
		if mode != "probe" {
			return usagef("--mode %s is not available: the only mode is probe", mode)
		}
		return execute(command, flags, map[string]any{"mode": mode}, evals.AIME2025)
	})
	usage := "`FILE` of problems as JSONL, JSON, CSV or Parquet, or sample; repeatable"
	if flags.data == nil {
		usage += " (default: the official set, from the Hub)"
	}
	flags.register(command, usage)
	command.Flags().StringVar(&mode, "mode", "probe", "`name` of the way to evaluate: probe")
	offer(command, "mode", "probe")
	return command
}
