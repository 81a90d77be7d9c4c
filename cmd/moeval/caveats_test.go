package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results"
)

// oneLine undoes the wrapping of a summary and the escapes of Markdown.
func oneLine(text string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(text, `\`, "")), " ")
}

// caveatsIn returns those of a folder's result.json, or of its last row.
func caveatsIn(t *testing.T, dir string) []string {
	type document struct{ Caveats []string }
	text := readText(t, dir, "result.json")
	if !strings.HasPrefix(text, "[") {
		return decode[document](t, text).Caveats
	}
	rows := decode[[]document](t, text)
	return rows[len(rows)-1].Caveats
}

// carries checks that a caveat is in a folder's result, in both its reports and in what was printed.
func carries(t *testing.T, dir, stdout, phrase string) {
	t.Helper()
	for where, text := range map[string]string{
		"caveats": strings.Join(caveatsIn(t, dir), "\n"), "the summary": stdout,
		"report.md": readText(t, dir, "report.md"), "report.html": readText(t, dir, "report.html"),
	} {
		if !strings.Contains(oneLine(text), phrase) {
			t.Errorf("%s: %s lacks %q", dir, where, phrase)
		}
	}
}

func TestEveryCommandsCaveatsGoWithItsFigures(t *testing.T) {
	short := isolate(t)
	manifest := `{"schema": 1, "cells": [{"id": "a", "model": "m.gguf"}, {"id": "b", "model": "m.gguf"}]}`
	evalstest.Must(t, os.WriteFile("manifest.json", []byte(manifest), 0o600))
	evalstest.Must(t, os.WriteFile("responses.jsonl", []byte(`{"id": "SAMPLE_P01", "response": "\\boxed{1}"}`), 0o600))
	for _, shard := range []string{"0", "1"} {
		moeval(t, 0, short("--shard", shard+"/2", "--out", "shard"+shard)...)
	}
	brief := []string{"--ref", "demo", "--limit", "1", "--ctx", "32"}
	for _, c := range []struct {
		phrase    string
		arguments []string
		compared  bool
	}{
		{"so they are rough", short(), true},
		{"so they are rough", []string{"merge", "shard0", "shard1"}, true},
		{"lost their middle", append([]string{"aime2025", "--coder", "demo", "--data", "sample"}, brief...), true},
		{"profiled on the built-in sample", append([]string{"experts"}, brief...), false},
		{"ranked on the built-in sample", append([]string{"prune", "--keep", "8", "--rubric", "none"}, brief...), true},
		{"over those alone", []string{"grade", "aime2025", "--data", "sample", "--responses", "responses.jsonl"}, true},
		{"measured on the built-in sample", []string{
			"kv", "--ref", "demo", "--contexts", "64", "--sequences", "1",
			"--skip", "instruction,arithmetic,passkey,longbench",
		}, true},
	} {
		out := c.arguments[0]
		carries(t, out, moeval(t, 0, append(c.arguments, "--out", out)...).stdout, c.phrase)
		if c.compared {
			carries(t, "of-"+out, moeval(t, 0, "compare", out, "--out", "of-"+out).stdout, c.phrase)
		}
	}
	planned := moeval(t, 0, "campaign", "manifest.json", "--url", "http://127.0.0.1:1/v1",
		"--dry-run", "--out", "campaign")
	carries(t, "campaign", planned.stdout, "are put to the one server")
}

func TestACaveatGoesWithItsOwnCoder(t *testing.T) {
	model := modeltest.Folder(t, "qwen3_moe")
	ref := model.Write()
	model.Config["flavour"] = "odd"
	odd := model.Write() + string(filepath.Separator)
	isolate(t)
	const phrase = "ignoring unknown settings: flavour"
	printed := moeval(t, 0, "kld", "--ref", ref, "--coder", odd, "--coder", "quant:Q8_0", "--coder", "prune:50%",
		"--limit", "8", "--ctx", "16", "--out", "run")
	carries(t, "run", printed.stdout, phrase)
	if card := readText(t, "run", "report.md"); strings.Contains(card, filepath.Dir(filepath.Clean(odd))) {
		t.Errorf("the card names a local path:\n%s", card)
	}

	coders := decode[results.Run](t, readText(t, "run", "run.json")).Coders
	dir := func(index int) string { return filepath.Join("run", coders[index].Folder) }
	if got := caveatsIn(t, dir(0)); !slices.Equal(got, []string{odd + ": " + phrase}) {
		t.Errorf("the odd coder has %q", got)
	}
	if got := caveatsIn(t, dir(1)); got == nil || len(got) > 0 {
		t.Errorf("the plain coder has %q", got)
	}
	evalstest.Contains(t, strings.Join(caveatsIn(t, dir(2)), "\n"),
		"prune:50%: experts are ranked on the built-in sample")

	// The first release has no key, and every coder's warnings in each one's run.json.
	for index := range 2 {
		rewriteJSON(t, filepath.Join(dir(index), "result.json"), func(document map[string]any) {
			delete(document, "caveats")
		})
		rewriteJSON(t, filepath.Join(dir(index), "run.json"), func(record map[string]any) {
			record["warnings"] = []string{
				odd + ": " + phrase, "the 99.9 % point of the KLD is rough with 150 scored tokens: it needs 10000",
			}
		})
	}
	moeval(t, 0, "compare", dir(0), dir(1), "--out", "both")
	moeval(t, 0, "compare", dir(1), "--out", "plain")
	both, plain := caveatsIn(t, "both"), caveatsIn(t, "plain")
	if !slices.Equal(both, []string{odd + ": " + phrase}) || len(plain) > 0 {
		t.Errorf("both have %q, and the plain coder has %q", both, plain)
	}
}

func rewriteJSON(t *testing.T, path string, edit func(map[string]any)) {
	object := decode[map[string]any](t, readText(t, path))
	edit(object)
	writeText(t, path, asJSON(t, object))
}

func TestWhatIsHarmlessIsNoCaveat(t *testing.T) {
	isolate(t)
	demo := moeval(t, 0, "demo", "--out", "first")
	if strings.Contains(demo.stderr, "warning") || strings.Contains(demo.stdout, "Caveats") {
		t.Errorf("the demo warns:\n%s%s", demo.stderr, demo.stdout)
	}
	unused := moeval(t, 0, "kld", "--ref", "demo", "--coder", "demo", "--limit", "8", "--ctx", "16",
		"--calibration", "sample", "--out", "second")
	evalstest.Contains(t, unused.stderr, "--calibration is not used")
	if got := caveatsIn(t, "second"); len(got) > 0 {
		t.Errorf("an unused flag gives the caveats %q", got)
	}
}

func TestThePrecisionFastIsACaveat(t *testing.T) {
	short := isolate(t)
	for precision, want := range map[string]bool{"fast": true, "auto": false} {
		moeval(t, 0, short("--precision", precision, "--out", precision)...)
		for _, text := range []string{readText(t, precision, "report.md"), moeval(t, 0, "compare", precision).stdout} {
			if strings.Contains(text, "rounds activations") != want {
				t.Errorf("under %s: %s", precision, text)
			}
		}
	}
}

func TestAProfileHandsOnItsCaveats(t *testing.T) {
	short := isolate(t)
	moeval(t, 0, "experts", "--ref", short()[2], "--limit", "2", "--ctx", "16", "--out", "experts")
	printed := moeval(t, 0, short("--profile", "experts", "--json")...).stdout
	caveats := decode[struct{ Caveats []string }](t, printed).Caveats
	evalstest.Contains(t, strings.Join(caveats, "\n"), "the profile: experts are profiled on the built-in sample")
}
