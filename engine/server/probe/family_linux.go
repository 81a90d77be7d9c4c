package probe

import (
	"bytes"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// ownProgram still names moeval after its file has been replaced by a newer one.
func ownProgram() (string, error) { return "/proc/self/exe", nil }

// adoptAndTie makes orphaned descendants the guard's children, and returns the attributes of a server that dies
// with the guard.
func adoptAndTie() *syscall.SysProcAttr {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // without it the group is still killed
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

func children() (found []int) {
	entries, _ := os.ReadDir("/proc")
	self := strconv.Itoa(os.Getpid())
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The line is: pid (name, which may hold anything) state parent ...
		line, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		fields := bytes.Fields(line[bytes.LastIndexByte(line, ')')+1:])
		if len(fields) > 1 && string(fields[1]) == self {
			found = append(found, pid)
		}
	}
	return found
}
