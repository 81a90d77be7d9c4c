package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/evals"
)

func newLiveCodeBench(arguments []string) *cobra.Command {
	flags, code := &runFlags{arguments: arguments}, &codeFlags{}
	command := &cobra.Command{
		Use:   "livecodebench --coder MODEL --ref MODEL",
		Short: "Compare the models on LiveCodeBench, by a probe or by running their programs",
		Long: `--mode probe runs both models over each problem up to the output of its first public test, and compares
the token that they would write there. A probe shows whether the coder still answers as the ref does.
It is not accuracy.

--mode generate is the benchmark itself: each model writes its own programs, by default 10 to a problem,
at temperature 0.2 and top-p 0.95, in up to 2000 tokens. They are run in a sandbox on all the tests.
Divergence is measured on the ref's responses.`,
		Example: `  moeval livecodebench --coder quant:Q4_0 --ref bf16.gguf --window 2024.10-2025.05 --per-difficulty 10
  moeval livecodebench --coder q4.gguf --ref bf16.gguf --data test6.jsonl --mode generate --samples 1`,
		Args: cobra.NoArgs,
		RunE: work(func(command *cobra.Command, _ []string) error {
			if err := code.check(command); err != nil {
				return err
			}
			return execute(command, flags, code.resolved(), func(ctx context.Context, settings evals.Settings) (*evals.Comparison, error) {
				return evals.LiveCodeBench(ctx, settings, code.CodeOptions)
			})
		}),
	}
	flags.register(command, "`FILE` of problems in the official layout, or sample; repeatable (default: the official files, from the Hub)")
	code.registerChoice(command)
	flags.generation.register(command, modeProbe, modeGenerate)
	code.registerExecution(command)
	flags.servers.register(command)
	return command
}

// codeFlags are LiveCodeBench's own.
type codeFlags struct{ evals.CodeOptions }

func (f *codeFlags) registerChoice(command *cobra.Command) {
	command.Flags().StringVar(&f.Window, "window", "", "`months` of LiveCodeBench's problems, or all (default: 2024.10-2025.05 of the official data, all of any other)")
	command.Flags().IntVar(&f.PerDifficulty, "per-difficulty", 0, "take `N` LiveCodeBench problems of each difficulty (default: all)")
}

func (f *codeFlags) registerExecution(command *cobra.Command) {
	f.TimeLimit = 6 * time.Second
	command.Flags().StringVar(&f.Python, "python", "", "the Python `program` that runs solutions (default: one on PATH)")
	command.Flags().Var((*period)(&f.TimeLimit), "time-limit", "`time` that a solution has for each test")
	command.Flags().BoolVar(&f.Unsandboxed, "no-sandbox", false, "run the models' programs unconfined, with your own rights")
}

func (f *codeFlags) check(command *cobra.Command) error {
	if command.Flags().Changed("per-difficulty") && f.PerDifficulty < 1 {
		return usagef("--per-difficulty must be at least 1")
	}
	if err := f.CheckWindow(); err != nil {
		return usageError{err}
	}
	return nil
}

// resolved lists the settings for run.json.
func (f *codeFlags) resolved() map[string]any {
	resolved := map[string]any{"per-difficulty": nil}
	if f.PerDifficulty > 0 {
		resolved["per-difficulty"] = f.PerDifficulty
	}
	return resolved
}
