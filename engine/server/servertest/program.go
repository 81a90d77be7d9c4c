package servertest

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

const programPrefix = "mock-"

// Program returns a path under which the test binary is a server. It takes its dialect's flags, and also
// --fault NAME and --speculate. With --processes FILE it starts a helper, and appends both ids to the file.
func Program(t testing.TB, dialect string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), programPrefix+dialect)
	self, err := os.Executable()
	if err == nil {
		err = os.Symlink(self, path)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func die(words any) {
	_, _ = fmt.Fprintln(os.Stderr, words)
	os.Exit(7)
}

func init() {
	dialect, isMock := strings.CutPrefix(filepath.Base(os.Args[0]), programPrefix)
	if !isMock {
		return
	}
	value := func(flags ...string) string {
		if at := slices.IndexFunc(os.Args, func(word string) bool { return slices.Contains(flags, word) }); at > 0 {
			return os.Args[at+1]
		}
		return ""
	}
	config := CampaignConfig{Dialect: dialect, Fault: value("--fault")}
	config.Speculates = slices.Contains(os.Args, "--speculate")
	config.Window, _ = strconv.Atoi(value("--ctx-size", "--context-length", "--max-model-len"))
	signals := make(chan os.Signal, 1)
	if config.Fault == "hang" || config.Fault == "ignores SIGTERM" {
		signal.Ignore(syscall.SIGTERM)
	} else {
		signal.Notify(signals, syscall.SIGTERM)
	}
	if slices.Contains(os.Args, "--helper") {
		select {
		case <-signals:
		case <-time.After(10 * time.Minute):
		}
		os.Exit(0)
	}
	helper := exec.Command(os.Args[0], "--helper", "--fault", config.Fault)
	if path := value("--processes"); path != "" {
		if err := startHelper(helper, path); err != nil {
			die(err)
		}
	}
	if config.Fault == "crash at start" {
		die("no such device")
	}
	level := "INFO"
	if config.Fault == "complains" {
		level = "WARN"
	}
	_, _ = fmt.Println(level, "started with", os.Args[1:])
	go func() { die(http.ListenAndServe(value("--host")+":"+value("--port"), newMock(config))) }()
	<-signals
	if config.Fault == "crash at the end" {
		die("double free")
	}
	if helper.Process != nil && config.Fault != "leaves its helper" {
		err := cmp.Or(helper.Process.Signal(syscall.SIGTERM), helper.Wait())
		if err != nil && helper.ProcessState.Exited() {
			die(err)
		}
	}
	os.Exit(0)
}

func startHelper(helper *exec.Cmd, path string) error {
	if err := helper.Start(); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	} else if _, err := fmt.Fprintln(file, os.Getpid(), helper.Process.Pid); err != nil {
		return err
	}
	return file.Close()
}
