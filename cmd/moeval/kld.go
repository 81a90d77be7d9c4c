package main

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/kld"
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
own sequence. A row {"messages"} goes through the ref's chat template, with any "tools", and only the
assistant's tokens are scored, its tool calls among them. With --mode generate, the ref replies to
each row {"prompt"} or {"messages"}, and its replies are scored.

Through a vLLM or SGLang server, which lists only its likeliest tokens, the KLD is a lower bound.

The ref may be a file from llama-perplexity --kl-divergence-base, whose tokens are then the data.`,
		Example: `  moeval kld --coder quant:Q4_0 --ref HuggingFaceTB/SmolLM2-135M-Instruct
  moeval kld --coder q4.gguf --coder q6.gguf --ref bf16.gguf --data wiki=wiki.txt --data chat=chats.jsonl
  moeval kld --coder q4.gguf --ref bf16.gguf --data wiki.test.raw --protocol llama.cpp`,
	}
	f.addComparison(textUsage)
	f.add(&f.Protocol, "protocol", "`NAME`: moeval scores every token but a window's first; llama.cpp scores the "+
		"second half of each, as llama-perplexity does, with --ctx 512 unless given").
		oneOf(task.OwnProtocol, assemble.ProtocolLlamaCpp).
		must(func() bool { return f.Protocol == assemble.ProtocolLlamaCpp || !engine.IsLogitsFile(f.Ref) },
			"can only be llama.cpp, since the ref is llama.cpp's logits file: leave it out")
	f.addRefReplies()
	return help, func(ctx context.Context, d *driver) (*plan, error) {
		return d.planComparison(evals.KLD(ctx, f.Settings))
	}
}

// addRefReplies declares kld's generate mode, of which a run without it records nothing.
func (f *flags) addRefReplies() {
	f.add(&f.Mode, "mode",
		"`NAME`: probe scores the data as they are, and generate the ref's replies to them (default: probe)").
		oneOf(task.Probe, task.Generate).
		must(func() bool { return !f.generates() || f.Protocol == task.OwnProtocol },
			"generate takes prompts, and --protocol llama.cpp plain text: leave one out").
		recordedIf(f.generates)
	f.addGeneration(strconv.Itoa(kld.ReplyTokens), "as the ref's files advise, else its plain distribution")
	f.drop("samples")
	f.option("logprobs-ctx").must(f.generates, notInProbes)
}
