package main

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/results"
)

func TestStreamingFromATroubledHub(t *testing.T) {
	ref := modeltest.Folder(t, "mixtral").WriteFolder(3)
	gguf := modeltest.GGUF(t, "mixtral").WriteGGUF()
	data := modeltest.Oracle(t, "mixtral", "data.jsonl")
	t.Chdir(t.TempDir())
	server := testenv.NewHub(t)
	server.AddModelFolder("org/ref", ref)
	server.AddModel("org/coder", map[string][]byte{"model-Q8_0.gguf": evalstest.Read(t, gguf)})
	server.Gate("org/ref", "secret")
	t.Setenv("HF_TOKEN", "secret")
	var count atomic.Int64
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Range") == "" {
			return false
		}
		switch count.Add(1) % 5 {
		case 1:
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusTooManyRequests)
			return true
		case 2:
			server.Drop(2, 1000)
		}
		return false
	})
	arguments := []string{
		"kld", "--ref", "org/ref", "--coder", "org/coder:Q8_0", "--coder", "quant:Q4_0", "--data", data, "--ctx", "32",
		"--json",
	}
	streamed := moeval(t, 0, append(arguments, "--stream", "--out", "streamed")...)
	if entries, _ := os.ReadDir(server.Cache); len(entries) > 0 || count.Load() < 10 {
		t.Errorf("after %d requests for ranges the cache holds %v", count.Load(), entries)
	}
	if requests := server.Requests(); !slices.ContainsFunc(requests,
		func(r testenv.HubRequest) bool { return r.Storage }) ||
		slices.ContainsFunc(requests, func(r testenv.HubRequest) bool { return r.Storage && r.Authorization != "" }) {
		t.Error("the token reached the second host, or nothing did")
	}

	server.Intercept(nil)
	local := moeval(t, 0, append(arguments, "--out", "local")...)
	evalstest.SameLines(t, "the streamed run", evalstest.Timeless(t, []byte(streamed.stdout)),
		evalstest.Timeless(t, []byte(local.stdout)))
	fingerprint := func(dir string) string {
		return decode[results.Run](t, readText(t, filepath.Join(dir, "run.json"))).Fingerprints.Ref
	}
	if fingerprint("streamed") != fingerprint("local") {
		t.Error("the fingerprints differ")
	}
	before := len(server.Requests())
	moeval(t, 0, append(arguments, "--stream")...)
	readsWeights := func(r testenv.HubRequest) bool {
		return strings.Contains(r.Path, "resolve") || r.Storage
	}
	if slices.ContainsFunc(server.Requests()[before:], readsWeights) {
		t.Error("what had been downloaded was streamed")
	}
}
