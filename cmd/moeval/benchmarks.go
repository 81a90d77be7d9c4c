package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/livecodebench"
	"github.com/moeval/moeval/evals/longbench"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
)

func defineDemo(f *flags) (cobra.Command, preparer) {
	help := cobra.Command{
		Short: "Try moeval offline, on a tiny built-in model",
		Long: `Run aime2025 on the embedded Mixture-of-Experts model against itself rounded to Q4_0. The problems
are built-in samples, not AIME 2025. Nothing is downloaded.`,
		Example: `  moeval demo
  moeval demo --coder quant:Q8_0 --coder quant:Q4_0 --coder quant:Q2_0,experts`,
	}
	f.Ref, f.Coders = "demo", []string{"quant:Q4_0"}
	f.addComparison(aimeUsage, datasets.Sample)
	return help, withAIME(f)
}

const aimeUsage = "`FILE`: problems as JSONL, JSON, CSV or Parquet, or sample; repeatable"

func defineAIME(f *flags) (cobra.Command, preparer) {
	help := cobra.Command{
		Use:   "--coder MODEL --ref MODEL",
		Short: "Compare the models on the mathematics of AIME 2025",
		Long: `Compare the coder with the ref on AIME 2025's mathematics problems.

--mode probe runs both models over each problem, and its worked solution if the data has one, up to the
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
	f.addComparison(aimeUsage + " (default: the official set, from the Hub)")
	return help, withAIME(f)
}

func withAIME(f *flags) preparer {
	f.addMode(task.Probe, task.Generate)
	f.addGeneration("what the context allows, up to 131072", "as the ref's files say")
	return func(ctx context.Context, d *driver) (*plan, error) {
		return d.planComparison(evals.AIME2025(ctx, f.Settings))
	}
}

const benchmarksOwn = "the benchmark's own"

func defineLiveCodeBench(f *flags) (cobra.Command, preparer) {
	help := cobra.Command{
		Use:   "--coder MODEL --ref MODEL",
		Short: "Compare the models on the programming of LiveCodeBench",
		Long: `Compare the coder with the ref on LiveCodeBench's programming problems.

--mode probe runs both models over each problem up to the output of its first public test, and compares
the token that they would write there. A probe shows whether the coder still answers as the ref does.
It is not accuracy.

--mode generate is the benchmark itself: each model writes its own programs, by default 10 to a problem,
at temperature 0.2 and top-p 0.95, in up to 2000 tokens. They are run in a sandbox on all the tests.
Divergence is measured on the ref's responses.`,
		Example: `  moeval livecodebench --coder quant:Q4_0 --ref bf16.gguf --window 2024.10-2025.05 --per-difficulty 10
  moeval livecodebench --coder q4.gguf --ref bf16.gguf --data test6.jsonl --mode generate --samples 1`,
	}
	var options evals.CodeOptions
	f.addComparison("`FILE`: problems in the official layout, or sample; repeatable " +
		"(default: the official files, from the Hub)")
	f.addCodeChoice(&options.Options)
	f.addMode(task.Probe, task.Generate)
	f.addGeneration(benchmarksOwn, benchmarksOwn)
	for _, o := range f.addCodeExecution(&options.Execution) {
		o.onlyIf(f.generates, notInProbes)
	}
	return help, func(ctx context.Context, d *driver) (*plan, error) {
		return d.planComparison(evals.LiveCodeBench(ctx, f.Settings, options))
	}
}

func (f *flags) addCodeChoice(o *livecodebench.Options) []*option {
	return []*option{
		f.add(&o.Window, "window", "`MONTHS`: when LiveCodeBench's problems were set, as YYYY.MM-YYYY.MM, or all "+
			"(default: 2024.10-2025.05 of the official data, all of any other)").
			then(func() error { return asUsage(livecodebench.CheckWindow(o.Window)) }),
		f.add(&o.PerDifficulty, "per-difficulty", "take `N` LiveCodeBench problems of each difficulty (default: all)").
			atLeast(1).orNull(),
	}
}

func (f *flags) addCodeExecution(o *livecodebench.Execution) []*option {
	o.Timeout = livecodebench.DefaultTimeout
	return []*option{
		f.add(&o.Python, "python", "the Python `program` that runs solutions (default: one on PATH)").naming(namesFile),
		f.add(&o.Timeout, "time-limit", "`time` that a solution has for each test"),
		f.add(&o.Unsandboxed, "no-sandbox", "run the models' programs unconfined, with your own rights"),
	}
}

func defineSuite(f *flags) (cobra.Command, preparer) {
	help := cobra.Command{
		Use:   "--coder MODEL --ref MODEL",
		Short: "Probe AIME 2025 and LiveCodeBench in one pass over the weights",
		Long: `Run the probes of aime2025 and livecodebench together, so that the weights are read once for both, and
write one result with both blocks.

A probe shows whether the coder still answers as the ref does. It is not accuracy.`,
		Example: `  moeval suite --coder quant:Q4_0 --ref demo --data sample
  moeval suite --coder q4.gguf --ref bf16.gguf --data aime2025=aime25.jsonl --data livecodebench=test6.jsonl`,
	}
	var options evals.CodeOptions
	f.addComparison("`NAME=FILE`: problems, where NAME is aime2025 or livecodebench; or sample; repeatable " +
		"(default: the official data, from the Hub)")
	f.addCodeChoice(&options.Options)
	f.addMode(task.Probe)
	return help, func(ctx context.Context, d *driver) (*plan, error) {
		for _, text := range f.option("data").given() {
			name := parseSource(text).Domain
			if name != results.AIME2025 && name != results.LiveCodeBench && text != datasets.Sample {
				return nil, usagef(
					"--data %s does not name its benchmark: give aime2025=FILE, livecodebench=FILE or sample", text)
			}
		}
		return d.planComparison(evals.Suite(ctx, f.Settings, options))
	}
}

func defineLongBench(f *flags) (cobra.Command, preparer) {
	help := cobra.Command{
		Use:   "--coder MODEL --ref MODEL",
		Short: "Compare the models on the long texts of LongBench v1, E or v2",
		Long: `Have each model answer LongBench's rows, and score the answers by each task's own metric. By default
there is one response to a row, greedy (in v2, at temperature 0.1), within the task's own number of tokens.
A prompt that is too long for --ctx loses its middle. Divergence is measured on the ref's responses.`,
		Example: `  moeval longbench --coder q4.gguf --ref bf16.gguf --task qasper,lcc --limit 20 --ctx 8192
  moeval longbench --coder http://localhost:8001/v1 --ref http://localhost:8000/v1 --task v2 --thinking off`,
	}
	var options longbench.Options
	f.addComparison("`PATH`: a file or folder of rows, the official data.zip, or sample; repeatable " +
		"(default: the official data, from the Hub)")
	f.addLongBench(&options)
	f.add(&options.Prompts, "prompts", "`DIR`: folder of the official prompt templates (default: downloaded)").
		naming(namesFile)
	f.addMode(task.Generate)
	f.addGeneration(benchmarksOwn, benchmarksOwn)
	return help, func(ctx context.Context, d *driver) (*plan, error) {
		return d.planComparison(evals.LongBench(ctx, f.Settings, options))
	}
}

// addLongBench declares the options that grading needs too.
func (f *flags) addLongBench(o *longbench.Options) []*option {
	return []*option{
		f.add(commas{&o.Tasks}, "task", "`NAME,...`: LongBench's tasks, or a whole set: v1, e or v2; repeatable"),
		f.add(&o.Jieba, "jieba",
			"`DIR`: the folder jieba/ of that package's 0.42.1 source, for Chinese scores (default: downloaded)").
			naming(namesFile),
	}
}
