package main

import (
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/saving"
	"github.com/moeval/moeval/engine/server"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/kv"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/hub"
	"github.com/moeval/moeval/internal/machine"
	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/plots"
	"github.com/moeval/moeval/results"
	campaigndoc "github.com/moeval/moeval/results/campaign"
	"github.com/moeval/moeval/results/compare"
	expertsdoc "github.com/moeval/moeval/results/experts"
	"github.com/moeval/moeval/results/gate"
)

// FuzzFlagValues gives one text to every parser of a flag's value. None of them opens a connection.
func FuzzFlagValues(f *testing.F) {
	for _, text := range []string{
		"mean_kld>0.05", "layers.*.kld <= 1e-3", "1.5GiB", "2/3", "0-3,15", "org/name@refs/pr/1:Q4_K_M",
		"http://[::1]:8000/v1/completions#model",
		"default", "mine=exact+read=envelope:256:1024:4", "codec=q4_0+rotate=on+tail=packed+storage=learned:2",
	} {
		f.Add(text)
	}
	document := map[string]any{"mean_kld": 0.1, "name": "a", "none": nil, "layers": []any{map[string]any{"kld": 1}}}
	f.Fuzz(func(t *testing.T, text string) {
		testenv.Bound(t)
		if condition, err := gate.Parse(text); err == nil {
			if failure, err := condition.Evaluate(document); failure != "" && err != nil {
				t.Errorf("the gate both holds and is refused: %v", err)
			}
		}
		if size, err := machine.ParseBytes(text); err == nil && size < 0 {
			t.Errorf("the size is %d", size)
		}
		if shard, err := task.ParseShard(text); err == nil && (!shard.Cut() || !shard.Owns(shard.Index)) {
			t.Errorf("the shard is %v", shard)
		}
		if layers, err := parseLayers(text); err == nil && (len(layers) == 0 || !slices.IsSorted(layers)) {
			t.Errorf("the layers are %v", layers)
		}
		if name, ok := hub.ParseName(text); ok &&
			(name.String() != text || !filepath.IsLocal(filepath.Join(name.Repository, name.Revision))) {
			t.Errorf("the name is %+v", name)
		}
		if _, err := server.Parse(text); err == nil && strings.Contains(strings.Split(text, "#")[0], "@") {
			t.Error("a URL may hold credentials")
		}
		profiles, _ := kv.ParseProfiles(strings.Split(text, ","))
		for _, own := range profiles {
			if again, err := kv.ParseProfiles([]string{own.Settings.String()}); err != nil ||
				again[0].Settings != own.Settings {
				t.Errorf("%s does not read back: %v, %v", own.Settings, again, err)
			}
		}
	})
}

type savedProgress struct {
	Layer  int                `saved:"Layer"`
	Sums   []float64          `saved:"Sums"`
	Labels map[string][]int32 `saved:"Labels"`
}

// FuzzSavedFiles puts its data in the place of one file of a run's folder, or gives it as a file of its own.
func FuzzSavedFiles(f *testing.F) {
	const document, progress = "document.json", "progress"
	names := []string{results.RunFile, results.ResultFile, results.TokensFile, results.SamplesFile, document, progress}
	root, dir := testenv.Root(f), f.TempDir()
	add := func(name, path string) []byte {
		data, err := os.ReadFile(path)
		evalstest.Must(f, err)
		f.Add(uint8(slices.Index(names, name)), data)
		return data
	}
	stored, originals := filepath.Join(root, "results", "testdata", "version-1-generate"), map[string][]byte{}
	for _, name := range names[:4] {
		originals[name] = add(name, filepath.Join(stored, name))
	}
	evalstest.Must(f, os.CopyFS(dir, os.DirFS(stored)))
	documents, _ := filepath.Glob(filepath.Join("testdata", "documents", "*"))
	for _, path := range append(documents, filepath.Join(root, "results", "compare", "testdata", "comparison-1.json")) {
		add(document, path)
	}
	for _, text := range []string{
		`{"model": "a.gguf", "context_length": 512, "cells": [{"id": "a", "e2e": true, "runtime": {"max_tokens": 8}},
			{"id": "b", "benchmark": {}}]}`,
		`{"format_version": 1, "kind": "expert_profile",
			"layers": [{"layer": 0, "top_k": 1, "counts": [1], "saliency_sums": [1], "tiers": [1]}]}`,
	} {
		f.Add(uint8(slices.Index(names, document)), []byte(text))
	}
	evalstest.Must(f, saving.Write(filepath.Join(dir, progress), false,
		savedProgress{1, []float64{2}, map[string][]int32{"a": {3}}}, []byte("data")))
	add(progress, filepath.Join(dir, progress))

	f.Fuzz(func(t *testing.T, place uint8, data []byte) {
		testenv.Bound(t)
		name := names[int(place)%len(names)]
		path := filepath.Join(dir, name)
		if end := len(data) - crc32.Size; name == progress && end > 0 { // or nothing would get past the checksum
			data = binary.LittleEndian.AppendUint32(data[:end:end],
				crc32.Checksum(data[:end], crc32.MakeTable(crc32.Castagnoli)))
		}
		evalstest.Must(t, os.WriteFile(path, data, 0o600))
		defer func() { evalstest.Must(t, os.WriteFile(path, originals[name], 0o600)) }()
		var err error
		switch name {
		case progress:
			err = saving.Read(path, &savedProgress{}, make([]byte, 4))
		case document:
			_, _ = campaigndoc.ReadManifest(path)
			_, _ = expertsdoc.ReadProfile(path)
			err = compareAndShow(t, path)
		case results.TokensFile, results.SamplesFile:
			_, err = results.Read(dir)
		default:
			err = compareAndShow(t, dir, stored)
		}
		if err != nil && !strings.Contains(err.Error(), dir) {
			t.Errorf("the error names no file: %v", err)
		}
	})
}

// compareAndShow does what compare does, short of painting the figures.
func compareAndShow(t *testing.T, paths ...string) error {
	inputs, err := compare.Read(newListings(), paths...)
	if err != nil {
		return err
	}
	whole := inputs.Compare()
	plots.Text(whole.Selection(whole.Tables()), plots.Terminal{})
	plots.Markdown(whole.Page())
	_, _ = plots.OfComparison(whole) // what cannot be drawn is only a warning
	_, err = plots.HTML(whole.Page(), nil)
	evalstest.Must(t, err)
	return nil
}
