//go:build unix

package main

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/engine/server/servertest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/files"
	"github.com/moeval/moeval/results"
	campaigndoc "github.com/moeval/moeval/results/campaign"
)

func hasProgress(dir, pattern string) bool {
	found, _ := filepath.Glob(filepath.Join(dir, results.ProgressFolder, pattern))
	return slices.ContainsFunc(found, func(name string) bool { return !strings.HasSuffix(name, ".partial") })
}

// Each run is killed at a random moment after it has claimed its folder, again and again until it finishes.
func TestFiftyKills(t *testing.T) {
	for line, kills := range map[string]int{
		"kld --coder quant:Q4_0 --coder prune:4 --calibration-limit 8":                                             17,
		"aime2025 --coder quant:Q4_0 --data sample --mode generate --samples 2 --max-tokens 24 --limit 12":         17,
		"prune --keep 6,4 --device m5_air --cache-experts 3 --protect 1 --limit 12 --max-tokens 4 --seed 3 --json": 16,
	} {
		t.Run(strings.Fields(line)[0], func(t *testing.T) {
			isolate(t)
			t.Setenv(saveVariable, "100")
			random := rand.New(rand.NewPCG(11, uint64(len(line))))
			arguments, start := append(strings.Fields(line), "--ref", "demo"), time.Now()
			moeval(t, 0, append(arguments, "--out", "whole")...)
			whole, want, rounds := time.Since(start), measured(t, "whole"), 0
			for ; kills > 0; rounds++ {
				evalstest.Must(t, os.RemoveAll("run"))
				for attempt := 0; attempt < 6 && kills > 0; attempt++ {
					child, ended := startMoeval(t, append(arguments, "--out", "run")...), make(chan error, 1)
					go func() { ended <- child.Wait() }()
					await(t, "the folder", func() bool { return exists("run/"+results.LockFile) || len(ended) > 0 })
					time.Sleep(time.Duration(random.Float64() * float64(whole) / 3))
					_ = child.Process.Signal([]os.Signal{syscall.SIGKILL, syscall.SIGKILL,
						syscall.SIGINT}[random.IntN(3)])
					<-ended
					if status := child.ProcessState.ExitCode(); status > 0 && status != statusInterrupted {
						t.Fatalf("an attempt ended with status %d", status)
					} else if exists("run/result.json") && !exists("run/"+results.ProgressFolder) {
						if attempt == 0 { // the wait outlasted a whole run, and might do so in every round
							whole /= 2
						}
						break
					}
					kills--
					_ = os.Remove("run/" + results.LockFile)
				}
				if !exists("run/result.json") || exists("run/"+results.ProgressFolder) {
					moeval(t, 0, append(arguments, "--out", "run")...)
				}
				_ = os.Remove("run/" + results.LockFile)
				evalstest.SameLines(t, "the resumed run", measured(t, "run"), want)
			}
			t.Logf("%d runs were finished", rounds)
		})
	}
}

// killWhen kills a run once a file of its progress has appeared, and calls meanwhile before that.
func killWhen(t *testing.T, dir, pattern string, meanwhile func(), arguments ...string) {
	t.Helper()
	t.Setenv(saveVariable, "100")
	child := startMoeval(t, arguments...)
	await(t, pattern, func() bool { return hasProgress(dir, pattern) })
	evalstest.Must(t, child.Process.Signal(syscall.SIGSTOP))
	meanwhile()
	evalstest.Must(t, child.Process.Kill())
	_ = child.Wait()
}

func TestAnUnfinishedRunIsGuarded(t *testing.T) {
	coder, short := modeltest.LoadFolder(t, modeltest.Oracle(t, "mixtral", "coder")), isolate(t)
	path, text := coder.Write(), evalstest.File(t, "text.txt", strings.Repeat("The ferry leaves at nine. ", 300))
	arguments := []string{
		"kld", "--ref", short()[2], "--coder", path, "--coder", "quant:Q8_0", "--data", text, "--ctx", "64",
	}
	killWhen(t, "runs/*", "comparison-*", func() {
		dirs, _ := filepath.Glob("runs/*")
		named := append(slices.Clone(arguments), "--out", dirs[0])
		evalstest.Contains(t, moeval(t, statusError, named...).stderr, "in use by another run")
	}, arguments...)
	dirs, _ := filepath.Glob("runs/*")
	named := append(slices.Clone(arguments), "--out", dirs[0])
	evalstest.Contains(t, moeval(t, statusError, append(named, "--seed", "1")...).stderr, "the setting seed")

	original := evalstest.Read(t, text)
	evalstest.Must(t, os.WriteFile(text, append([]byte("A "), original...), 0o600))
	evalstest.Contains(t, moeval(t, statusError, named...).stderr, "its data")
	evalstest.Must(t, os.WriteFile(text, original, 0o600))

	norm := coder.Values("model.norm.weight")
	coder.SetValues("model.norm.weight", slices.Repeat([]float32{2}, len(norm)))
	coder.Rewrite(path, "model.norm.weight")
	evalstest.Contains(t, moeval(t, statusError, named...).stderr, "the files of the coder")
	coder.SetValues("model.norm.weight", norm)
	coder.Rewrite(path, "model.norm.weight")

	evalstest.Contains(t, moeval(t, 0, append(arguments, "--threads", "1", "--json")...).stderr,
		"the comparison resumes")
	if after, _ := filepath.Glob("runs/*"); len(after) != 1 || exists(filepath.Join(dirs[0], results.ProgressFolder)) ||
		exists(filepath.Join(dirs[0], results.LockFile)) {
		t.Errorf("there are the folders %v", after)
	}
}

// Each resumes under another version of moeval, of which all its results must warn.
func TestTheOtherLongCommandsResume(t *testing.T) {
	for _, c := range []struct{ line, file, phrase string }{
		{"experts", "profile-*", "the profile resumes"},
		{"kv --contexts 256 --sequences 2 --limit 1 --max-tokens 2 --scored 4 --profiles " +
			"exact,learned=exact+storage=learned --skip longbench", "trials-*", "the measuring resumes"},
	} {
		t.Run(c.file, func(t *testing.T) {
			isolate(t)
			arguments := append(strings.Fields(c.line), "--ref", "demo")
			moeval(t, 0, append(arguments, "--out", "whole")...)
			killWhen(t, "run", c.file, func() {}, append(arguments, "--out", "run")...)
			writeText(t, "run/run.json", strings.Replace(readText(t, "run", "run.json"), currentVersion(), "v0.0.1", 1))
			resumed := moeval(t, 0, append(arguments, "--out", "run")...)
			const warning = "the run began under moeval v0.0.1"
			evalstest.Contains(t, resumed.stderr, c.phrase, warning)
			evalstest.Contains(t, readText(t, "run", "run.json"), warning)
			carries(t, "run", resumed.stdout, warning)
			notTimes := func(dir string) []string {
				return slices.DeleteFunc(measured(t, dir), func(line string) bool {
					return strings.Contains(line, "speed") || strings.Contains(line, "latency") ||
						strings.Contains(line, warning)
				})
			}
			evalstest.SameLines(t, "the resumed run", notTimes("run"), notTimes("whole"))
		})
	}
}

func TestACampaignResumesWithItsFinishedBlocks(t *testing.T) {
	isolate(t)
	plan := writePlan(t, `{"model": "m", "server_args": ["--processes", "ids"], "cells": [
		{"id": "quick", "server_args": ["--speculate"], "runtime": {"speculation": true, "control": "serial"}},
		{"id": "slow", "server_args": ["--fault", "never ready"], "e2e": true, "readiness_timeout_seconds": 1},
		{"id": "serial", "runtime": true}]}`)
	arguments := []string{"campaign", plan, "--server", servertest.Program(t, "vllm"), "--out", "run", "--json"}
	killWhen(t, "run", "block-*", func() {}, arguments...)
	printed := moeval(t, statusGate, arguments...)
	evalstest.Contains(t, printed.stderr, "the runtime block of cell 1 done")
	d := decode[campaigndoc.Document](t, printed.stdout)
	checkCampaignFiles(t, "run")
	if d.CellCounts != (campaigndoc.Counts{Pass: 2, Timeout: 1}) || d.Cells[0].Blocks[0].Check("control").Detail == "" {
		t.Errorf("got %+v", d.CellCounts)
	}
}

func TestAWriteThatWasKilledIsCleared(t *testing.T) {
	isolate(t)
	evalstest.Must(t, os.MkdirAll("pruned/.partial", 0o777))
	lock, err := os.Create("pruned/.partial/.moeval-lock")
	evalstest.Must(t, err)
	files.TryLock(lock)
	arguments := strings.Fields("prune --ref demo --keep 8 --device m5_air --rubric none --limit 1 --ctx 16 " +
		"--calibration-limit 1 --write pruned")
	evalstest.Contains(t, moeval(t, statusError, arguments...).stderr, "still running")
	evalstest.Must(t, lock.Close())
	moeval(t, 0, arguments...)
	if exists("pruned/.partial") || !exists("pruned/config.json") {
		t.Error("the checkpoint is not in its place")
	}
}

func TestACommandWithForceResumesItself(t *testing.T) {
	isolate(t)
	arguments := onDemo("kld", "quant:Q4_0", "--out", "run", "--force")
	killWhen(t, "run", "comparison-*", func() {}, arguments...)
	evalstest.Contains(t, moeval(t, 0, arguments...).stderr, "the comparison resumes")
	killWhen(t, "other", "comparison-*", func() {}, onDemo("kld", "quant:Q4_0", "--out", "other")...)
	if told := moeval(t, 0, overriding(arguments, "--out", "other")...).stderr; strings.Contains(told, "resumes") {
		t.Error(told)
	}
}
