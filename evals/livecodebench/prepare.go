package livecodebench

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	data "github.com/moeval/moeval/datasets/livecodebench"
	"github.com/moeval/moeval/evals/sandbox"
	"github.com/moeval/moeval/internal/caveat"
)

const (
	// DefaultTimeout is the benchmark's own.
	DefaultTimeout = 6 * time.Second
	// trialTimeout is for moeval's own programs, which must not fail by a short Execution.Timeout.
	trialTimeout = 20 * time.Second
)

// memoryLimit is a solution's address space, in bytes.
const memoryLimit uint64 = 4 << 30

var errNoSandbox = errors.New("cannot sandbox the models' programs")

// Execution says how solutions are run.
type Execution struct {
	Python      string        // a path or a name; "" looks for python3, then python
	Timeout     time.Duration // of CPU time, for each test; 0 is the official 6 s
	Unsandboxed bool
}

// Prepare finds Python, proves that the sandbox holds, and checks every test. Grade needs it.
func (s *Set) Prepare(ctx context.Context, execution Execution) error {
	s.judge = nil
	if execution.Timeout < 0 {
		return fmt.Errorf("the time limit is %s; give one above zero", execution.Timeout)
	}
	interpreter, err := findPython(ctx, execution.Python)
	if err != nil {
		return err
	}
	j := &judge{python: interpreter, timeout: trialTimeout, slots: int64(runtime.GOMAXPROCS(0))}
	j.free, j.slotBytes = semaphore.NewWeighted(j.slots), math.MaxInt64
	j.sandbox, err = sandbox.New(ctx, sandbox.Config{
		Program: interpreter.Executable, Environment: environment(),
		Readable: slices.Concat(interpreter.Files, interpreter.Packages),
		Memory:   memoryLimit, Unconfined: execution.Unsandboxed,
	})
	if err != nil {
		err = fmt.Errorf("%w: %w", errNoSandbox, err)
	} else {
		err = j.tryPython(ctx)
	}
	if err == nil && !execution.Unsandboxed {
		err = j.trySandbox(ctx, s.paths)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil && !execution.Unsandboxed:
		return fmt.Errorf("%w\nTo run the programs with all your own rights, "+
			"on a machine that you can afford to lose, add --no-sandbox", err)
	case err != nil:
		return err
	}
	if err := s.checkTests(ctx); err != nil {
		return err
	}
	if !interpreter.NumPy {
		s.warnf("%s has no NumPy, so grading will stop if a solution needs it"+caveat.Harmless, interpreter.Executable)
	}
	if slices.Compare(interpreter.Version, officialVersion) < 0 {
		s.warnf("solutions run on Python %s, and may need the official checker's 3.11", interpreter.version())
	}
	j.timeout = cmp.Or(execution.Timeout, DefaultTimeout)
	s.judge = j
	return nil
}

// ShareMemory follows Prepare and the opening of the models. It has so many problems graded at once as there is room
// for in limit bytes, and tells the budget if there is none for the largest.
func (s *Set) ShareMemory(limit int64) {
	largest, reserved := slices.Max(s.testsBytes), s.memory.Reserved()
	s.memory.Borrow(data.TestsUse, largest)
	// Half of what is spare is left to the responses.
	shared := largest + max(limit-reserved-largest, 0)/2
	s.judge.slotBytes = max(shared/s.judge.slots, 1)
}

// Layers lists the mechanisms that confine solutions, of "landlock", "seccomp", "rlimits" and "namespaces".
// It is nil before Prepare.
func (s *Set) Layers() []string {
	if s.judge == nil {
		return nil
	}
	return s.judge.sandbox.Layers()
}

// tryPython runs a right solution of each kind, so that a broken interpreter is not taken for a bad model.
func (j *judge) tryPython(ctx context.Context) error {
	for function, code := range map[string]string{
		"":       "import threading\nthreading.Thread(target=lambda: print(2 * int(input()))).start()",
		"double": "def double(number): return 2 * number",
	} {
		reason, err := j.run(ctx, code, &data.Problem{Function: function}, []data.Test{{Input: "21", Output: "42"}})
		if err != nil {
			return err
		}
		if reason != correct {
			return fmt.Errorf("%s fails a correct program (%s); name another with --python",
				j.python.Executable, reason)
		}
	}
	return nil
}

// trialScript prints what it could do that a solution must not. It touches only what was made for it.
const trialScript = `
import mmap, os, socket
trial = json.load(sys.stdin)
def attempt(what, action):
    try:
        action()
    except (OSError, MemoryError):
        return
    print(what)
attempt("write outside its folder", lambda: open(trial["outside"], "a"))
attempt("read outside its folder", lambda: open(trial["outside"]))
for path in trial["data"]:
    attempt("read the expected outputs in " + path, lambda: open(path))
for family, kind in [(socket.AF_INET, socket.SOCK_STREAM), (socket.AF_INET, socket.SOCK_DGRAM),
                     (socket.AF_UNIX, socket.SOCK_STREAM)]:
    attempt("open a socket", lambda: socket.socket(family, kind))
attempt("start a process", lambda: os.fork() or os._exit(0))
attempt("signal another process", lambda: os.kill(trial["parent"], 0))
attempt("pass the memory limit", lambda: mmap.mmap(-1, trial["memory"]))
print("nothing")
`

// trySandbox has a program attempt what the sandbox is there to stop.
func (j *judge) trySandbox(ctx context.Context, paths []string) error {
	outside, err := os.CreateTemp("", "moeval-trial-")
	if err != nil {
		return err
	}
	defer func() { _, _ = outside.Close(), os.Remove(outside.Name()) }()
	files := []string{}
	for _, path := range append([]string{outside.Name()}, paths...) {
		path, err = filepath.Abs(path)
		if err != nil {
			return err
		}
		if information, err := os.Stat(path); err == nil && information.Mode().IsRegular() {
			files = append(files, path)
		}
	}
	if len(files) == 0 {
		return fmt.Errorf("%s has vanished", outside.Name())
	}
	input, err := json.Marshal(map[string]any{
		"outside": files[0], "data": files[1:], "parent": os.Getpid(), "memory": memoryLimit,
	})
	if err != nil {
		return err
	}
	outcome, err := j.sandbox.Run(ctx, j.program(trialScript, data.Test{Input: string(input)}))
	switch {
	case err != nil:
		return err
	case fault(outcome) != "":
		return fmt.Errorf("%w: its self-test ended in %s", errNoSandbox, fault(outcome))
	case trim(outcome.Output) != "nothing":
		return fmt.Errorf("%w: in its self-test, a program could %s", errNoSandbox, firstLine(outcome.Output))
	}
	return nil
}

// checkTests decodes every test now, so that bad data does not end a run after hours of generation.
func (s *Set) checkTests(ctx context.Context) error {
	withoutHidden := 0
	s.testsBytes = make([]int64, len(s.problems))
	for index, problem := range s.problems {
		s.testsBytes[index] = problem.TestsBytes()
		if !s.memory.Borrow(data.TestsUse, s.testsBytes[index]) {
			continue
		}
		public, hidden, err := problem.Tests()
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if len(hidden) == 0 {
			withoutHidden++
		}
		for i, test := range append(public, hidden...) {
			if problem.Function != "" && (!json.Valid([]byte(argumentList(test))) || !json.Valid([]byte(test.Output))) {
				return fmt.Errorf("%s: test %d is for the function %s, but is not JSON; mend it",
					problem.Place, i+1, problem.Function)
			}
		}
	}
	if withoutHidden > 0 {
		s.warnf("%d of the %d problems have no hidden tests, so some wrong programs will pass",
			withoutHidden, len(s.problems))
	}
	return nil
}
