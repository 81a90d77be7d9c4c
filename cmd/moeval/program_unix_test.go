//go:build unix

package main

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/moeval/moeval/evals/evalstest"
)

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for ; !holds(); time.Sleep(time.Millisecond) {
		if ctx.Err() != nil {
			t.Fatal("waited in vain for", what)
		}
	}
}

const asMoeval, fileLimit = "MOEVAL_TEST_AS_PROGRAM", "MOEVAL_TEST_FILE_LIMIT"

// TestMain is moeval itself in the process that asProgram makes.
func TestMain(m *testing.M) {
	text := os.Getenv(asMoeval)
	if text == "" {
		os.Exit(m.Run())
	}
	if bytes, err := strconv.ParseUint(os.Getenv(fileLimit), 10, 64); err == nil {
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: bytes, Max: bytes}); err != nil {
			panic(err)
		}
	}
	var arguments []string
	if err := json.Unmarshal([]byte(text), &arguments); err != nil {
		panic(err)
	}
	os.Args = append([]string{"moeval"}, arguments...)
	main()
}

func asProgram(t *testing.T, arguments ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	evalstest.Must(t, err)
	encoded, _ := json.Marshal(arguments)
	child := exec.CommandContext(t.Context(), self)
	child.Env = append(os.Environ(), asMoeval+"="+string(encoded))
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return child
}

func startMoeval(t *testing.T, arguments ...string) *exec.Cmd {
	t.Helper()
	child := asProgram(t, arguments...)
	evalstest.Must(t, child.Start())
	return child
}
