//go:build unix

package sandbox

import (
	"os"
	"syscall"
)

// ownGroup keeps the terminal's signals from the program: dying of Ctrl-C is not its fault.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// kill ends a process and its group.
func kill(process *os.Process) { _ = syscall.Kill(-process.Pid, syscall.SIGKILL) }
