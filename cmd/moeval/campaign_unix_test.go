//go:build unix

package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/moeval/moeval/engine/server/probe"
	"github.com/moeval/moeval/engine/server/servertest"
	"github.com/moeval/moeval/evals/evalstest"
	campaigndoc "github.com/moeval/moeval/results/campaign"
)

// living returns those of a mock's processes that still exist.
func living(t *testing.T, file string) (alive []int) {
	t.Helper()
	words := strings.Fields(readText(t, file))
	if len(words) < 2 {
		t.Fatal("no server was started")
	}
	for _, word := range words {
		if id, _ := strconv.Atoi(word); syscall.Kill(id, 0) == nil {
			alive = append(alive, id)
		}
	}
	return alive
}

func TestCampaignStartsServersInEveryDialect(t *testing.T) {
	for _, dialect := range probe.Dialects {
		t.Run(dialect, func(t *testing.T) {
			isolate(t)
			plan := writePlan(t,
				`{"model": "org/name", "server_args": ["--processes", "ids", "$(touch made)"], "cells": [
				{"id": "quick", "server_args": ["--speculate"], "e2e": true, "benchmark": true,
					"runtime": {"speculation": true, "control": "serial"}},
				{"id": "serial"}]}`)
			printed := moeval(t, 0, "campaign", plan, "--server", servertest.Program(t, dialect), "--cell", "quick",
				"--out", "run", "--json")
			d := decode[campaigndoc.Document](t, printed.stdout)
			if d.CheckCounts != (campaigndoc.Counts{Pass: 19 + 9 + 3 + 7}) || !d.Cells[1].ControlOnly ||
				living(t, "ids") != nil || exists("made") {
				t.Errorf("got %+v", d.CheckCounts)
			}
			block := d.Cells[0].Blocks[0]
			evalstest.Contains(t, readText(t, "run", block.Log), strings.Join(block.Command[1:], " "))
			checkCampaignFiles(t, "run")
		})
	}
}

func TestAFailedServerIsStoppedAndTheNextCellRuns(t *testing.T) {
	for _, c := range []struct {
		fault, limit, check string
		outcome             campaigndoc.Outcome
		detail              string
	}{
		{"crash at start", "", "ready", campaigndoc.Fail, "ended with status 7; logs/1-e2e.log ends: no such device"},
		{"never ready", "readiness", "ready", campaigndoc.Timeout, "not ready within 2s"},
		{"hang", "request", "short_answers", campaigndoc.Timeout, "no whole answer within 2s"},
		{"hang", "cell", "", campaigndoc.Timeout, "not done within 2s"},
		{"dies on a long prompt", "", "needle_start", campaigndoc.Fail, "out of memory"},
		{"ignores SIGTERM", "shutdown", "shutdown", campaigndoc.Timeout, "was killed"},
		{"crash at the end", "", "shutdown", campaigndoc.Fail, "double free"},
		{"leaves its helper", "", "shutdown", campaigndoc.Fail, "left processes behind"},
		{"complains", "", "shutdown", campaigndoc.Fail, "WARN"},
	} {
		t.Run(c.fault+" "+c.limit, func(t *testing.T) {
			t.Parallel()
			ids, limit := filepath.Join(t.TempDir(), "ids"), ""
			arguments := []string{"--fault", c.fault}
			if c.limit != "" {
				limit = `"` + c.limit + `_timeout_seconds": 2,`
			}
			if c.limit != "" || c.check == "shutdown" && c.fault != "crash at the end" {
				arguments = append(arguments, "--processes", ids)
			}
			encoded, _ := json.Marshal(arguments)
			plan := writePlan(t, `{"model": "m", "cells": [{"id": "bad", %s "e2e": true, "server_args": %s},
				{"id": "good", "runtime": true, "server_args": ["--processes", %q]}]}`, limit, encoded, ids)
			printed := moeval(t, statusGate, "campaign", plan, "--server", servertest.Program(t, "llaminar"), "--out",
				t.TempDir(), "--json")
			d := decode[campaigndoc.Document](t, printed.stdout)
			first := d.Cells[0].Findings()[0]
			if c.check != "" && first.Checks[0] != c.check || d.Cells[0].Outcome != c.outcome ||
				!strings.Contains(first.Detail, c.detail) {
				t.Errorf("got %v", d.Cells[0].Findings())
			}
			if d.CheckCounts.Fail+d.CheckCounts.Timeout != 1 || d.Cells[1].Outcome != campaigndoc.Pass ||
				living(t, ids) != nil {
				t.Errorf("got %+v, and %v are alive", d.CheckCounts, living(t, ids))
			}
		})
	}
}

func TestAServerBehindAScript(t *testing.T) {
	isolate(t)
	evalstest.Must(t, os.WriteFile("start",
		[]byte("#!/bin/sh\n"+servertest.Program(t, "llama-server")+` "$@"`+"\nexit 9\n"), 0o700))
	plan := writePlan(t, `{"model": "m", "runtime": true, "server_args": ["--processes", "ids"]}`)
	evalstest.Contains(t, moeval(t, 0, "campaign", plan, "--server", "./start").stderr, "does not tell its dialect")
	if living(t, "ids") != nil {
		t.Error("the server is alive")
	}
}

func TestACampaignInWhichNothingRanIsNoSuccess(t *testing.T) {
	isolate(t)
	printed := moeval(t, statusGate, "campaign", writePlan(t, `{"model": "absent.gguf"}`), "--server",
		servertest.Program(t, "vllm"), "--out", "run")
	evalstest.Contains(t, printed.stdout, "Nothing ran", "there is no model at absent.gguf")
	evalstest.Contains(t, readText(t, "run", "junit.xml"), `failures="1"`)
}

func TestNoServerOutlivesMoeval(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			isolate(t)
			plan := writePlan(t, `{"model": "m", "server_args": ["--fault", "hang", "--processes", "ids"]}`)
			child := startMoeval(t, "campaign", plan, "--server", servertest.Program(t, "llama-server"), "--out", "run")
			await(t, "the server", func() bool { return exists("run/exchanges.jsonl") })
			if len(living(t, "ids")) != 2 {
				t.Fatal("the server and its helper are not running")
			}
			evalstest.Must(t, syscall.Kill(-child.Process.Pid, signal)) // to the group, as a terminal sends it
			_ = child.Wait()
			if signal == syscall.SIGKILL {
				await(t, "the server's end", func() bool { return living(t, "ids") == nil })
			} else if status := child.ProcessState.ExitCode(); status != statusInterrupted || living(t, "ids") != nil {
				t.Errorf("status %d, and %v are alive", status, living(t, "ids"))
			}
		})
	}
}
