// Package sandbox runs an untrusted program as one process, within limits, and leaves nothing behind.
//
// On Linux the present binary is started again, confines itself and becomes the program. An init function
// does that, so importing the package is all that a command or a test needs. Elsewhere programs can only
// run unconfined.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"
)

// Config describes a program and what it may use.
type Config struct {
	Program     string   // an absolute path
	Environment []string // all of it: nothing is inherited
	Readable    []string // files and folders besides its own; missing ones are passed over
	Memory      uint64   // bytes of address space
	// Unconfined leaves out Landlock, seccomp and namespaces. The limits that the system offers remain.
	Unconfined bool
}

// The limits of every job.
const (
	maxThreads     = 64
	maxOpenFiles   = 64
	maxFiles       = 256
	maxFileBytes   = 16 << 20
	maxFolderBytes = 64 << 20
	stackBytes     = 64 << 20
)

// Sandbox runs jobs. It is safe for concurrent use.
type Sandbox struct {
	config     Config
	namespaces bool
	layers     []string
}

// New returns a sandbox, or an error if this system cannot confine a program by Landlock and seccomp.
func New(ctx context.Context, config Config) (*Sandbox, error) {
	s := &Sandbox{config: config}
	if err := s.chooseLayers(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

// Layers names the mechanisms in force.
func (s *Sandbox) Layers() []string { return s.layers }

// Job is one run of the program, in a new folder of its own.
type Job struct {
	Arguments []string
	Files     map[string]string // put in the folder, by name
	Input     io.Reader         // becomes standard input, which is a regular file; may be nil
	// Time is CPU time. The program may spend as long again, and a second, asleep. Where CPU time cannot be
	// watched it is wall time.
	Time   time.Duration
	Output int // bytes of standard output
	// Step, if set, is given each line of output as it comes, and Time and Output then hold for each line.
	// It returns false to end the job.
	Step func(line string) bool
}

// Limit is what a program used too much of.
type Limit string

// The limits that end a job. Memory is not among them: an allocation fails, and the program deals with that.
const (
	TimeLimit   Limit = "time limit"
	OutputLimit Limit = "output limit"
	ThreadLimit Limit = "thread limit"
	FileLimit   Limit = "file limit"
)

// Outcome is how a job ended.
type Outcome struct {
	Exceeded Limit  // "" if none was
	Failure  string // such as "exit status 1"; "" after status 0, or if the sandbox or Step ended the job
	Output   string // less the lines given to Step
	Errors   string // the end of standard error
}

// Run runs a job. An error is the sandbox's or the context's, never the program's.
func (s *Sandbox) Run(ctx context.Context, job Job) (outcome Outcome, err error) {
	if err := ctx.Err(); err != nil {
		return Outcome{}, err
	}
	root, err := os.MkdirTemp("", "moeval-job-")
	if err != nil {
		return Outcome{}, fmt.Errorf("cannot make a folder for the program: %w; set TMPDIR", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(root)) }()
	folder := filepath.Join(root, "work")
	input, err := furnish(root, folder, job)
	if err != nil {
		return Outcome{}, fmt.Errorf("cannot write the program's files: %w", err)
	}
	defer func() { _ = input.Close() }()

	// The kernel kills the program when the thread that started it ends, so that thread must outlive it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	command := &exec.Cmd{
		Dir: folder, Env: append([]string{}, s.config.Environment...), Stdin: input, WaitDelay: s.waitDelay(),
	}
	watcher := watch(command, job)
	if err := s.start(command, job); err != nil {
		return Outcome{}, fmt.Errorf("cannot start %s: %w", s.config.Program, err)
	}
	return watcher.wait(ctx)
}

// waitDelay bounds the wait for the end of the output, which only an unconfined program's child can hold open.
func (s *Sandbox) waitDelay() time.Duration {
	if s.config.Unconfined {
		return 2 * time.Second
	}
	return 0
}

// furnish fills the job's folder, and opens its input, which lies beside that.
func furnish(root, folder string, job Job) (*os.File, error) {
	if err := os.Mkdir(folder, 0o700); err != nil {
		return nil, err
	}
	for name, content := range job.Files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600); err != nil {
			return nil, err
		}
	}
	input, err := os.Create(filepath.Join(root, "input"))
	if err != nil {
		return nil, err
	}
	if job.Input != nil {
		_, err = io.Copy(input, job.Input)
	}
	if err := errors.Join(err, input.Close()); err != nil {
		return nil, err
	}
	return os.Open(input.Name())
}
