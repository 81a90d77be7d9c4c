package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"golang.org/x/sys/unix"

	"github.com/moeval/moeval/internal/testenv"
)

func pythonConfig(t *testing.T) Config {
	t.Helper()
	const where = "import sys; print(sys.executable, sys.prefix, sys.base_prefix, sep='\\n')"
	output, err := exec.Command(testenv.Python(t), "-c", where).Output()
	if err != nil {
		t.Fatal(err)
	}
	paths := strings.Split(strings.TrimSpace(string(output)), "\n")
	return Config{Program: paths[0], Readable: paths[1:], Memory: 4 << 30}
}

func open(t *testing.T, config Config) *Sandbox {
	t.Helper()
	if !config.Unconfined {
		testenv.Landlock(t)
	}
	s, err := New(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func script(code string) Job {
	return Job{
		Arguments: []string{"-S", "-c", "import os, sys, time\n" + code}, Time: 20 * time.Second, Output: 1 << 20,
	}
}

// scratch makes the test's jobs use a folder of its own, and checks that they leave no file or process there.
func scratch(t *testing.T) string {
	t.Helper()
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	t.Cleanup(func() {
		if entries, _ := os.ReadDir(folder); len(entries) > 0 {
			t.Errorf("left behind: %v", entries)
		}
		awaitProcesses(t, folder, 0)
	})
	return folder
}

// awaitProcesses waits until so many processes work under a folder.
func awaitProcesses(t *testing.T, folder string, want int) {
	t.Helper()
	count := 0
	for range 2000 {
		links, _ := filepath.Glob("/proc/[0-9]*/cwd")
		count = 0
		for _, link := range links {
			if target, _ := os.Readlink(link); strings.HasPrefix(target, folder) {
				count++
			}
		}
		if count == want {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Errorf("%d processes, want %d", count, want)
}

func run(t *testing.T, s *Sandbox, job Job) Outcome {
	t.Helper()
	outcome, err := s.Run(t.Context(), job)
	if err != nil {
		t.Fatal(err)
	}
	return outcome
}

// Each action is also run unconfined, where it must succeed: a refusal then is the sandbox's doing.
func TestForbiddenActions(t *testing.T) {
	config := pythonConfig(t)
	confined := open(t, config)
	floor := *confined
	floor.namespaces = false
	config.Unconfined = true
	unconfined := open(t, config)

	outside := t.TempDir()
	scratch(t)
	secret, library := filepath.Join(outside, "secret"), filepath.Join(outside, "library")
	confined.config.Readable = append(confined.config.Readable, library)
	floor.config = confined.config
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	packets, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = packets.Close() }()
	names := fmt.Sprintf("outside, secret, library, parent, tcp, udp = %q, %q, %q, %d, %d, %d\n", outside, secret,
		library, os.Getpid(), listener.Addr().(*net.TCPAddr).Port, packets.LocalAddr().(*net.UDPAddr).Port)

	for name, action := range map[string]string{
		"read":           "open(secret).read()",
		"list":           "os.listdir(outside)",
		"create":         "open(outside + '/new', 'w')",
		"create beside":  "open('../new', 'w')",
		"append":         "open(library, 'a')",
		"empty":          "os.open(library, os.O_RDONLY | os.O_TRUNC)",
		"truncate":       "os.truncate(library, 0)",
		"remove":         "os.remove(secret)",
		"change mode":    "os.chmod(secret, 0o644)",
		"change times":   "os.utime(secret)",
		"link":           "os.symlink(secret, 'link')",
		"TCP":            "import socket; socket.socket().connect(('127.0.0.1', tcp))",
		"UDP":            "import socket; socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', udp))",
		"fork":           "os.fork() or os._exit(0)",
		"spawn":          "import subprocess; subprocess.run([sys.executable, '-V'], stdout=subprocess.DEVNULL)",
		"signal":         "os.kill(parent, 0)",
		"signal by file": "import fcntl; fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())",
		"parent's state": "open(f'/proc/{parent}/status')",
	} {
		t.Run(name, func(t *testing.T) {
			err := errors.Join(os.WriteFile(secret, []byte("42"), 0o600), os.WriteFile(library, []byte("42"), 0o600))
			if err != nil {
				t.Fatal(err)
			}
			for _, s := range []*Sandbox{confined, &floor} {
				if outcome := run(t, s, script(names+action)); !strings.Contains(outcome.Errors, "PermissionError") {
					t.Errorf("namespaces %v: %+v", s.namespaces, outcome)
				}
			}
			if outcome := run(t, unconfined, script(names+action)); outcome != (Outcome{}) {
				t.Errorf("unconfined: %+v", outcome)
			}
		})
	}
}

func TestAllowedActions(t *testing.T) {
	config := pythonConfig(t)
	config.Environment = []string{"GIVEN=1"}
	s := open(t, config)
	scratch(t)
	t.Setenv("HF_TOKEN", "secret")
	inherited, err := unix.Dup(0) // open across exec, as a file from the shell would be
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Close(inherited) }()
	job := script(`
import resource, tempfile, threading
assert set(os.environ) <= {"GIVEN", "LC_CTYPE"} and os.environ["GIVEN"] == "1", os.environ
assert not [descriptor for descriptor in range(3, 64) if os.path.exists(descriptor)]
hard = resource.getrlimit(resource.RLIMIT_STACK)[1]
resource.setrlimit(resource.RLIMIT_STACK, (hard, hard))
open("a", "w").write(open("given").read())
os.rename("a", "b")
threading.stack_size(1 << 29)
threading.Thread(target=lambda: print(open("b").read(), os.read(0, os.fstat(0).st_size))).start()`)
	job.Files, job.Input = map[string]string{"given": "file"}, strings.NewReader("input")
	if outcome := run(t, s, job); outcome != (Outcome{Output: "file b'input'\n"}) {
		t.Errorf("%+v", outcome)
	}
}

func TestLimits(t *testing.T) {
	s := open(t, pythonConfig(t))
	s.namespaces = false // where root is really root
	scratch(t)
	for name, c := range map[string]struct {
		code   string
		limit  Limit
		errors string
	}{
		"loop":       {"while True: pass", TimeLimit, ""},
		"sleep":      {"os.close(1); os.close(2); time.sleep(1e6)", TimeLimit, ""},
		"flood":      {"while True: print('x' * 1000)", OutputLimit, ""},
		"log":        {"while True: print('x' * 1000, file=sys.stderr)", TimeLimit, "xxx"},
		"allocate":   {"kept = []\nwhile True: kept.append(bytes(1 << 28))", "", "MemoryError"},
		"raise":      {"import resource; resource.setrlimit(resource.RLIMIT_AS, (-1, -1))", "", "not allowed to raise"},
		"large file": {"open('a', 'wb').write(bytes(17 << 20))", "", "File too large"},
		"many files": {"for i in range(300): open(str(i), 'w')", FileLimit, ""},
		"full":       {"for i in range(5): open(str(i), 'w').truncate(15 << 20)\ntime.sleep(1e6)", FileLimit, ""},
		"threads": {"import threading; threading.stack_size(1 << 16)\n" +
			"for i in range(70): threading.Thread(target=time.sleep, args=[1e6]).start()", ThreadLimit, ""},
	} {
		t.Run(name, func(t *testing.T) {
			job := script(c.code)
			if c.limit == TimeLimit {
				job.Time = 400 * time.Millisecond
			}
			outcome := run(t, s, job)
			if outcome.Exceeded != c.limit || !strings.Contains(outcome.Errors, c.errors) ||
				len(outcome.Errors) > tailBytes {
				t.Errorf("%q, %q, %q", outcome.Exceeded, outcome.Failure, outcome.Errors)
			}
		})
	}
}

func TestEachStepHasItsOwnCPUTime(t *testing.T) {
	s := open(t, pythonConfig(t))
	scratch(t)
	job := script(`
time.sleep(0.6)
for step in range(4):
    start = time.process_time()
    while step == 3 or time.process_time() < start + 0.2: pass
    print(step, flush=True)`)
	var lines string
	job.Time, job.Step = 500*time.Millisecond, func(line string) bool { lines += line; return true }
	if outcome := run(t, s, job); outcome.Exceeded != TimeLimit || lines != "012" {
		t.Errorf("%q, %+v", lines, outcome)
	}
}

func TestCancellingEndsEveryProcess(t *testing.T) {
	for processes, code := range map[int]string{1: "time.sleep(1e6)", 4: "os.fork(); os.fork(); time.sleep(1e6)"} {
		t.Run(strconv.Itoa(processes), func(t *testing.T) {
			config := pythonConfig(t)
			config.Unconfined = processes > 1
			s, folder := open(t, config), scratch(t)
			ctx, cancel := context.WithCancel(t.Context())
			go func() { awaitProcesses(t, folder, processes); cancel() }()
			if _, err := s.Run(ctx, script(code)); !errors.Is(err, context.Canceled) {
				t.Error(err)
			}
		})
	}
}

func TestProgramDiesWithItsParent(t *testing.T) {
	s := open(t, pythonConfig(t))
	if os.Getenv("MOEVAL_TEST_PARENT") != "" {
		job := script("print(flush=True); time.sleep(60)")
		job.Step = func(string) bool { return unix.Kill(os.Getpid(), unix.SIGKILL) == nil }
		run(t, s, job)
	}
	folder := t.TempDir()
	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), "MOEVAL_TEST_PARENT=1", "TMPDIR="+folder)
	if err := parent.Run(); err == nil || !strings.Contains(err.Error(), "killed") {
		t.Fatal(err)
	}
	awaitProcesses(t, folder, 0)
}

// newWithout calls New on a thread for which a system call fails, as it does on an older kernel or in a container.
func newWithout(t *testing.T, group seccomp.SyscallGroup) (s *Sandbox, err error) {
	testenv.Landlock(t)
	group.Action = seccomp.ActionErrno
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread ends here
		loading := seccomp.LoadFilter(seccomp.Filter{NoNewPrivs: true, Policy: seccomp.Policy{
			DefaultAction: seccomp.ActionAllow, Syscalls: []seccomp.SyscallGroup{group},
		}})
		s, err = New(t.Context(), Config{Memory: 4 << 30})
		done <- loading
	}()
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	return s, err
}

func TestFailsClosed(t *testing.T) {
	for call, want := range map[string]string{"landlock_create_ruleset": "no Landlock", "seccomp": "no seccomp"} {
		if _, err := newWithout(t, seccomp.SyscallGroup{Names: []string{call}}); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("without %s: %v", call, err)
		}
	}
}

func TestNamespacesAreOptional(t *testing.T) {
	s, err := newWithout(t, seccomp.SyscallGroup{NamesWithCondtions: []seccomp.NameWithConditions{
		{Name: "clone", Conditions: seccomp.ArgumentConditions{{Operation: seccomp.BitsSet,
			Value: unix.CLONE_NEWUSER}}},
	}})
	if err != nil || strings.Join(s.Layers(), " ") != "landlock seccomp rlimits" {
		t.Error(s, err)
	}
}

func TestMissingProgramIsAnError(t *testing.T) {
	s := open(t, Config{Program: filepath.Join(t.TempDir(), "absent"), Memory: 4 << 30})
	scratch(t)
	if _, err := s.Run(t.Context(), script("")); err == nil || !strings.Contains(err.Error(), "absent: no such file") {
		t.Error(err)
	}
}
