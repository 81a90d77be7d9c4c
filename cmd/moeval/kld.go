package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/evals"
)

func newKLD(arguments []string) *cobra.Command {
	flags, protocol := &runFlags{arguments: arguments}, ""
	command := &cobra.Command{
		Use:   "kld --coder MODEL --ref MODEL",
		Short: "Measure divergence, agreement and perplexity on text or chats",
		Long: `Measure KL divergence, top-1 and top-5 agreement, perplexity, per-layer cosines and expert tiers.

Plain text is cut into windows, and every token but a window's first is scored. A row {"text"} is its
own sequence. A row {"messages"} goes through the ref's chat template, and only the assistant's
tokens are scored.

Through a vLLM or SGLang server, which lists only its likeliest tokens, the KLD is a lower bound.`,
		Example: `  moeval kld --coder quant:Q4_0 --ref HuggingFaceTB/SmolLM2-135M-Instruct
  moeval kld --coder q4.gguf --coder q6.gguf --ref bf16.gguf --data wiki=wiki.txt --data chat=chats.jsonl
  moeval kld --coder q4.gguf --ref bf16.gguf --data wiki.test.raw --protocol llama.cpp`,
		Args: cobra.NoArgs,
		RunE: work(func(command *cobra.Command, _ []string) error {
			if protocol != "moeval" && protocol != "llama.cpp" {
				return usagef("--protocol is moeval or llama.cpp, not %q", protocol)
			}
			return execute(command, flags, map[string]any{"protocol": protocol}, func(ctx context.Context, settings evals.Settings) (*evals.Comparison, error) {
				return evals.KLD(ctx, settings, protocol)
			})
		}),
	}
	flags.register(command, "`[NAME=]FILE` of text or chats, reported as domain NAME; repeatable (default: sample, the built-in set)")
	command.Flags().StringVar(&protocol, "protocol", "moeval", "`name`: moeval, or llama.cpp to cut and score text as llama-perplexity does")
	offer(command, "protocol", "moeval", "llama.cpp")
	flags.servers.register(command)
	return command
}
