//go:build unix

package probe

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// Launch runs a command, without a shell, with its output in a log. The log is closed before the process counts as
// ended, or at once if it cannot be started.
func Launch(command []string, log io.WriteCloser) (*Process, error) {
	p, err := start(command, log)
	if err != nil {
		_ = log.Close() // the error says more
	}
	return p, err
}

func start(command []string, log io.WriteCloser) (*Process, error) {
	self, err := ownProgram()
	if err != nil {
		return nil, err
	}
	guard := exec.Command(self, command...)
	guard.Args[0] = "moeval-guard"
	guard.Env = append(os.Environ(), guardVariable+"=1")
	guard.Stderr = log
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // so that it outlives a signal to moeval's group
	guard.WaitDelay = grace                                 // for the output of a descendant that could not be found
	orders, err := guard.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := guard.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := guard.Start(); err != nil {
		return nil, err
	}
	var began beginning
	reports := json.NewDecoder(output)
	if err := reports.Decode(&began); err != nil || began.Error != "" {
		_, _ = orders.Close(), guard.Wait() // the report says more
		if err == nil {
			err = errors.New(began.Error)
		}
		return nil, fmt.Errorf("cannot start %s: %w", command[0], err)
	}
	p := &Process{Ended: make(chan struct{}), orders: orders}
	go func() {
		defer close(p.Ended)
		if reports.Decode(&p.Exit) != nil { // the guard itself was killed
			_ = syscall.Kill(-began.Group, syscall.SIGKILL)
			p.Exit = Exit{Signal: "SIGKILL"}
		}
		_, _ = guard.Wait(), log.Close() // the log's owner asks it for its error
	}()
	return p, nil
}
