package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/results"
)

func newSuite(arguments []string) *cobra.Command {
	flags, code := &runFlags{arguments: arguments}, &codeFlags{}
	command := &cobra.Command{
		Use:   "suite --coder MODEL --ref MODEL",
		Short: "Probe AIME 2025 and LiveCodeBench in one pass over the weights",
		Long: `Run the probes of aime2025 and livecodebench together, so that the weights are read once for both, and
write one result with both blocks.

A probe shows whether the coder still answers as the ref does. It is not accuracy.`,
		Example: `  moeval suite --coder quant:Q4_0 --ref demo --data sample
  moeval suite --coder q4.gguf --ref bf16.gguf --data aime2025=aime25.jsonl --data livecodebench=test6.jsonl --per-difficulty 10`,
		Args: cobra.NoArgs,
		RunE: work(func(command *cobra.Command, _ []string) error {
			if err := code.check(command); err != nil {
				return err
			}
			for _, text := range flags.data {
				if name := parseData(text).Domain; name != results.AIME2025 && name != results.LiveCodeBench && text != datasets.Sample {
					return usagef("--data %s does not name its benchmark: give aime2025=FILE, livecodebench=FILE or sample", text)
				}
			}
			return execute(command, flags, code.resolved(), func(ctx context.Context, settings evals.Settings) (*evals.Comparison, error) {
				return evals.Suite(ctx, settings, code.CodeOptions)
			})
		}),
	}
	flags.register(command, "`NAME=FILE` of problems for aime2025 or livecodebench, or sample; repeatable (default: the official data, from the Hub)")
	code.registerChoice(command)
	flags.generation.register(command, modeProbe)
	return command
}
