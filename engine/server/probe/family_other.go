//go:build unix && !linux

package probe

import (
	"os"
	"syscall"
)

func ownProgram() (string, error) { return os.Executable() }

// Here orphans cannot be adopted, so only the server's group is watched.

func adoptAndTie() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func children() []int { return nil }
