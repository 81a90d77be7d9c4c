package livecodebench

import (
	"context"
	_ "embed" // for the harness
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sync/semaphore"

	data "github.com/moeval/moeval/datasets/livecodebench"
	"github.com/moeval/moeval/evals/sandbox"
	"github.com/moeval/moeval/evals/task"
)

//go:embed harness.py
var harness string

const (
	correct     = "correct"
	wrongAnswer = "wrong answer"
	// A test may print spareOutput bytes more than outputFactor times the right output.
	spareOutput  = 16 << 20
	outputFactor = 4
)

// errNoNumPy is no verdict, since the solution may be right.
var errNoNumPy = errors.New("imports NumPy, which the official checker has")

// judge runs solutions. Outputs are compared here, so a solution's process never holds the right ones.
type judge struct {
	python  *python
	sandbox *sandbox.Sandbox
	timeout time.Duration

	// free bounds the running solutions, and the memory of their tests. A problem with large tests takes several of
	// the slots, each of which stands for slotBytes.
	free             *semaphore.Weighted
	slots, slotBytes int64
}

// Grade runs the reply's program on the public tests and then the hidden ones, until one fails.
func (s *Set) Grade(ctx context.Context, item int, reply task.Reply) (task.Verdict, error) {
	if s.judge == nil {
		return task.Verdict{}, errors.New("livecodebench: Grade needs a Prepare that succeeded")
	}
	answer, ok := task.Answer(reply)
	if !ok {
		return task.Verdict{Reason: "no code: the thinking is unfinished"}, nil
	}
	code := extract(answer, reply.Truncated)
	if code == "" && reply.Truncated {
		return task.Verdict{Reason: "no code: the reply is cut off"}, nil
	} else if code == "" {
		return task.Verdict{Reason: "no code"}, nil
	}
	slots := min(1+s.testsBytes[item]/s.judge.slotBytes, s.judge.slots)
	if err := s.judge.free.Acquire(ctx, slots); err != nil {
		return task.Verdict{}, err
	}
	defer s.judge.free.Release(slots)
	problem := s.problems[item]
	public, hidden, err := problem.Tests()
	if err != nil {
		return task.Verdict{}, err
	}
	verdict := task.Verdict{Extracted: code}
	verdict.Reason, err = s.judge.run(ctx, code, problem, append(public, hidden...))
	if err != nil {
		return task.Verdict{}, fmt.Errorf("problem %s: %w", problem.ID, err)
	}
	if !s.judge.python.NumPy && strings.HasSuffix(verdict.Reason, "No module named 'numpy'") {
		return task.Verdict{}, fmt.Errorf("a solution %w: install it for %s, and give the same command again",
			errNoNumPy, s.judge.python.Executable)
	}
	if verdict.Reason == correct {
		verdict.Score = 1
	}
	return verdict, nil
}

// run returns the reason for a verdict.
func (j *judge) run(ctx context.Context, code string, problem *data.Problem, tests []data.Test) (string, error) {
	allowed := statedTolerance(problem.Statement)
	if problem.Function != "" {
		return j.runFunction(ctx, code, problem.Function, tests, allowed)
	}
	for i, test := range tests {
		outcome, err := j.sandbox.Run(ctx, j.program(code, test))
		if err != nil {
			return "", err
		}
		if reason := fault(outcome); reason != "" {
			return onTest(reason, i, tests), nil
		}
		if !allowed.sameOutput(outcome.Output, test.Output) {
			return onTest(wrongAnswer, i, tests), nil
		}
	}
	return correct, nil
}

// runFunction uses one process and one instance for all tests, as the official checker does.
func (j *judge) runFunction(
	ctx context.Context, code, function string, tests []data.Test, allowed tolerance,
) (string, error) {
	job := j.job(code, function)
	var calls strings.Builder
	for _, test := range tests {
		calls.WriteString(argumentList(test) + "\n")
		job.Output = max(job.Output, outputLimit(test))
	}
	loaded, wrong, passed := false, false, 0
	job.Input = strings.NewReader(calls.String())
	job.Step = func(line string) bool {
		if !loaded {
			loaded = true
			return true
		}
		result, isJSON := strings.CutPrefix(line, "=")
		wrong = !isJSON || !allowed.sameJSON(result, tests[passed].Output)
		if !wrong {
			passed++
		}
		return !wrong && passed < len(tests)
	}
	outcome, err := j.sandbox.Run(ctx, job)
	switch {
	case err != nil:
		return "", err
	case passed == len(tests):
		return correct, nil
	case wrong:
		return onTest(wrongAnswer, passed, tests), nil
	case fault(outcome) == "":
		return onTest("runtime error: it exited without returning", passed, tests), nil
	}
	return onTest(fault(outcome), passed, tests), nil
}

// job starts Python without its site module, which is slow and runs whatever .pth files say.
func (j *judge) job(code, function string) sandbox.Job {
	packages := strings.Join(j.python.Packages, string(os.PathListSeparator))
	return sandbox.Job{
		Arguments: []string{"-S", "-B", "-c", harness, packages, function},
		Files:     map[string]string{"solution.py": code},
		Time:      j.timeout,
	}
}

func (j *judge) program(code string, test data.Test) sandbox.Job {
	job := j.job(code, "")
	job.Input, job.Output = strings.NewReader(test.Input), outputLimit(test)
	return job
}

func outputLimit(test data.Test) int { return spareOutput + outputFactor*len(test.Output) }

// argumentList puts a functional test's lines into one JSON list.
func argumentList(test data.Test) string {
	lines := strings.FieldsFunc(trim(test.Input), func(r rune) bool { return r == '\n' || r == '\r' })
	return "[" + strings.Join(lines, ",") + "]"
}

// fault says why a program did not finish, or is "".
func fault(outcome sandbox.Outcome) string {
	if outcome.Failure == "" {
		return string(outcome.Exceeded)
	}
	detail := outcome.Failure
	if text := trim(outcome.Errors); text != "" && !strings.HasPrefix(detail, "signal") {
		detail = firstLine(text[strings.LastIndexByte(text, '\n')+1:])
	}
	if name, _, _ := strings.Cut(detail, ":"); strings.HasSuffix(name, "MemoryError") {
		return "memory limit"
	}
	return "runtime error: " + detail
}

// firstLine is short, and safe to show on a terminal.
func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return fmt.Sprintf("%.200s", strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return -1
		}
		return r
	}, line))
}

// onTest adds the test's number to a reason, as in "runtime error: test 2 of 40: KeyError: 3".
func onTest(reason string, index int, tests []data.Test) string {
	kind, detail, hasDetail := strings.Cut(reason, ":")
	reason = fmt.Sprintf("%s: test %d of %d", kind, index+1, len(tests))
	if hasDetail {
		reason += ":" + detail
	}
	return reason
}
