package servertest

import (
	"bytes"
	"net"
	"net/http"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/moeval/moeval/internal/testenv"
)

// StartLlama serves a GGUF file with the llama-server on PATH, or skips the test, and returns its URL, which ends
// in /v1. The test's end stops it. Arguments are added to, and override, one thread and one slot of 2048 tokens.
func StartLlama(t testing.TB, gguf string, arguments ...string) string {
	t.Helper()
	program := testenv.Program(t, "llama-server")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		err = listener.Close()
	}
	if err != nil {
		t.Fatalf("no free port: %v", err)
	}
	address := listener.Addr().(*net.TCPAddr)

	var log bytes.Buffer
	command := exec.Command(program, append([]string{
		"--model", gguf, "--host", "127.0.0.1", "--port", strconv.Itoa(address.Port),
		"--jinja", "--threads", "1", "--parallel", "1", "--ctx-size", "2048",
	}, arguments...)...)
	command.Stdout, command.Stderr = &log, &log
	dieWithParent(command)
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = command.Wait() // being killed is its usual end
		close(exited)
	}()
	stop := func() {
		_ = command.Process.Kill() // it may have ended already
		<-exited
	}
	t.Cleanup(stop)

	root := "http://" + address.String()
	client := http.Client{Timeout: 5 * time.Second}
	deadline := time.After(2 * time.Minute)
	defer client.CloseIdleConnections()
	for {
		select {
		case <-exited:
			t.Fatalf("llama-server did not become ready:\n%s", &log)
		case <-deadline:
			stop()
		case <-time.After(100 * time.Millisecond):
			response, err := client.Get(root + "/health")
			if err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK {
				return root + "/v1"
			}
		}
	}
}
