package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/evals"
)

func newLongBench(arguments []string) *cobra.Command {
	flags, options := &runFlags{arguments: arguments}, &evals.LongBenchOptions{}
	command := &cobra.Command{
		Use:   "longbench --coder MODEL --ref MODEL",
		Short: "Compare the models' own answers on LongBench v1, LongBench-E or v2",
		Long: `Have each model answer LongBench's rows, and score the answers by each task's own metric. By default there
is one response to a row, greedy (in v2, at temperature 0.1), within the task's own number of tokens.
A prompt that is too long for --ctx loses its middle. Divergence is measured on the ref's responses.`,
		Example: `  moeval longbench --coder q4.gguf --ref bf16.gguf --task qasper,lcc --limit 20 --ctx 8192
  moeval longbench --coder http://localhost:8001/v1 --ref http://localhost:8000/v1 --task v2 --thinking off`,
		Args: cobra.NoArgs,
		RunE: work(func(command *cobra.Command, _ []string) error {
			own := map[string]any{"prompts": options.Prompts, "jieba": options.Jieba}
			return execute(command, flags, own, func(ctx context.Context, settings evals.Settings) (*evals.Comparison, error) {
				return evals.LongBench(ctx, settings, *options)
			})
		}),
	}
	flags.register(command, "`FILE` or folder of rows, the official data.zip, or sample; repeatable (default: the official data, from the Hub)")
	registerLongBench(command, options)
	command.Flags().StringVar(&options.Prompts, "prompts", "", "`folder` of the official prompt templates (default: downloaded)")
	flags.generation.register(command, modeGenerate)
	flags.servers.register(command)
	return command
}

// registerLongBench adds the flags that grading needs too.
func registerLongBench(command *cobra.Command, options *evals.LongBenchOptions) {
	command.Flags().StringSliceVar(&options.Tasks, "task", nil, "`names` of LongBench's tasks, or v1, e or v2; repeatable")
	command.Flags().StringVar(&options.Jieba, "jieba", "", "the `folder` jieba of its 0.42.1 source package, for Chinese scores (default: downloaded)")
}
