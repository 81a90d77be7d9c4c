package main

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/internal/machine"
	"github.com/moeval/moeval/plots/summary"
	"github.com/moeval/moeval/results"
)

// gradeFlags are grade's own, with the few of a run's that it takes.
type gradeFlags struct {
	runFlags
	responses texts
	code      codeFlags
	longBench evals.LongBenchOptions
}

func newGrade(arguments []string) *cobra.Command {
	f := &gradeFlags{runFlags: runFlags{arguments: arguments}}
	command := &cobra.Command{
		Use:   "grade aime2025|livecodebench|longbench --responses FILE",
		Short: "Score saved responses, with no model",
		Long: `Score responses by a benchmark's grader. --responses takes rows {"id", "response"} with ids as in --data,
a run's samples.jsonl, or the benchmark's own output files. LongBench's prediction files hold their
answers and need no --data; the file's stem, or --task, names the task.`,
		Example: `  moeval grade aime2025 --responses answers.jsonl --data aime25.jsonl --fail-if 'score<80'
  moeval grade livecodebench --responses runs/lcb/samples.jsonl --data test6.jsonl
  moeval grade longbench --responses pred/qasper.jsonl`,
		ValidArgs: []string{results.AIME2025, results.LiveCodeBench, results.LongBench},
		Args:      cobra.ExactArgs(1),
		RunE:      work(func(command *cobra.Command, arguments []string) error { return f.grade(command, arguments[0]) }),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.Var(&f.responses, "responses", "`FILE` of responses; repeatable, and all are graded together")
	flags.StringArrayVar(&f.data, "data", nil, "`FILE` of problems, or sample; repeatable (default: the official data, unless the responses hold their answers)")
	flags.IntVar(&f.threads, "threads", 0, "`number` of responses graded at once (default: the cores that the process may use)")
	flags.StringVar(&f.out, "out", "", "`folder` for the results (default runs/grade-TIMESTAMP)")
	flags.BoolVar(&f.force, "force", false, "replace the run that --out already holds")
	flags.BoolVar(&f.json, "json", false, "print result.json in place of the summary")
	flags.StringArrayVar(&f.failIf, "fail-if", nil, "exit with status 3 if a `condition` such as 'score<50' holds; repeatable")
	f.code.registerChoice(command)
	f.code.registerExecution(command)
	registerLongBench(command, &f.longBench)
	return command
}

// settings checks the flags, and lists them for run.json.
func (f *gradeFlags) settings(command *cobra.Command, benchmark string) (s evals.GradeSettings, resolved map[string]any, err error) {
	switch {
	case !slices.Contains(command.ValidArgs, benchmark):
		return s, nil, usagef("grade takes one of %s, not %q; --task names a task of LongBench", strings.Join(command.ValidArgs, ", "), benchmark)
	case len(f.responses) == 0:
		return s, nil, usagef("name the file of responses with --responses")
	case command.Flags().Changed("threads") && (f.threads < 1 || f.threads > mostThreads):
		return s, nil, usagef("--threads must be from 1 to %d", mostThreads)
	}
	s = evals.GradeSettings{
		Benchmark: benchmark, Responses: f.responses[0], MoreResponses: f.responses[1:],
		Code: f.code.CodeOptions, LongBench: f.longBench, Threads: cmp.Or(f.threads, machine.Cores()),
	}
	resolved = map[string]any{"benchmark": benchmark, "responses": s.Responses, "data": f.data,
		"threads": s.Threads, "fail-if": f.failIf}
	if len(f.responses) > 1 {
		resolved["responses"] = f.responses
	}
	for owner, own := range map[string]map[string]any{
		results.LiveCodeBench: {
			"window": f.code.Window, "per-difficulty": f.code.resolved()["per-difficulty"],
			"python": f.code.Python, "time-limit": f.code.TimeLimit.Seconds(), "no-sandbox": f.code.Unsandboxed,
		},
		results.LongBench: {"task": f.longBench.Tasks, "jieba": f.longBench.Jieba},
	} {
		if owner == benchmark {
			maps.Copy(resolved, own)
		} else if err := refuse(command, "is for grade "+owner, slices.Sorted(maps.Keys(own))...); err != nil {
			return s, nil, err
		}
	}
	s.Data, err = parseAllData(f.data)
	return s, resolved, cmp.Or(err, f.code.check(command), refuseSameFiles(f.responses))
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

func (f *gradeFlags) grade(command *cobra.Command, benchmark string) error {
	e := newExecution(command, &f.runFlags)
	defer e.progress.Clear()
	settings, resolved, settingsErr := f.settings(command, benchmark)
	gates, gatesErr := parseGates(f.failIf)
	record, err := e.newRecord()
	if err := cmp.Or(settingsErr, gatesErr, err); err != nil {
		return err
	}
	settings.Download, settings.Progress = e.download, func(done float64, stage string) { e.progress.Update("grading", done, stage) }
	settings.Long = f.long.Options
	grading, err := evals.Grade(command.Context(), settings)
	if err != nil {
		return err
	}
	e.warn(grading.Warnings...)
	if err := checkGates(grading.Outline, gates); err != nil {
		return err
	}

	record.Settings, record.Fingerprints.Data, record.Warnings = resolved, grading.Data, grading.Warnings
	claimed, err := e.claim(record)
	if err != nil {
		return err
	}
	defer e.release(claimed)
	grades, err := grading.Run(command.Context())
	if err != nil {
		return err
	}
	record.Warnings = slices.Concat(grading.Warnings, e.changes)
	grades.Caveats = e.caveats(record)
	e.warn(record.Warnings...)
	if err := e.unlessUndrawn(claimed.WriteResult(grades, presentGrades(grades, record))); err != nil {
		return err
	}
	e.progress.Clear()
	if stdout := command.OutOrStdout(); f.json {
		err = printJSON(command, grades)
	} else {
		err = summary.WriteGrades(stdout, grades, summary.Options{Colour: wantsColour(stdout), Path: f.out})
	}
	return cmp.Or(claimed.Finish(), err, applyGates(gates, gated{document: grades}))
}
