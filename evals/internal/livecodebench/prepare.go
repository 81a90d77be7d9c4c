package livecodebench

import (
	"context"
	"errors"
	"time"

	"github.com/moeval/moeval/evals/internal/task"
)

// Execution says how solutions are run.
type Execution struct {
	Python      string        // a path or a name; "" finds one
	Timeout     time.Duration // for each test; 0 is the official 6 s
	Unsandboxed bool
}

type judge struct{}

// Prepare must succeed before Grade is called.
func (s *Set) Prepare(context.Context, Execution) error { return errors.ErrUnsupported }

// Layers lists the sandbox's layers that are in force.
func (s *Set) Layers() []string { return nil }

// Grade runs the reply's program on the problem's tests.
func (s *Set) Grade(context.Context, int, task.Reply) (task.Verdict, error) {
	return task.Verdict{}, errors.ErrUnsupported
}
