package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"syscall"
	"unsafe"

	"github.com/landlock-lsm/go-landlock/landlock"
	access "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

const (
	// confinerName, as the name of the program, makes this binary the confiner.
	confinerName = "moeval-confiner"
	// The confiner writes confined to this file when all is in place, and any error.
	complaintsFile = 3
	confined       = "+"
)

// order is what the confiner is told.
type order struct {
	Config
	Arguments []string
	Trial     bool // confine, then exit
}

func init() {
	if len(os.Args) != 2 || os.Args[0] != confinerName {
		return
	}
	runtime.LockOSThread() // the restrictions are this thread's, and exec ends the others
	debug.SetGCPercent(-1)
	_, _ = unix.Write(complaintsFile, []byte(become(os.Args[1]).Error()))
	os.Exit(1)
}

// become confines this process and turns it into the program. It returns only if that fails.
func become(encoded string) error {
	var o order
	if err := json.Unmarshal([]byte(encoded), &o); err != nil {
		return err
	}
	path, pathErr := syscall.BytePtrFromString(o.Program)
	arguments, argumentsErr := syscall.SlicePtrFromStrings(append([]string{o.Program}, o.Arguments...))
	environment, environmentErr := syscall.SlicePtrFromStrings(o.Environment)
	if err := errors.Join(pathErr, argumentsErr, environmentErr); err != nil {
		return err
	}
	// Files that moeval itself inherited would be open to the program, whatever Landlock says.
	if err := closeOnExec(); err != nil {
		return fmt.Errorf("listing open files: %w", err)
	}
	// If memory runs out, the program is to be killed before the models' process is.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	if !o.Unconfined {
		if err := dropPrivileges(); err != nil {
			return fmt.Errorf("dropping privileges: %w", err)
		}
		if err := restrictFiles(o); err != nil {
			return fmt.Errorf("the kernel gives no Landlock, which needs Linux 5.13 or later with it enabled (%w)", err)
		}
		if err := restrictCalls(); err != nil {
			return fmt.Errorf("the kernel gives no seccomp filter (%w)", err)
		}
	}
	// From here on nothing may be allocated: Go's own address space can be over the limit.
	report := []byte(confined)
	if err := setLimits(o.Memory); err != nil {
		return fmt.Errorf("setting limits: %w", err)
	}
	_, _, _ = unix.RawSyscall(unix.SYS_WRITE, complaintsFile, uintptr(unsafe.Pointer(&report[0])), uintptr(len(report)))
	if o.Trial {
		_, _, _ = unix.RawSyscall(unix.SYS_EXIT_GROUP, 0, 0, 0)
	}
	_, _, errno := unix.RawSyscall(unix.SYS_EXECVE,
		uintptr(unsafe.Pointer(path)), uintptr(unsafe.Pointer(&arguments[0])), uintptr(unsafe.Pointer(&environment[0])))
	return errno
}

func closeOnExec() error {
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		var descriptor int
		if _, err := fmt.Sscan(entry.Name(), &descriptor); err == nil && descriptor > 2 {
			unix.CloseOnExec(descriptor)
		}
	}
	return err
}

// dropPrivileges leaves root with no capability, such as that of raising a limit, and no way to regain one.
func dropPrivileges() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	var none [2]unix.CapUserData
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
}

// libraries are where a dynamically linked program finds its loader and the system's libraries.
var libraries = []string{
	"/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache", "/dev/urandom",
}

func restrictFiles(o order) error {
	const (
		read  = access.AccessFSReadFile | access.AccessFSExecute
		write = access.AccessFSReadFile | access.AccessFSWriteFile | access.AccessFSTruncate
		own   = write | access.AccessFSReadDir | access.AccessFSMakeReg | access.AccessFSRemoveFile
	)
	rules := []landlock.Rule{landlock.PathAccess(own, "."), landlock.PathAccess(write, os.DevNull)}
	for _, path := range append(append([]string{o.Program}, libraries...), o.Readable...) {
		if information, err := os.Stat(path); err == nil && information.IsDir() {
			rules = append(rules, landlock.PathAccess(read|access.AccessFSReadDir, path))
		} else if err == nil {
			rules = append(rules, landlock.PathAccess(read, path))
		}
	}
	// What later versions of Landlock add, the seccomp filter covers too. So any version will do, but the
	// "best effort" of none at all will not.
	ruleset, flags, err := landlock.V6.BestEffort().NewRulesetFD(rules...)
	if err != nil {
		return err
	}
	if ruleset < 0 {
		return errors.ErrUnsupported
	}
	defer func() { _ = unix.Close(ruleset) }()
	return access.LandlockRestrictSelf(ruleset, flags)
}

// setLimits never raises a hard limit. The stack's stays, since solutions often raise the soft one to it.
func setLimits(memory uint64) error {
	for _, limit := range [...]struct {
		resource int
		value    uint64
	}{
		{unix.RLIMIT_CORE, 0}, {unix.RLIMIT_NOFILE, maxOpenFiles}, {unix.RLIMIT_FSIZE, maxFileBytes},
		{unix.RLIMIT_STACK, stackBytes}, {unix.RLIMIT_AS, memory},
	} {
		var now unix.Rlimit
		if err := unix.Getrlimit(limit.resource, &now); err != nil {
			return err
		}
		now.Cur = min(limit.value, now.Max)
		if limit.resource != unix.RLIMIT_STACK {
			now.Max = now.Cur
		}
		if err := unix.Setrlimit(limit.resource, &now); err != nil {
			return err
		}
	}
	return nil
}
