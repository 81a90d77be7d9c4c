//go:build !linux

package servertest

import "os/exec"

// dieWithParent has no counterpart here: only the test's clean-up stops the server.
func dieWithParent(*exec.Cmd) {}
