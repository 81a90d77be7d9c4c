//go:build !linux

package sandbox

import (
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"time"
)

const watchesCPU = false

func (s *Sandbox) chooseLayers(context.Context) error {
	if !s.config.Unconfined {
		return fmt.Errorf("it needs Linux, and this is %s", runtime.GOOS)
	}
	s.layers = []string{}
	return nil
}

func (s *Sandbox) start(command *exec.Cmd, job Job) error {
	command.Path, command.Args = s.config.Program, append([]string{s.config.Program}, job.Arguments...)
	command.SysProcAttr = ownGroup()
	return command.Start()
}

func cpuTime(int) time.Duration { return 0 }

func threadStates(int) (threads int, asleep bool) { return 0, false }
