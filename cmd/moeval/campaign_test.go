package main

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/server/servertest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/testenv"
	campaigndoc "github.com/moeval/moeval/results/campaign"
	"github.com/moeval/moeval/results/resultstest"
)

func writePlan(t *testing.T, format string, values ...any) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "plan.json")
	evalstest.Must(t, os.WriteFile(path, fmt.Appendf(nil, format, values...), 0o600))
	return path
}

func readText(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	evalstest.Must(t, err)
	return string(text)
}

func checkCampaignFiles(t *testing.T, dir string) (exchanges int) {
	t.Helper()
	documents := resultstest.Documents(t, dir, "campaign")
	for name, texts := range documents {
		for _, text := range texts {
			resultstest.CheckSchema(t, schemaNamed(t, name), text)
		}
	}
	return len(documents["exchange"])
}

func TestCampaignAgainstARunningServer(t *testing.T) {
	isolate(t)
	url := servertest.StartForCampaign(t, servertest.CampaignConfig{Dialect: "vllm", Fault: "changed token"})
	plan := writePlan(t, "\uFEFF{\"id\": \"<b>mine</b>|\\u001b[2J\",\r\n\"model\": \"/private/place/m.gguf\"}\r\n")
	printed := moeval(t, statusGate, "campaign", plan, "--url", url, "--out", "run")
	evalstest.Contains(t, strings.Join(strings.Fields(printed.stdout), " "), "0 of 1 cell passed",
		"runtime repeat FAIL", "e2e needle_end pass", "completion position 7")
	d := decode[campaigndoc.Document](t, readText(t, "run", "result.json"))
	var numbers []int
	for _, block := range d.Cells[0].Blocks {
		for _, check := range block.Checks {
			numbers = append(numbers, check.Exchanges...)
		}
	}
	slices.Sort(numbers)
	if len(numbers) != checkCampaignFiles(t, "run") || numbers[len(numbers)-1] != len(numbers) {
		t.Errorf("the checks name the exchanges %v", numbers)
	}
	var junit struct {
		Cases []struct {
			Name    string    `xml:"name,attr"`
			Failure *struct{} `xml:"failure"`
		} `xml:"testsuite>testcase"`
	}
	evalstest.Must(t, xml.Unmarshal([]byte(readText(t, "run", "junit.xml")), &junit))
	for _, c := range junit.Cases {
		if (c.Failure != nil) != (c.Name == "runtime/repeat") {
			t.Errorf("junit.xml has %+v", c)
		}
	}
	page := readText(t, "run", "report.html")
	evalstest.Contains(t, page, "Checks by cell", "&lt;b&gt;mine", "completion position 7")
	if len(junit.Cases) < 25 || strings.Contains(page, "<b>mine") || strings.Contains(page, "/private/place") ||
		strings.Contains(printed.stdout, "\x1b") {
		t.Errorf("%d cases; the id or the model's folder may have got through", len(junit.Cases))
	}
}

func TestCampaignKeepsBestRatesAndRecordedTokens(t *testing.T) {
	isolate(t)
	serial := servertest.StartForCampaign(t, servertest.CampaignConfig{Dialect: "sglang"})
	plan := writePlan(t, `{"id": "a", "runtime": true, "benchmark": true}`)
	moeval(t, 0, "campaign", plan, "--url", serial, "--best", "best.json", "--update-best", "--out", "serial")
	resultstest.CheckSchema(t, schemaNamed(t, "best"), []byte(readText(t, "best.json")))
	moeval(t, statusGate, "campaign", plan, "--url", serial, "--fail-if", "decode_tok_s>0")

	best := decode[campaigndoc.Best](t, readText(t, "best.json"))
	raised := strings.Replace(readText(t, "best.json"), `"decode_tok_s": `, `"decode_tok_s": 99999999`, 1)
	evalstest.Must(t, os.WriteFile("best.json", []byte(raised), 0o600))
	evalstest.Contains(t, moeval(t, statusGate, "campaign", plan, "--url", serial, "--best", "best.json",
		"--json").stdout, "of its best")
	wrong := servertest.StartForCampaign(t, servertest.CampaignConfig{Dialect: "sglang", Fault: "changed token"})
	evalstest.Contains(t, moeval(t, statusGate, "campaign", plan, "--url", wrong, "--best", "best.json",
		"--update-best").stderr, "are not stored")
	if after := decode[campaigndoc.Best](t, readText(t, "best.json")); len(after.Records) != 1 ||
		after.Records[0].Prefill != best.Records[0].Prefill {
		t.Errorf("got %+v", after)
	}

	plan = writePlan(t, `{"id": "b", "runtime": {"speculation": true}}`)
	for fault, status := range map[string]int{"": 0, "changes a token always": statusGate} {
		moeval(t, status, "campaign", plan, "--control", "serial", "--url", servertest.StartForCampaign(t,
			servertest.CampaignConfig{Dialect: "sglang", Speculates: true, Fault: fault}))
	}
}

func TestAFluentButWrongServerLosesAgreement(t *testing.T) {
	isolate(t)
	opened, err := engine.Open(t.Context(), "demo", []string{"quant:Q8_0"}, llm.Options{})
	evalstest.Must(t, err)
	defer func() { evalstest.Must(t, opened.Close()) }()
	encode := func(text string) []int32 {
		ids, _ := opened.Tokenizer.EncodePlain(text)
		return ids
	}
	distributions := servertest.Serving("vllm", opened, 0).LogProbabilities
	choose := func(pick func([]float64) float64) func([]int32) int32 {
		return func(tokens []int32) int32 {
			if len(tokens) > 200 { // the built-in requests, which are not scored
				return 5
			}
			all := distributions(append(slices.Clone(tokens), 0))
			return int32(slices.Index(all[len(all)-1], pick(all[len(all)-1])))
		}
	}
	arguments := []string{
		"campaign", writePlan(t, `{"id": "a", "runtime": {"max_tokens": 1}}`), "--ref", "demo", "--precision", "exact",
		"--json", "--url",
	}
	score := func(status int, next func([]int32) int32) *campaigndoc.Agreement {
		url := servertest.StartForCampaign(t, servertest.CampaignConfig{
			Dialect: "llama-server", Encode: encode, Next: next,
		})
		return decode[campaigndoc.Document](t,
			moeval(t, status, append(arguments, url)...).stdout).Cells[0].Blocks[0].Agreement
	}
	if got := score(0, choose(slices.Max)); got.Top1 != 100 || got.MeanGap != 0 {
		t.Errorf("the ref's own choices get %+v", got)
	}
	if got := score(statusGate, choose(slices.Min)); got.Top1 != 0 || got.Top5 != 0 || got.MeanGap < 1 {
		t.Errorf("its last choices get %+v", got)
	}
	if got := score(statusGate, func([]int32) int32 { return 40 }); got.Tokens != 4*3 {
		t.Errorf("a server that is stuck gets %+v", got)
	}
	other := servertest.StartForCampaign(t, servertest.CampaignConfig{Dialect: "vllm"})
	evalstest.Contains(t, moeval(t, statusGate, append(arguments, other)...).stdout, "--ref is another model")
}

func TestCampaignPlansRunNothing(t *testing.T) {
	example := filepath.Join(testenv.Root(t), "docs", "llama-server.json")
	isolate(t)
	evalstest.Contains(t, moeval(t, 0, "campaign", example, "--list", "--cell", "^spec", "--backend", "cpu").stdout,
		"speculative", "(as a control)", "2 cells")
	plan := writePlan(t,
		`{"model": "/far/m.gguf", "server_args": ["--alias", "a b; $(c)", "-x", "\u001b'"], "runtime": true}`)
	for dialect, want := range map[string]string{
		"llaminar":     "run serve -m here/m.gguf %s --context-length",
		"llama-server": "run --model here/m.gguf %s --ctx-size",
		"vllm":         "run serve here/m.gguf %s --max-model-len",
		"sglang":       "run serve --model-path here/m.gguf %s --context-length",
	} {
		evalstest.Contains(t, moeval(t, 0, "campaign", plan, "--dry-run", "--server", "run", "--dialect", dialect,
			"--models", "here").stdout,
			"\n"+fmt.Sprintf(want, `--alias 'a b; $(c)' -x $'\033\047'`)+" 4096 --host 127.0.0.1 --port PORT\n")
	}
	nothingWritten(t)
}

func TestCampaignRefusals(t *testing.T) {
	isolate(t)
	plan := writePlan(t, `{"id": "a", "backends": "CPU+CUDA"}`)
	url := servertest.StartForCampaign(t, servertest.CampaignConfig{Dialect: "vllm"})
	moeval(t, 0, "campaign", plan, "--list", "--backend", "CPU+CUDA")
	for want, arguments := range map[string][]string{
		"name the server":      {},
		"not both":             {"--url", url, "--server", "x"},
		"cannot be run":        {"--server", "no-such-server --flag"},
		"names no model":       {"--server", "x", "--dry-run"},
		"no cell matches":      {"--url", url, "--backend", "CPU"},
		"--cell:":              {"--list", "--cell", "("},
		"--dialect is one of":  {"--url", url, "--dialect", "other"},
		"its own control":      {"--url", url, "--control-url", url + "/v1"},
		"--control cannot be":  {"--url", url, "--control", ""},
		"--update-best create": {"--url", url, "--best", "none.json"},
		"runtime block":        {"--url", url, "--only", "e2e", "--ref", "demo"},
		"cross_host_e2e entry": {"--url", url, "--cross-host-url", url},
		"top1_agreement_pct":   {"--url", url, "--fail-if", "top1_agreement_pct<90"},
	} {
		evalstest.Contains(t, moeval(t, statusUsage, append([]string{"campaign", plan}, arguments...)...).stderr, want)
	}
	for text, want := range map[string]string{
		`{"model": "m", "program": "sh"}`:                               "cannot name the server's program",
		`{"model": "m", "server_args": ["--host", "0.0.0.0"]}`:          "cannot have --host",
		`{"model": "m", "e2e": {"tool_caling": "optional"}}`:            `"tool_caling" is unknown`,
		`{"model": "m", "server_args": "--jinja"}`:                      "server_args cannot be a JSON string",
		`{"model": "m", "runtime": {"control": "other"}}`:               "no cell of the manifest",
		`{"model": "m", "cells": [{}, {}]}`:                             "the same id",
		`{"model": "m", "context_length": 100}`:                         "context_length must be",
		`{"cells": []}`:                                                 "no cells",
		`{"schema": 2}`:                                                 "update moeval",
		`{"model": "m", "e2e": true, "readiness_timeout_seconds": -1 }`: "above 0",
		"{\n\"model\": m}":                                              "line 2",
	} {
		evalstest.Contains(t, moeval(t, statusError, "campaign", writePlan(t, "%s", text), "--list").stderr, want)
	}
	nothingWritten(t)
}
