package sandbox

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"sync"
	"time"
)

const (
	pollInterval = 20 * time.Millisecond
	// wallFactor times the limit, and wallMargin, end a program that neither gets the CPU nor sleeps.
	wallFactor = 20
	wallMargin = 30 * time.Second
	tailBytes  = 2048
)

// watcher receives a program's output, and ends the program when it passes a limit.
type watcher struct {
	job     Job
	errors  tail
	command *exec.Cmd

	mutex    sync.Mutex
	output   []byte
	ended    bool // by the watcher
	exceeded Limit
	// Since the start, or the last step:
	wallStart time.Time
	cpuStart  time.Duration
	asleep    time.Duration
}

// watch takes over the output of a command that is about to start.
func watch(command *exec.Cmd, job Job) *watcher {
	w := &watcher{job: job, command: command, wallStart: time.Now()}
	command.Stdout, command.Stderr = w, &w.errors
	return w
}

func (w *watcher) wait(ctx context.Context) (Outcome, error) {
	command := w.command
	done := make(chan error, 1)
	go func() { done <- command.Wait() }()
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for cancelled := ctx.Done(); ; {
		select {
		case <-cancelled:
			kill(command.Process)
			cancelled = nil
		case <-ticker.C:
			w.poll()
		case err := <-done:
			if command.WaitDelay > 0 { // it could have started others
				kill(command.Process)
			}
			if errors.As(err, new(*exec.ExitError)) || errors.Is(err, exec.ErrWaitDelay) {
				err = nil
			}
			if err := errors.Join(err, ctx.Err()); err != nil {
				return Outcome{}, err
			}
			return w.outcome(command.ProcessState), nil
		}
	}
}

func (w *watcher) outcome(state *os.ProcessState) Outcome {
	outcome := Outcome{Exceeded: w.exceeded, Output: string(w.output), Errors: string(w.errors)}
	switch {
	case w.ended:
	case w.job.Step == nil && state.UserTime()+state.SystemTime() > w.job.Time:
		outcome.Exceeded = TimeLimit
	case overfull(w.command.Dir):
		outcome.Exceeded = FileLimit
	case !state.Success():
		outcome.Failure = state.String()
	}
	return outcome
}

func (w *watcher) end(exceeded Limit) {
	w.ended, w.exceeded = true, exceeded
	kill(w.command.Process)
}

func (w *watcher) poll() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.ended {
		return
	}
	threads, asleep := threadStates(w.command.Process.Pid)
	if asleep {
		w.asleep += pollInterval
	}
	switch {
	case threads > maxThreads:
		w.end(ThreadLimit)
	case overfull(w.command.Dir):
		w.end(FileLimit)
	case w.late():
		w.end(TimeLimit)
	}
}

// late leaves out the time spent waiting for a CPU, so that other work on the machine changes no verdict.
func (w *watcher) late() bool {
	wall := time.Since(w.wallStart)
	if !watchesCPU {
		return wall > w.job.Time
	}
	return cpuTime(w.command.Process.Pid)-w.cpuStart > w.job.Time || w.asleep > w.job.Time+time.Second ||
		wall > wallFactor*w.job.Time+wallMargin
}

// Write takes standard output.
func (w *watcher) Write(data []byte) (int, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for piece := range bytes.Lines(data) {
		if w.ended {
			break
		}
		w.output = append(w.output, piece...)
		switch {
		case len(w.output) > w.job.Output:
			w.end(OutputLimit)
		case w.job.Step == nil || piece[len(piece)-1] != '\n':
		case w.late():
			w.end(TimeLimit)
		default:
			line := string(bytes.TrimRight(w.output, "\r\n"))
			w.output, w.cpuStart, w.asleep = w.output[:0], cpuTime(w.command.Process.Pid), 0
			if !w.job.Step(line) {
				w.end("")
			}
			w.wallStart = time.Now()
		}
	}
	return len(data), nil
}

// overfull looks at a folder's own files. A confined program can make nothing else.
func overfull(folder string) bool {
	entries, _ := os.ReadDir(folder)
	if len(entries) > maxFiles {
		return true
	}
	var size int64
	for _, entry := range entries {
		if information, err := entry.Info(); err == nil {
			size += information.Size()
		}
	}
	return size > maxFolderBytes
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	*t = append(*t, data...)
	*t = (*t)[:copy(*t, (*t)[max(len(*t)-tailBytes, 0):])]
	return len(data), nil
}
