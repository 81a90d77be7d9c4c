package sandbox

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/sys/unix"
)

// allowedCalls are the system calls of an interpreter that computes and uses files. All others fail: sockets,
// io_uring, ptrace, shared memory, and the changes to a file's mode, owner and times that Landlock does not see.
const allowedCalls = `
	read write readv writev pread64 pwrite64 lseek close dup dup2 dup3 pipe pipe2 fcntl ioctl
	open openat access faccessat faccessat2 stat lstat fstat newfstatat statx readlink readlinkat getdents64 getcwd
	ftruncate fsync fdatasync unlink unlinkat rename renameat renameat2
	brk mmap munmap mremap mprotect madvise msync
	clone futex set_tid_address set_robust_list rseq arch_prctl membarrier sched_yield sched_getaffinity getcpu
	rt_sigaction rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigtimedwait sigaltstack restart_syscall kill tgkill
	clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday time times alarm pause getitimer setitimer
	poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait
	getpid gettid getppid getuid geteuid getgid getegid uname sysinfo getrandom getrusage getrlimit setrlimit prlimit64
	execve exit exit_group`

// refusals gives, for some of the allowed calls, the arguments with which they fail all the same.
func refusals() map[string]seccomp.ArgumentConditions {
	unless := func(argument uint32, values ...uint64) (conditions seccomp.ArgumentConditions) {
		for _, value := range values {
			conditions = append(conditions, seccomp.Condition{
				Argument: argument, Operation: seccomp.NotEqual, Value: value,
			})
		}
		return conditions
	}
	// Before its third version, Landlock lets a file that is opened for reading be emptied.
	emptying := func(flags uint32) seccomp.ArgumentConditions {
		return seccomp.ArgumentConditions{
			{Argument: flags, Operation: seccomp.BitsSet, Value: unix.O_TRUNC},
			{Argument: flags, Operation: seccomp.BitsNotSet, Value: unix.O_WRONLY | unix.O_RDWR},
		}
	}
	self := uint64(os.Getpid())
	return map[string]seccomp.ArgumentConditions{
		// Threads but no processes. Unlike RLIMIT_NPROC, this holds for root.
		"clone":     {{Argument: 0, Operation: seccomp.BitsNotSet, Value: unix.CLONE_THREAD}},
		"kill":      unless(0, self),
		"tgkill":    unless(0, self),
		"prlimit64": unless(0, 0),
		// Other commands can have signals sent to any process, or change a file's attributes.
		"fcntl":  unless(1, unix.F_DUPFD, unix.F_DUPFD_CLOEXEC, unix.F_GETFD, unix.F_SETFD, unix.F_GETFL, unix.F_SETFL),
		"ioctl":  unless(1, unix.TCGETS, setCloseOnExec, clearCloseOnExec, setNonBlocking),
		"open":   emptying(1),
		"openat": emptying(2),
	}
}

// FIONBIO, FIONCLEX and FIOCLEX on amd64 and arm64.
const setNonBlocking, clearCloseOnExec, setCloseOnExec = 0x5421, 0x5450, 0x5451

func restrictCalls() error {
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		return fmt.Errorf("none is written for %s", runtime.GOARCH)
	}
	table, err := arch.GetInfo("")
	if err != nil {
		return err
	}
	absent := func(name string) bool { _, exists := table.SyscallNames[name]; return !exists }
	// Each refusal is a filter of its own: having tested an argument, the library's code does not load the
	// call's number again.
	var policies []seccomp.Policy
	for name, conditions := range refusals() {
		if !absent(name) {
			calls := []seccomp.NameWithConditions{{Name: name, Conditions: conditions}}
			refused := []seccomp.SyscallGroup{{Action: seccomp.ActionErrno, NamesWithCondtions: calls}}
			policies = append(policies, seccomp.Policy{DefaultAction: seccomp.ActionAllow, Syscalls: refused})
		}
	}
	// The list comes last, as it forbids further filters. It also refuses the calls of any other architecture.
	policies = append(policies, seccomp.Policy{DefaultAction: seccomp.ActionErrno, Syscalls: []seccomp.SyscallGroup{
		{Action: seccomp.ActionAllow, Names: slices.DeleteFunc(strings.Fields(allowedCalls), absent)},
		// A filter cannot read clone3's flags. Told that there is no such call, the C library uses clone.
		{Action: seccomp.ActionErrno | seccomp.Action(unix.ENOSYS), Names: []string{"clone3"}},
	}})
	for _, policy := range policies {
		if err := seccomp.LoadFilter(seccomp.Filter{Policy: policy}); err != nil {
			return err
		}
	}
	return nil
}
