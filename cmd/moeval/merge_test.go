package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results/resultstest"
)

// measured lists all that a run's folder holds, except its times and how it was started.
func measured(t *testing.T, dir string) (lines []string) {
	t.Helper()
	evalstest.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(dir, path)
		lines = append(lines, name)
		switch {
		case err != nil:
		case entry.Name() == "result.json" || entry.Name() == "profile.json":
			// A comparison of several coders names their folders.
			lines = append(lines,
				evalstest.Timeless(t, []byte(strings.ReplaceAll(readText(t, path), `"`+dir+"/", `"`)))...)
		case entry.Name() == "samples.jsonl":
			for line := range strings.Lines(readText(t, path)) {
				lines = append(lines, evalstest.Timeless(t, []byte(line))...)
			}
		case entry.Name() == "tokens.parquet":
			lines = append(lines, readText(t, path))
		}
		return err
	}))
	return lines
}

func runShards(t *testing.T, stem string, count int, arguments ...string) (dirs []string) {
	t.Helper()
	for index := range count {
		dirs = append(dirs, fmt.Sprint(stem, "-", index))
		moeval(t, 0, slices.Concat(arguments, []string{"--shard", fmt.Sprint(index, "/", count), "--out", dirs[index],
			"--threads", fmt.Sprint(1 + index%2)})...)
	}
	return dirs
}

func TestMergedShardsEqualTheWholeRun(t *testing.T) {
	for name, line := range map[string]string{
		"kld":       "kld --coder quant:Q4_0 --coder prune:4 --limit 8 --calibration-limit 2",
		"llama.cpp": "kld --coder quant:Q4_0 --protocol llama.cpp --ctx 64 --limit 7",
		"few":       "kld --coder quant:Q4_0 --limit 2",
		"layers":    "layers --coder quant:Q4_0 --attribute --limit 5",
		"suite":     "suite --coder quant:Q4_0 --data sample --limit 4",
		"generate":  "aime2025 --coder quant:Q4_0 --data sample --limit 5 --mode generate --samples 2 --max-tokens 12",
		"longbench": "longbench --coder quant:Q4_0 --data sample --limit 1 --ctx 256 --max-tokens 4",
		"prune": "prune --keep 6,4 --device m5_air --cache-experts 3 --protect 1 --limit 5 --calibration-limit " +
			"2 --max-tokens 2",
		"experts": "experts --limit 10",
	} {
		t.Run(name, func(t *testing.T) {
			isolate(t)
			arguments := append(strings.Fields(line), "--ref", "demo")
			moeval(t, 0, append(arguments, "--out", "whole")...)
			dirs := runShards(t, "part", 3, arguments...)
			moeval(t, 0, "merge", dirs[2], dirs[0], dirs[1], "--out", "merged")
			evalstest.SameLines(t, "the merged run", measured(t, "merged"), measured(t, "whole"))
			resultstest.CheckSchema(t, schemaNamed(t, "shard"), []byte(readText(t, dirs[1], "result.json")))
			warnings := func(dir string) any {
				return decode[map[string]any](t, readText(t, dir, "run.json"))["warnings"]
			}
			if got, want := fmt.Sprint(warnings("merged")), fmt.Sprint(warnings("whole")); got != want {
				t.Errorf("the warnings are %s, not %s", got, want)
			}
		})
	}
}

func TestMergeRefusals(t *testing.T) {
	coder := modeltest.LoadFolder(t, modeltest.Oracle(t, "mixtral", "coder"))
	copied := coder.Write()
	coder.SetValues("model.norm.weight", slices.Repeat([]float32{2}, len(coder.Values("model.norm.weight"))))
	changed, short := coder.Write(), isolate(t)
	with := func(coder string, more ...string) []string {
		arguments := short(more...)
		arguments[slices.Index(arguments, "--coder")+1] = coder
		return arguments
	}
	runShards(t, "a", 2, short()...)
	runShards(t, "three", 3, short()...)
	runShards(t, "exact", 2, short("--precision", "exact")...)
	runShards(t, "changed", 2, with(changed)...)
	runShards(t, "elsewhere", 2, with(copied)...)
	moeval(t, 0, short("--out", "whole")...)
	for _, copyTo := range []string{"unfinished", "damaged", "swapped"} {
		evalstest.Must(t, os.CopyFS(copyTo, os.DirFS("a-1")))
	}
	evalstest.Must(t, os.Remove("unfinished/result.json"))
	evalstest.Must(t, os.Truncate("damaged/shard.bin", 500))
	evalstest.Must(t, os.Rename("changed-0/shard.bin", "swapped/shard.bin"))
	for dirs, want := range map[string]string{
		"three-1":        "2 are missing: 0, 2",
		"a-0 a-1 a-0":    "shard 0/2 is given twice",
		"a-0 three-1":    "not of one run",
		"a-0 exact-1":    "the setting precision",
		"a-0 changed-1":  "the coder's files",
		"a-0 whole":      "a whole run",
		"a-0 unfinished": "unfinished",
		"a-0 damaged":    "is damaged",
		"a-0 swapped":    "does not belong",
		"a-0 absent":     "absent: no such",
	} {
		evalstest.Contains(t,
			moeval(t, statusError, append([]string{"merge", "--out", "out"}, strings.Fields(dirs)...)...).stderr, want)
	}
	evalstest.Contains(t, moeval(t, statusError, "compare", "a-0", "whole").stderr, "moeval merge")
	moeval(t, statusUsage, "merge", "a-0", "a-1", "--out", "a-1", "--force")
	for _, more := range [][]string{{"--shard", "2/2"}, {"--shard", "1"}, {"--shard", ""},
		{"--shard", "0/2", "--fail-if", "mean_kld>1"}} {
		moeval(t, statusUsage, short(more...)...)
	}
	if exists("out") {
		t.Error("a merge that was refused left its folder")
	}
	moeval(t, statusGate, "merge", "a-0", "elsewhere-1", "--fail-if", "mean_kld>0")
}

func TestShardsWithOtherStopTokensDoNotMerge(t *testing.T) {
	model, hybrid := modeltest.Folder(t, "mixtral"), modeltest.Folder(t, "qwen4_exp_text")
	isolate(t)
	endsWith := func(m *modeltest.Model, id int) string {
		m.Config["eos_token_id"], m.Files["generation_config.json"] = id, fmt.Appendf(nil, `{"eos_token_id": %d}`, id)
		return m.Write()
	}
	for index := range 2 {
		shard := []string{
			"--coder", "quant:Q4_0", "--data", "sample", "--limit", "2", "--ctx", "96", "--shard",
			fmt.Sprint(index, "/2"),
		}
		moeval(t, 0, append([]string{"kld", "--ref", endsWith(hybrid, 2+index), "--out", fmt.Sprint("grams-", index)},
			shard...)...)
		moeval(t, 0, append([]string{"aime2025", "--mode", "generate", "--samples", "1", "--max-tokens", "2",
			"--ref", endsWith(model, 40+index), "--out", fmt.Sprint("stops-", index)}, shard...)...)
	}
	evalstest.Contains(t, moeval(t, statusError, "merge", "grams-0", "grams-1").stderr, "the ref's files")
	evalstest.Contains(t, moeval(t, statusError, "merge", "stops-0", "stops-1").stderr, "stop-tokens")
}
