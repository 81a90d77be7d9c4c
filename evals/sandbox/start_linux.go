package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const watchesCPU = true

// chooseLayers tries the confinement, with namespaces if they are allowed: many containers forbid them.
func (s *Sandbox) chooseLayers(ctx context.Context) (err error) {
	s.layers = []string{"rlimits"}
	if s.config.Unconfined {
		return nil
	}
	for _, s.namespaces = range []bool{true, false} {
		command := &exec.Cmd{Dir: "/", Env: []string{}}
		err = s.launch(command, order{Config: s.config, Trial: true})
		if err == nil {
			err = command.Wait()
		}
		if err == nil {
			break
		}
	}
	s.layers = []string{"landlock", "seccomp", "rlimits"}
	if s.namespaces {
		s.layers = append(s.layers, "namespaces")
	}
	return errors.Join(err, ctx.Err())
}

func (s *Sandbox) start(command *exec.Cmd, job Job) error {
	return s.launch(command, order{Config: s.config, Arguments: job.Arguments})
}

// launch returns once the program has replaced the confiner, which closes the pipe for its complaints.
func (s *Sandbox) launch(command *exec.Cmd, order order) error {
	encoded, err := json.Marshal(order)
	if err != nil {
		return err
	}
	complaints, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = complaints.Close() }()
	command.Path, command.Args = "/proc/self/exe", []string{confinerName, string(encoded)}
	command.ExtraFiles = []*os.File{writer}
	command.SysProcAttr = ownGroup()
	command.SysProcAttr.Pdeathsig = syscall.SIGKILL
	if s.namespaces {
		command.SysProcAttr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC
		user, group := os.Geteuid(), os.Getegid()
		command.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: user, HostID: user, Size: 1}}
		command.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: group, HostID: group, Size: 1}}
	}
	err = command.Start()
	_ = writer.Close()
	if err != nil {
		return err
	}
	report, _ := io.ReadAll(complaints)
	if string(report) == confined {
		return nil
	}
	kill(command.Process)
	ending := command.Wait()
	report = bytes.TrimPrefix(report, []byte(confined))
	if len(report) == 0 {
		return fmt.Errorf("the sandbox ended while it was being set up (%w)", ending)
	}
	return errors.New(string(report))
}

// cpuTime is that of all a process's threads, or 0 once it is gone.
func cpuTime(pid int) time.Duration {
	const scheduledTime = 2 // with the process id, the clock of clock_getcpuclockid(3)
	var now unix.Timespec
	_ = unix.ClockGettime(int32(^pid<<3|scheduledTime), &now)
	return time.Duration(now.Nano())
}

// threadStates counts a process's threads, and says whether none runs or waits for a CPU or a disk.
func threadStates(pid int) (threads int, asleep bool) {
	folder := fmt.Sprintf("/proc/%d/task/", pid)
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries[:min(len(entries), maxThreads)] {
		// The state follows the name, which is in brackets.
		status, _ := os.ReadFile(folder + entry.Name() + "/stat")
		state := bytes.TrimSpace(status[bytes.LastIndexByte(status, ')')+1:])
		if len(state) == 0 || state[0] == 'R' || state[0] == 'D' {
			return len(entries), false
		}
	}
	return len(entries), len(entries) > 0
}
