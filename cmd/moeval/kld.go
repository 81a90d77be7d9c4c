package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results/assemble"
)

func defineKLD(f *flags) (cobra.Command, preparer) {
	help := cobra.Command{
		Use:   "--coder MODEL --ref MODEL",
		Short: "Measure KL divergence, agreement and perplexity on a text",
		Long: `Measure how far your model (--coder) is from its reference (--ref) on text or chats:
KL divergence (KLD), top-1 and top-5 agreement, perplexity, per-layer cosines and expert tiers.

Plain text is cut into windows, and every token but a window's first is scored. A row {"text"} is its
own sequence. A row {"messages"} goes through the ref's chat template, and only the assistant's
tokens are scored.

Through a vLLM or SGLang server, which lists only its likeliest tokens, the KLD is a lower bound.`,
		Example: `  moeval kld --coder quant:Q4_0 --ref HuggingFaceTB/SmolLM2-135M-Instruct
  moeval kld --coder q4.gguf --coder q6.gguf --ref bf16.gguf --data wiki=wiki.txt --data chat=chats.jsonl
  moeval kld --coder q4.gguf --ref bf16.gguf --data wiki.test.raw --protocol llama.cpp`,
	}
	f.addComparison(textUsage)
	f.add(&f.Protocol, "protocol", "`NAME`: moeval scores every token but a window's first; llama.cpp scores the "+
		"second half of each, as llama-perplexity does, with --ctx 512 unless given").
		oneOf(task.OwnProtocol, assemble.ProtocolLlamaCpp)
	f.addServers()
	return help, func(ctx context.Context, d *driver) (*plan, error) {
		return d.planComparison(evals.KLD(ctx, f.Settings))
	}
}
