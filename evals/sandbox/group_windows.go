package sandbox

import (
	"os"
	"syscall"
)

// ownGroup keeps the console's signals from the program: dying of Ctrl-C is not its fault.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func kill(process *os.Process) { _ = process.Kill() }
