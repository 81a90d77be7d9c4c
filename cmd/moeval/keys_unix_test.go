//go:build unix

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/server/servertest"
	"github.com/moeval/moeval/evals/evalstest"
)

// Every key of these tests holds this, so that even a part of one is found.
const keyMark = "Zq7"

// keptSecret looks through what a command printed, and all that lies in the working folder.
func keptSecret(t *testing.T, printed outcome) {
	t.Helper()
	texts := filesIn(t, ".")
	texts["stdout"], texts["stderr"] = printed.stdout, printed.stderr
	for name, text := range texts {
		if at := strings.Index(text, keyMark); at >= 0 {
			t.Errorf("%s holds a key: %q", name, text[max(0, at-40):min(len(text), at+20)])
		}
	}
}

func TestACampaignHidesTheKeysThatItsServerGets(t *testing.T) {
	isolate(t)
	t.Setenv("HF_TOKEN", "Zq7-of-the-hub")
	t.Setenv("WANDB_API_KEY", "Zq7-of-another")
	received := evalstest.File(t, "received", "")
	// Its last line has a key where an excerpt of 200 characters ends.
	server := evalstest.File(t, "vllm", fmt.Sprintf(`#!/bin/sh
echo "$@" | tee %q
env
for word; do echo "saw $word."; done
cat "$KEYS" >&2
printf '%%0194d Zq7-first-key' 0
exit 1`, received))
	evalstest.Must(t, os.Chmod(server, 0o700))
	keys := evalstest.File(t, "keys", "Zq7-in-a-file\n")
	t.Setenv("KEYS", keys)
	short := writePlan(t, `{"model": "https://me:Zq7-login@example.invalid/m?token=Zq7-query", "benchmark": true,
		"description": "uses Zq7-first-key",
		"server_args": ["--api-key", "Zq7-first-key", "Zq7b", "--hf-token=Zq7-second",
		"--api-key-file", %q, "-hft"], "cells": [{"server_args": ["Zq7c"]}]}`, keys)
	published := writePlan(t, `{"schema": 1, "cells": [{"configuration": {"id": "a",
		 "model": "https://example.invalid/m?token=Zq7-query",
		"env": {"ANY": "Zq7-env"},
		"benchmark": {"args": ["--api_key", "Zq7-first-key", "--api-key-file", %q]}}}]}`, keys)
	keptSecret(t, moeval(t, 0, "compare", published))
	for _, plan := range []string{published, short} {
		keptSecret(t, moeval(t, 0, "campaign", plan, "--server", server, "--dry-run"))
		keptSecret(t, moeval(t, 0, "campaign", plan, "--list", "--json", "--out", "listed", "--force"))
		keptSecret(t, moeval(t, statusGate, "campaign", plan, "--server", server, "--out", "run", "--force"))
	}
	evalstest.Contains(t, readText(t, received),
		"--api-key Zq7-first-key Zq7b --hf-token=Zq7-second", "-hft Zq7c", "me:Zq7-login@")
	evalstest.Contains(t, readText(t, "run/logs/1-benchmark.log"),
		"--api-key [key] [key] --hf-token=[key]", "HF_TOKEN=[key]")
	keptSecret(t, moeval(t, 0, "campaign", "run/manifest.json", "--list"))
}

func TestKeysThatAServerEchoesAreHidden(t *testing.T) {
	isolate(t)
	t.Setenv("MOEVAL_API_KEY", "Zq7/own&key")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			fmt.Fprint(w, `{"data": [{"id": "m"}], "admin_api_key": "Zq7-admin"}`)
			return
		}
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error": {"message": "neither Zq7\/own\u0026key nor Zq7-listed"}}`)
	}))
	defer server.Close()
	plan := writePlan(t, `{"id": "a", "server_args": ["--api-key", "Zq7-listed"], "benchmark": true}`)
	printed := moeval(t, statusGate, "campaign", plan, "--url", server.URL, "--out", "run")
	keptSecret(t, printed)
	evalstest.Contains(t, printed.stdout, "neither [key] nor [key]")
}

func TestAKeyWithinAResponseIsHiddenAndAStandInIsNot(t *testing.T) {
	isolate(t)
	data := sums(t)
	for key, want := range map[string]string{"Zq7/own&key": "I was sent [key].", "anything": "I was sent anything."} {
		t.Setenv("MOEVAL_API_KEY", key)
		url := servertest.Start(t, servertest.Config{Dialect: "vllm", Reply: func(servertest.Call) servertest.Reply {
			return servertest.Reply{Text: "I was sent " + key + "."}
		}}).URL
		keptSecret(t, moeval(t, 0, "aime2025", "--ref", url, "--coder", url, "--data", data, "--limit", "1",
			"--samples", "1", "--out", "run", "--force"))
		evalstest.Contains(t, readText(t, "run/samples.jsonl"), want)
	}
}

func TestKeysOnTheCommandLineAreNotRepeated(t *testing.T) {
	isolate(t)
	t.Setenv("MOEVAL_API_KEY", "Zq7-own-key")
	for line, status := range map[string]int{
		"kld --ref demo --coder http://127.0.0.1:1/Zq7-own-key/v1":               statusUsage,
		"kld --ref demo --coder http://127.0.0.1:1/v1#m?api_key=Zq7":             statusUsage,
		"kld --ref demo --coder http://me:Zq7@127.0.0.1:1/v1":                    statusError,
		"kld --ref demo --coder me:Zq7@127.0.0.1:1/v1":                           statusError,
		"kld --ref demo --coder demo --data https://example.invalid/a?token=Zq7": statusError,
		"kld --ref demo --coder demo --api-key=Zq7":                              statusUsage,
		"kld --ref demo --coder demo Zq7-own-key":                                statusUsage,
		"inspect http://me:Zq7@127.0.0.1:1/v1":                                   statusError,
	} {
		keptSecret(t, moeval(t, status, strings.Fields(line)...))
	}
}
