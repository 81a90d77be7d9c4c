//go:build unix

package probe

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	guardVariable = "MOEVAL_INTERNAL_GUARD"
	// grace is how long a server's helpers may take to follow it.
	grace = 3 * time.Second
	// A process that a device driver holds may not die at once.
	killPatience = 30 * time.Second
	pollPause    = 5 * time.Millisecond
)

// beginning is the guard's first report. Its second is an Exit.
type beginning struct {
	Group int
	Error string
}

// The guard runs from init, so that every program that can call Launch can be one, tests included, and because
// init has the main thread, to whose life Linux ties the server's.
func init() {
	if os.Getenv(guardVariable) == "" || os.Args[0] != "moeval-guard" || len(os.Args) < 2 {
		return
	}
	_ = os.Unsetenv(guardVariable)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)
	reports := json.NewEncoder(os.Stdout) // a report fails only if moeval is gone, which its pipe then shows too
	if group, err := startServer(os.Args[1:]); err != nil {
		_ = reports.Encode(beginning{Error: err.Error()})
	} else {
		_ = reports.Encode(beginning{Group: group})
		_ = reports.Encode(guard(group, signals))
	}
	os.Exit(0)
}

func startServer(command []string) (group int, err error) {
	server := exec.Command(command[0], command[1:]...)
	server.Stdout, server.Stderr, server.SysProcAttr = os.Stderr, os.Stderr, adoptAndTie()
	if err := server.Start(); err != nil {
		return 0, err
	}
	return server.Process.Pid, nil
}

// family is a server and its descendants.
type family struct {
	group int
	exit  *Exit // of the server itself
	// groupGone is kept, since the number of a group that has ended may be given to another.
	groupGone bool
}

// gone reaps those that have ended, and reports whether that is all of them.
func (f *family) gone() bool {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		switch {
		case pid == f.group && status.Signaled():
			f.exit = &Exit{Signal: unix.SignalName(status.Signal())}
		case pid == f.group:
			f.exit = &Exit{Status: status.ExitStatus()}
		case pid <= 0:
			f.groupGone = f.groupGone || syscall.Kill(-f.group, 0) != nil
			return f.groupGone && errors.Is(err, syscall.ECHILD)
		}
	}
}

func (f *family) signal(number syscall.Signal) {
	if !f.groupGone {
		_ = syscall.Kill(-f.group, number)
	}
}

func guard(group int, signals <-chan os.Signal) Exit {
	f := &family{group: group}
	f.watch(signals)
	forced, leftovers := f.exit == nil, !f.gone()
	for start := time.Now(); !f.gone() && time.Since(start) < killPatience; time.Sleep(pollPause) {
		f.signal(syscall.SIGKILL)
		// Each one's own children then become the guard's.
		for _, child := range children() {
			_ = syscall.Kill(child, syscall.SIGKILL)
		}
	}
	if forced {
		return Exit{Forced: true}
	}
	f.exit.Leftovers = leftovers
	return *f.exit
}

// watch returns when all are gone, or what is left is to be killed.
func (f *family) watch(signals <-chan os.Signal) {
	orders, changes := make(chan struct{}), make(chan os.Signal, 1)
	signal.Notify(changes, syscall.SIGCHLD)
	go func() {
		defer close(orders)
		for one := make([]byte, 1); ; orders <- struct{}{} {
			if _, err := os.Stdin.Read(one); err != nil {
				return
			}
		}
	}()
	var ended time.Time
	asked := false
	for !f.gone() {
		var tick <-chan time.Time
		if f.exit != nil {
			// A script that does not pass the signal on dies of it, and its server is then asked in turn.
			script := asked && f.exit.Signal == terminated
			if ended.IsZero() {
				ended = time.Now()
				if script {
					f.signal(syscall.SIGTERM)
				}
			} else if !script && time.Since(ended) > grace {
				return
			}
			tick = time.After(10 * pollPause)
		}
		select {
		case _, open := <-orders:
			if !open {
				return
			}
			asked = true
			if f.exit == nil { // stopping its helpers is the server's own work
				_ = syscall.Kill(f.group, syscall.SIGTERM)
			}
		case <-signals:
			return
		case <-changes:
		case <-tick:
		}
	}
}
