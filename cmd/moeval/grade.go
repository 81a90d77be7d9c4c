package main

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/page"
)

func defineGrade(f *flags) (cobra.Command, preparer) {
	help := cobra.Command{
		Use:   "aime2025|livecodebench|longbench --responses FILE",
		Short: "Score saved responses, with no model",
		Long: `Score responses by a benchmark's grader. --responses takes rows {"id", "response"} with ids as in --data,
a run's samples.jsonl, or the benchmark's own output files. LongBench's prediction files hold their
answers and need no --data; the file's stem, or --task, names the task.`,
		Example: `  moeval grade aime2025 --responses answers.jsonl --data aime25.jsonl --fail-if 'score<80'
  moeval grade livecodebench --responses runs/lcb/samples.jsonl --data test6.jsonl
  moeval grade longbench --responses pred/qasper.jsonl`,
		ValidArgs: []string{results.AIME2025, results.LiveCodeBench, results.LongBench},
		Args:      cobra.ExactArgs(1),
	}
	var options evals.GradeOptions
	f.add((*texts)(&options.Responses), "responses",
		"`FILE`: the responses to score; repeatable, and all are graded together").
		naming(namesFolder | namesRows).
		recordedAs(func() any {
			if len(options.Responses) == 1 {
				return options.Responses[0]
			}
			return options.Responses
		}).
		always(func() error {
			options.Benchmark = f.arguments[0]
			return checkGrading(options, help.ValidArgs)
		})
	f.addSources(&f.Data, "data", "`FILE`: the problems, or sample; repeatable "+
		"(default: the official data, unless the responses hold their answers)")
	f.addThreads("`number` of responses graded at once")
	f.addOutput("grade", "'score<50' holds")
	onlyFor := func(benchmark string, own []*option) {
		for _, o := range own {
			o.onlyIf(func() bool { return options.Benchmark == benchmark }, "is for grade "+benchmark)
		}
	}
	onlyFor(results.LiveCodeBench, f.addCodeChoice(&options.Code.Options))
	onlyFor(results.LiveCodeBench, f.addCodeExecution(&options.Code.Execution))
	onlyFor(results.LongBench, f.addLongBench(&options.LongBench))
	return help, func(ctx context.Context, _ *driver) (*plan, error) {
		grading, err := evals.Grade(ctx, f.Settings, options)
		if err != nil {
			return nil, err
		}
		grading.Record.Settings = map[string]any{"benchmark": options.Benchmark}
		present := func(grades results.Grades) findings { return gradeFindings(grades, grading.Record.Warnings) }
		return &plan{Prepared: grading.Prepared, run: presenting(grading.Run, present)}, nil
	}
}

func checkGrading(options evals.GradeOptions, benchmarks []string) error {
	if !slices.Contains(benchmarks, options.Benchmark) {
		return usagef("grade takes one of %s, not %q; --task names a task of LongBench",
			strings.Join(benchmarks, ", "), options.Benchmark)
	}
	if len(options.Responses) == 0 {
		return usagef("name the file of responses with --responses")
	}
	return refuseSameFiles(options.Responses)
}

// refuseSameFiles keeps a file's responses from counting twice.
func refuseSameFiles(paths []string) error {
	files := make([]os.FileInfo, len(paths))
	for at, path := range paths {
		files[at], _ = os.Stat(path) // reading it reports the error
		same := slices.IndexFunc(files[:at], func(earlier os.FileInfo) bool { return os.SameFile(earlier, files[at]) })
		if same >= 0 {
			return usagef("--responses %s and %s are the same file: give it once", paths[same], path)
		}
	}
	return nil
}

func gradeFindings(grades results.Grades, warnings []string) findings {
	return findings{warnings, func(record results.Run) output {
		grades.Caveats = caveats(record, "")
		return output{document: grades, page: func() page.Page { return grades.Page(record) }}
	}}
}
