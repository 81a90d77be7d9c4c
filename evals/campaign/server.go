package campaign

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/moeval/moeval/engine/server/probe"
	campaigndoc "github.com/moeval/moeval/results/campaign"
)

const (
	readyCheck    = "ready"
	shutdownCheck = "shutdown"
	// lastWords is how long a server that has dropped a connection gets to answer again, or to end.
	lastWords = 5 * time.Second
)

// served puts a block's steps between the start and the end of its server.
func (t *trial) served(steps ...step) []step {
	steps = append([]step{{name: readyCheck, run: t.ready}}, steps...)
	return append(steps, step{name: shutdownCheck, optional: t.location != "", run: t.shutdown})
}

func (t *trial) ready(ctx context.Context) (detail string, err error) {
	start, location := time.Now(), t.location
	if location == "" && t.plan.options.Program == "" {
		return "", notRun("it needs --server or --url")
	} else if location == "" {
		location, err = t.start()
		if err != nil {
			return "", err
		}
	}
	ctx, cancel := t.whileAlive(ctx)
	defer cancel()
	t.client, err = t.connect(ctx, location, t.plan.options.Dialect)
	if err != nil {
		return "", t.explain(err)
	}
	if t.process != nil && t.client.Dialect == probe.Unknown { // it has taken that dialect's flags
		t.client.Dialect = t.plan.launched
	}
	t.URL, t.Dialect = t.plan.secrets.Hide(t.client.Root()), t.client.Dialect
	who := t.Dialect
	if who == probe.Unknown {
		who = "a server of no known dialect"
	}
	return fmt.Sprintf("%s answered after %.1f s", who, time.Since(start).Seconds()), nil
}

func (t *trial) start() (location string, err error) {
	for _, file := range t.files {
		// Anything else may be a name that the server resolves.
		isPath := filepath.IsAbs(file) || strings.HasSuffix(file, ".gguf") || t.plan.options.Models != ""
		if _, err := os.Stat(file); isPath && errors.Is(err, fs.ErrNotExist) {
			return "", notRun("there is no model at %s: --models names the folder that holds it", file)
		}
	}
	port, err := probe.FreePort()
	if err != nil {
		return "", err
	}
	log, name, err := t.evidence.NewLog(t.number, t.Name)
	t.lost = cmp.Or(t.lost, err)
	if err != nil {
		return "", err
	}
	command := t.command(port)
	t.Log, t.logPath, t.Command = name, log.Name(), t.plan.secrets.HideArguments(command)
	t.output = t.plan.secrets.NewWriter(log)
	t.process, err = probe.Launch(command, t.output)
	return "http://127.0.0.1:" + port, err
}

// connect waits for a server, and asks what it is.
func (t *trial) connect(ctx context.Context, location, dialect string) (*probe.Client, error) {
	client, err := probe.New(location)
	if err != nil {
		return nil, err
	}
	client.Dialect, client.Timeout, client.Keep = dialect, duration(t.serving.Request), t.keep
	client.Secrets = t.plan.secrets
	waiting, cancel := probe.WithTimeout(ctx, duration(t.serving.Readiness), "it was not ready")
	defer cancel()
	err = client.AwaitReady(waiting, !t.silent[location])
	t.silent[location] = err != nil && t.process == nil
	if err != nil {
		return nil, err
	}
	return client, client.Identify(ctx)
}

// whileAlive ends a context when the server that was started has ended.
func (t *trial) whileAlive(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	if process := t.process; process != nil {
		go func() {
			select {
			case <-process.Ended:
				cancel()
			case <-ctx.Done():
			}
		}()
	}
	return ctx, cancel
}

// explain gives the server's end as the cause of an error, if it has ended.
func (t *trial) explain(err error) error {
	if t.process == nil {
		return err
	}
	select {
	case <-t.process.Ended:
		last := ""
		t.readLog(func(line string) { last = cmp.Or(strings.TrimSpace(line), last) })
		return fmt.Errorf("the server %s; %s ends: %s", t.process.Exit, t.Log, probe.Excerpt(cmp.Or(last, "(nothing)")))
	default:
		return err
	}
}

// gone says why a server that dropped a connection can be asked no more, or nothing if it can.
func (t *trial) gone(ctx context.Context) string {
	ctx, cancel := t.whileAlive(ctx)
	defer cancel()
	ctx, cancel = probe.WithTimeout(ctx, lastWords, "it was not healthy again")
	defer cancel()
	if err := t.client.AwaitReady(ctx, true); err != nil {
		t.silent[t.location] = true
		return t.explain(err).Error()
	}
	return ""
}

func (t *trial) readLog(each func(line string)) {
	file, err := os.Open(t.logPath)
	t.lost = cmp.Or(t.lost, err)
	if err != nil {
		return
	}
	defer func() { _ = file.Close() }()
	for reader := bufio.NewReader(file); err == nil; {
		var line string
		line, err = reader.ReadString('\n')
		each(line)
	}
}

// complaint matches what Llaminar must not log. The other servers warn in good health.
var complaint = regexp.MustCompile(`\b(WARN|WARNING|ERROR|FATAL)\b`)

func (t *trial) shutdown(ctx context.Context) (string, error) {
	if t.process == nil {
		return "", notRun("moeval stops only the servers that it starts")
	} else if err := t.explain(nil); err != nil {
		return "", fmt.Errorf("before it was asked to stop, %w", err)
	}
	ctx, cancel := probe.WithTimeout(ctx, duration(t.serving.Shutdown), "it did not end on SIGTERM")
	defer cancel()
	exit := t.process.Stop(ctx)
	if exit.Forced {
		return "", fmt.Errorf("%w, and was killed", cmp.Or(context.Cause(ctx), errors.New("it did not end")))
	}
	killsItself := t.Dialect == probe.SGLang && exit == probe.Exit{Signal: "SIGKILL"} // as it does in good order
	if !exit.Clean() && !killsItself {
		return "", fmt.Errorf("on SIGTERM %w", t.explain(nil))
	}
	first := ""
	if t.Dialect == probe.Llaminar && t.Name == campaigndoc.EndToEnd {
		t.readLog(func(line string) {
			if first == "" && complaint.MatchString(line) {
				first = line
			}
		})
	}
	if first != "" {
		return "", fmt.Errorf("%s holds a complaint: %s", t.Log, probe.Excerpt(first))
	}
	return "on SIGTERM it " + t.process.Exit.String(), nil
}

func (t *trial) kill() {
	if t.process != nil {
		t.process.Kill()
		t.process = nil
		t.lost = cmp.Or(t.lost, t.output.Err())
	}
}
