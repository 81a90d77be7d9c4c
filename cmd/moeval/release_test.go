package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/plots"
	"github.com/moeval/moeval/results"
)

// surface lists what programs may rely on: commands, flags, exit statuses and JSON keys.
func surface(t *testing.T) (lines []string) {
	lines = append(lines, fmt.Sprintf("status done %d, error %d, usage %d, gate %d, interrupted %d",
		statusDone, statusError, statusUsage, statusGate, statusInterrupted))
	for _, command := range newRoot(nil).Commands() {
		lines = append(lines, "command "+command.Name())
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			lines = append(lines,
				strings.TrimSpace(fmt.Sprintf("flag %s --%s %s %s",
					command.Name(), flag.Name, flag.Value.Type(), flag.DefValue)))
		})
	}
	for _, document := range schemas() {
		text, err := document.Published()
		evalstest.Must(t, err)
		root := decode[map[string]any](t, string(text))
		definitions, _ := root["$defs"].(map[string]any)
		lines = append(lines, keysOf("key "+document.Name, root, definitions)...)
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

// The Go names that the manual shows.
var (
	_ func(string) (results.Folder, error) = results.Read
	_ func(results.Folder, string) error   = plots.Draw
	_                                      = results.Block{}.Divergence == nil
)

// keysOf gives a line for each key below a node of a schema, with its types. It follows references into definitions,
// so that the names of those are no part of the promise.
func keysOf(path string, node any, definitions map[string]any) (lines []string) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			lines = append(lines, keysOf(path, item, definitions)...)
		}
	case map[string]any:
		for word, value := range node {
			switch word {
			case "$defs":
			case "$ref":
				name := strings.TrimPrefix(value.(string), "#/$defs/")
				lines = append(lines, keysOf(path, definitions[name], definitions)...)
			case "properties", "patternProperties":
				for name, member := range value.(map[string]any) {
					line := path + "." + name
					if described, _ := member.(map[string]any); described["type"] != nil {
						line += fmt.Sprint(" ", described["type"])
					}
					lines = append(lines, line)
					lines = append(lines, keysOf(path+"."+name, member, definitions)...)
				}
			default:
				lines = append(lines, keysOf(path, value, definitions)...)
			}
		}
	}
	return lines
}

// The list only grows: MOEVAL_PIN=1 adds what is new, and nothing removes a line.
func TestWhatWasReleasedIsKept(t *testing.T) {
	const path = "testdata/released.txt"
	pinned, now := strings.FieldsFunc(readText(t, path), func(r rune) bool { return r == '\n' }), surface(t)
	for _, line := range pinned {
		if _, kept := slices.BinarySearch(now, line); !kept {
			t.Errorf("a release has promised this, and it is gone or changed: %s", line)
		}
	}
	added := slices.DeleteFunc(now, func(line string) bool { return slices.Contains(pinned, line) })
	if os.Getenv("MOEVAL_PIN") != "" {
		evalstest.Must(t, os.WriteFile(path,
			[]byte(strings.Join(slices.Sorted(slices.Values(append(pinned, added...))), "\n")+"\n"), 0o600))
	} else if len(added) > 0 {
		t.Errorf("if these are meant as promises, run this test with MOEVAL_PIN=1:\n%s", strings.Join(added, "\n"))
	}
}

// ofProblemsAlone matches the keys of AIME's probe that the release took the code passages into as well.
var ofProblemsAlone = regexp.MustCompile(`aime2025_benchmark\.(top[15]_|[a-z0-9]+_kld|rms_|strata_|worst_tokens|` +
	`checkpoint_layers\.\d+\.(tiers|[a-z]+_cos))`)

// releasedFigures returns what a merge must give, by key. The probe's headline is what the release called math.
func releasedFigures(t *testing.T, path string) map[string]string {
	figures := map[string]string{}
	for _, line := range evalstest.Timeless(t, evalstest.Read(t, path)) {
		key, value, _ := strings.Cut(line, " = ")
		if strings.Contains(key, ".math_mean_kld") || strings.Contains(key, ".math_top1_") {
			figures[strings.Replace(key, ".math_", ".", 1)] = value
		}
		if !ofProblemsAlone.MatchString(key) || !strings.Contains(path, "version-1") {
			figures[key] = value
		}
	}
	return figures
}

// The samples are released files. Never rewrite them. Each whole.json is the uncut run's result.
func TestStoredShardsMerge(t *testing.T) {
	for _, version := range []string{"version-1", "version-2"} {
		t.Run(version, func(t *testing.T) { mergesStoredShards(t, version) })
	}
}

func mergesStoredShards(t *testing.T, version string) {
	samples, _ := filepath.Abs(filepath.Join("testdata", version))
	isolate(t)
	for _, name := range []string{"suite", "generate", "layers", "prune", "experts"} {
		dir := filepath.Join(samples, name)
		got := evalstest.Timeless(t, []byte(moeval(t, 0, "merge", dir+"/0", dir+"/1", "--json", "--out", name).stdout))
		values := map[string]string{}
		for _, line := range got {
			key, value, _ := strings.Cut(line, " = ")
			values[key] = value
		}
		for key, want := range releasedFigures(t, dir+"/whole.json") {
			// Another processor may round the statistics otherwise.
			a, _ := strconv.ParseFloat(values[key], 64)
			if b, err := strconv.ParseFloat(want, 64); values[key] != want &&
				(err != nil || values[key] == "" || math.Abs(a-b) > 1e-9*math.Abs(b)) {
				t.Errorf("%s: %s is %q, not %q", name, key, values[key], want)
			}
		}
	}
}

func TestAStoredUnfinishedRunResumes(t *testing.T) {
	t.Run("version-1", func(t *testing.T) { resumesStoredRun(t, "version-1", "the comparison resumes after layer") })
	t.Run("version-2", func(t *testing.T) { resumesStoredRun(t, "version-2", "the comparison resumes with 2 of") })
}

func resumesStoredRun(t *testing.T, version, told string) {
	sample, _ := filepath.Abs(filepath.Join("testdata", version, "unfinished"))
	isolate(t)
	evalstest.Must(t, os.CopyFS("run", os.DirFS(sample)))
	arguments := decode[results.Run](t, readText(t, "run", "run.json")).Arguments
	resumed := moeval(t, 0, arguments...)
	evalstest.Contains(t, resumed.stderr, "the calibration resumes with", told)
	got := decode[results.Document](t, resumed.stdout).KLD
	want := decode[results.Document](t, moeval(t, 0, append(arguments, "--force")...).stdout).KLD
	if math.Abs(got.MeanKLD/want.MeanKLD-1) > 1e-4 { // the sample may be from another instruction set
		t.Errorf("got %v, want %v", got.MeanKLD, want.MeanKLD)
	}
	// That sample's finished sequences lack the ref's confidences, and the rest must not stand for them.
	if version == "version-2" && got.ByConfidence != nil || want.ByConfidence == nil || got.ByPosition == nil {
		t.Errorf("the resumed run has the bins %v and %v", got.ByPosition, got.ByConfidence)
	}
}
