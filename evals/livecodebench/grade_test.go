package livecodebench

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/moeval/moeval/evals/sandbox"
	"github.com/moeval/moeval/evals/task"
)

// expect grades code, and checks how the reason begins.
func expect(t *testing.T, set *Set, id, code, want string) {
	t.Helper()
	verdict, err := set.Grade(t.Context(), slices.Index(ids(set), id), task.Reply{Text: fenced(code)})
	if err != nil || !strings.HasPrefix(verdict.Reason, want) || (verdict.Score == 1) != (want == correct) ||
		verdict.Extracted != code {
		t.Errorf("%s\ngot %q, %v; want %s", code, verdict.Reason, err, want)
	}
}

func TestPrograms(t *testing.T) {
	set := prepare(t, load(t, Options{Paths: write(t,
		row(fields{"question_id": "minus", "public_test_cases": tests("9\n4\n", "5\n")})+
			row(fields{"question_id": "hidden", "private_test_cases": tests("2\n", "4\n", "4\n", "16\n")})+
			row(fields{"question_id": "ratio", "question_content": allowsError,
				"public_test_cases": tests("", "0.285714285714")}),
	)}), Execution{})
	for code, want := range map[string]string{
		"import sys; r = sys.stdin.buffer.readline; print(int(r()) - int(r()))":                       correct,
		"import sys; print(sum(int(l) for l in sys.stdin) - 8)":                                       correct,
		"a = int(input()); sys.stdout.buffer.write(b'%d' % (a - int(sys.stdin.read())))":              correct,
		"a, b = map(int, open(0)); print(a - b); quit()":                                              correct,
		"from __future__ import annotations\nif __name__ == '__main__':\n    x = 5\nprint(x)":         correct,
		"x = 4\ndef f():\n    global x\n    x += 1\nf(); print(x); sys.exit(3)":                       correct,
		"import threading; threading.Thread(target=print, args=[5]).start()":                          correct,
		"print('é', file=sys.stderr); print(pow(5, 1, 7) * gcd(bisect.bisect([1], 2), 3))":            correct,
		"f = lru_cache(None)(lambda n: n and f(n - 1)); print(f(15000) + len(str(10**9999)) // 2000)": correct,
		"print(4)":          "wrong answer: test 1 of 1",
		"print(5); {}['a']": "runtime error: test 1 of 1: KeyError: 'a'",
		"print(5":           "runtime error: test 1 of 1: SyntaxError",
	} {
		expect(t, set, "minus", code, want)
	}
	expect(t, set, "hidden", "print(9)", "wrong answer: test 2 of 3")
	expect(t, set, "ratio", "print(2/7)", correct)
	for text, want := range map[string]string{
		"<think>" + fenced("print(5)"):                           "no code: the thinking is unfinished",
		"<think>" + fenced("print(5)") + "</think>I give up.":    "no code",
		"<think>" + fenced("print(4)") + "</think>print(5)\n```": correct,
		fenced("print(5)") + "It prints:\n```\n5\n```":           correct,
	} {
		verdict, err := set.Grade(t.Context(), slices.Index(ids(set), "minus"), task.Reply{Text: text})
		if err != nil || verdict.Reason != want {
			t.Errorf("%q: %+v, %v", text, verdict, err)
		}
	}
}

func TestFunctions(t *testing.T) {
	paths := write(t, row(fields{
		"metadata": `{"func_name": "f"}`, "public_test_cases": tests("1\n[2]", "[1, [2]]"),
		"private_test_cases": tests("2\n[]\n", "[2, []]"),
	}))
	for _, unsandboxed := range []bool{true, false} {
		set := prepare(t, load(t, Options{Paths: paths}), Execution{Unsandboxed: unsandboxed})
		if slices.Contains(set.Layers(), "landlock") == unsandboxed {
			t.Error(set.Layers())
		}
		for code, want := range map[string]string{
			"def f(a: int, b: List[int]): print('=[0]'); return a, b":                                       correct,
			"class Solution:\n n = 0\n def f(self, a, b): self.n += 1; return [self.n, b]":                  correct,
			"from fractions import *\ndef f(a, b): return [Fraction(a), b]\nif __name__ == '__main__': 1/0": correct,

			"def f(a, b): return [a, tuple(b)]":           "wrong answer: test 1 of 2",
			"def f(a, b): return [1, b]":                  "wrong answer: test 2 of 2",
			"def f(a, b): return [nan, b]":                "wrong answer: test 1 of 2",
			"def f(a, b): return [a, [b[0]]]":             "runtime error: test 2 of 2: IndexError",
			"def f(a, b): return [a, b] if b else exit()": "runtime error: test 2 of 2: it exited",
			"def g(a, b): pass":                           "runtime error: test 1 of 2: AttributeError",
		} {
			expect(t, set, "abc1_a", code, want)
		}
	}
}

func TestHostileSolutions(t *testing.T) {
	outside, scratch := t.TempDir(), t.TempDir()
	paths := write(t, row(fields{"public_test_cases": tests(slices.Repeat([]string{"3", "9"}, 40)...)})+
		row(fields{"question_id": "call", "metadata": `{"func_name": "f"}`,
			"public_test_cases": tests("3", "9", "2", "4")}))
	t.Setenv("TMPDIR", scratch)
	set := prepare(t, load(t, Options{Paths: paths}), Execution{Timeout: 500 * time.Millisecond})
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	const refused = "runtime error: test 1 of 40: PermissionError"
	for code, want := range map[string]string{
		"while True: pass":                                          "time limit: test 1 of 40",
		"while True: print('9' * 100000)":                           "output limit: test 1 of 40",
		"kept = []\nwhile True: kept.append(bytes(1 << 28))":        "memory limit: test 1 of 40",
		"import os\nfor _ in range(3): os.fork()":                   refused,
		fmt.Sprintf("open(%q, 'w')", filepath.Join(outside, "new")): refused,
		fmt.Sprintf("open(%q)", paths[0]):                           refused,
		fmt.Sprintf("import socket; socket.socket().connect(('127.0.0.1', %d))",
			listener.Addr().(*net.TCPAddr).Port): refused,
	} {
		expect(t, set, "abc1_a", code, want)
	}
	expect(t, set, "call", "def f(n):\n while n == 2: print(n)\n return 9", "time limit: test 2 of 2")
	for _, folder := range []string{outside, scratch} {
		if entries, err := os.ReadDir(folder); err != nil || len(entries) > 0 {
			t.Error(entries, err)
		}
	}
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range links {
		if folder, _ := os.Readlink(link); strings.HasPrefix(folder, scratch) {
			t.Errorf("%s is still running", link)
		}
	}
}

func TestSelfTestNoticesAnOpenSandbox(t *testing.T) {
	set := prepare(t, load(t, Options{Paths: write(t, row(nil))}), Execution{})
	j := set.judge
	config := sandbox.Config{
		Program: j.python.Executable, Environment: environment(), Readable: slices.Concat(j.python.Files, set.paths),
		Memory: memoryLimit,
	}
	for _, want := range []string{"read the expected outputs", "write outside"} {
		var err error
		j.sandbox, err = sandbox.New(t.Context(), config)
		if err != nil {
			t.Fatal(err)
		}
		if err := j.trySandbox(t.Context(), set.paths); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		config.Unconfined = true
	}
}

func TestPrepareRefuses(t *testing.T) {
	set := load(t, Options{Paths: write(t, row(nil))})
	if err := set.Prepare(t.Context(), Execution{Python: filepath.Join(t.TempDir(), "python")}); err == nil ||
		!strings.Contains(err.Error(), "--python") {
		t.Error(err)
	}
	if _, err := set.Grade(t.Context(), 0, task.Reply{Text: fenced("print(9)")}); err == nil {
		t.Error("a reply was graded after Prepare failed")
	}
	warnings := prepare(t, set, Execution{Unsandboxed: true}).Warnings()
	if !strings.Contains(fmt.Sprint(warnings), "no hidden tests") {
		t.Error(warnings)
	}
	for want, changes := range map[string]fields{
		`line 1: "private_test_cases" is neither`: {"private_test_cases": "bm90IHpsaWI="},
		"line 1: test 2 is for the function f": {
			"private_test_cases": tests("a b", "1"), "metadata": `{"func_name": "f"}`,
		},
	} {
		err := load(t, Options{Paths: write(t, row(changes))}).Prepare(t.Context(), Execution{Unsandboxed: true})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if runtime.GOOS != "windows" { // with no temporary folder, no sandbox can be had
		t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
		if err := set.Prepare(t.Context(), Execution{}); err == nil || !strings.Contains(err.Error(), "--no-sandbox") ||
			set.Layers() != nil {
			t.Error(err)
		}
	}
}

// The samples' outputs were made by other, mostly brute-force, programs.
func TestSamplesCanBeSolved(t *testing.T) {
	set := load(t, Options{Paths: []string{"sample"}, Window: "2024.10-2025.05"})
	if got := set.Window(); got != "undated (sample)" {
		t.Error(got)
	}
	prepare(t, set, Execution{})
	for id, code := range map[string]string{
		"crates":      "n, k = map(int, input().split()); print(-(-n // k))",
		"warmer-days": "def warmerDays(r): return sum(map(lt, r, r[1:]))",
		"ferry": "n, w, *a = map(int, open(0).read().split()); s = [0, *accumulate(a)]\n" +
			"print(max(bisect_right(s, x + w) - 1 - i for i, x in enumerate(s)))",
		"lamp-hours": "def joinSpans(spans):\n out = []\n for a, b in sorted(spans):\n" +
			"  if out and a <= out[-1][1]: out[-1][1] = max(out[-1][1], b)\n  else: out.append([a, b])\n return out",
		"beads": "n, k = map(int, input().split()); runs = [1] + [0] * k\n" +
			"for _ in range(n): runs = [sum(runs)] + runs[:-1]\nprint(sum(runs) % 1000)",
		"shelves": "def lightestLoad(w, k):\n @lru_cache(None)\n def best(i, k):\n" +
			"  return sum(w[i:]) if k == 1 else min(max(sum(w[i:j]), best(j, k - 1)) for j in range(i, len(w) + " +
			"1))\n return best(0, k)",
	} {
		expect(t, set, id, code, correct)
	}
}
