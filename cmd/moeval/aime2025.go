package main

import (
	"github.com/spf13/cobra"

	"github.com/moeval/moeval/evals"
)

func newAIME(arguments []string) *cobra.Command {
	command := &cobra.Command{
		Use:   "aime2025 --coder MODEL --ref MODEL",
		Short: "Compare the models on AIME 2025, by a probe or by their own answers",
		Long: `--mode probe runs both models over each problem, and its worked solution if the data has one, up to the
place of the answer, and compares the integers that they would write there. Divergence is measured on
the problems (domain math) and on ten built-in code passages (domain code). A probe shows whether the
coder still answers as the ref does. It is not accuracy.

--mode generate is the benchmark itself: each model writes its own answers, by default 4 to a problem,
in as many tokens as the context allows, up to 131072. They are sampled as the ref's generation_config.json or
GGUF file says, or else at temperature 0.6 and top-p 0.95. Divergence is measured on the ref's responses.`,
		Example: `  moeval aime2025 --coder quant:Q4_0 --ref ibm-granite/granite-3.1-1b-a400m-instruct
  moeval aime2025 --coder q4.gguf --ref bf16.gguf --data aime25.jsonl --mode generate --samples 8
  moeval aime2025 --coder http://localhost:8001/v1 --ref http://localhost:8000/v1 --concurrency 32`,
	}
	return withAIME(command, &runFlags{arguments: arguments})
}

// withAIME makes a command run the AIME benchmark.
func withAIME(command *cobra.Command, flags *runFlags) *cobra.Command {
	command.Args = cobra.NoArgs
	command.RunE = work(func(command *cobra.Command, _ []string) error { return execute(command, flags, nil, evals.AIME2025) })
	usage := "`FILE` of problems as JSONL, JSON, CSV or Parquet, or sample; repeatable"
	if flags.data == nil {
		usage += " (default: the official set, from the Hub)"
	}
	flags.register(command, usage)
	flags.generation.register(command, modeProbe, modeGenerate)
	flags.servers.register(command)
	return command
}
