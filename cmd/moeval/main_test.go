package main

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results"
)

type outcome struct {
	stdout, stderr string
}

// moeval runs a command in process, and checks its exit status.
func moeval(t *testing.T, status int, arguments ...string) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if got := run(t.Context(), arguments, &stdout, &stderr); got != status {
		t.Fatalf("moeval %s: status %d, want %d\n%s", strings.Join(arguments, " "), got, status, &stderr)
	}
	return outcome{stdout.String(), stderr.String()}
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	evalstest.Must(t, json.Unmarshal([]byte(text), &value))
	return value
}

// isolate moves a test to an empty folder, from which the Hub is out of reach. It returns the arguments of
// a short run.
func isolate(t *testing.T) func(more ...string) []string {
	usual := []string{
		"kld", "--ref", modeltest.Oracle(t, "mixtral", "ref"), "--coder", modeltest.Oracle(t, "mixtral", "coder"),
		"--data", modeltest.Oracle(t, "mixtral", "data.jsonl"), "--ctx", "24", "--limit", "2",
	}
	t.Setenv("HF_HUB_OFFLINE", "1")
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	t.Chdir(t.TempDir())
	return func(more ...string) []string { return overriding(usual, more...) }
}

// overriding adds arguments to others, and drops those flags of the first that take one value and are given again.
func overriding(usual []string, more ...string) (arguments []string) {
	command, _, _ := newRoot(nil).Find(usual)
	for at := 0; at < len(usual); at++ {
		name, dashed := strings.CutPrefix(usual[at], "--")
		flag := command.Flags().Lookup(name)
		if dashed && flag != nil && flag.NoOptDefVal == "" && slices.Contains(more, usual[at]) {
			if _, isList := flag.Value.(pflag.SliceValue); !isList {
				at++ // its value
				continue
			}
		}
		arguments = append(arguments, usual[at])
	}
	return append(arguments, more...)
}

func nothingWritten(t *testing.T) {
	t.Helper()
	if entries, err := os.ReadDir("."); err != nil || len(entries) > 0 {
		t.Errorf("found %v, %v", entries, err)
	}
}

func TestWrongUsage(t *testing.T) {
	short := isolate(t)
	for phrase, arguments := range map[string][]string{
		"unknown command":  {"kdl"},
		"unknown flag":     short("--colour"),
		"name both models": {"kld", "--ref", "demo"},
		"accepts 1 arg":    {"inspect"},
		`"extra"`:          short("extra"),
		"--precision":      short("--precision", "half"),
		"--protocol":       short("--protocol", "vllm"),
		"--ctx":            short("--ctx", "0"),
		"--limit":          short("--limit", "-1"),
		"--threads":        short("--threads", "0"),
		"not a size":       short("--memory", "lots"),
		"--memory must":    short("--memory", "0"),
		"--tiers":          short("--tiers", "NaN,30"),
		"names no file":    short("--data", "wiki="),
		"mean_kld":         short("--fail-if", "mean_kld"),
		"no_such_key":      short("--fail-if", "no_such_key>1"),
		"--mode":           {"demo", "--mode", "guess"},
		"from 3 to":        {"inspect", "demo", "--ctx", "0"},
	} {
		got := moeval(t, 2, arguments...)
		evalstest.Contains(t, got.stderr, phrase, "--help")
		if got.stdout != "" {
			t.Errorf("%v printed %q", arguments, got.stdout)
		}
	}
	nothingWritten(t)
}

func TestErrors(t *testing.T) {
	damaged := modeltest.Folder(t, "mixtral")
	copy(damaged.Tensor("model.norm.weight").Data, []byte{0xc0, 0x7f})
	short := isolate(t)
	t.Setenv(saveVariable, "0") // or a slow machine leaves progress behind
	for phrase, arguments := range map[string][]string{
		"typo.gguf: no such file": short("--coder", "typo.gguf"),
		"typo.txt":                short("--data", "typo.txt"),
		"cannot round":            short("--coder", "quant:Q3"),
		"URL":                     {"inspect", "http://127.0.0.1/v1"},
		"NaN":                     short("--ref", damaged.Write()),
		"--data sample":           {"aime2025", "--ref", "demo", "--coder", "demo"},
		`a\x1b[2J`:                {"inspect", "a\x1b[2J"},
	} {
		got := moeval(t, 1, arguments...)
		evalstest.Contains(t, got.stderr, "moeval: ", phrase)
		if got.stdout != "" || strings.Count(got.stderr, "\n") > 2 {
			t.Errorf("%v printed %q and %q", arguments, got.stdout, got.stderr)
		}
	}
	nothingWritten(t)
}

func TestInterrupt(t *testing.T) {
	short := isolate(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var stdout, stderr bytes.Buffer
	if status := run(ctx, short(), &stdout, &stderr); status != 130 || stdout.Len() > 0 ||
		stderr.String() != "moeval: interrupted\n" {
		t.Errorf("status %d, output %q and %q", status, &stdout, &stderr)
	}
	nothingWritten(t)
}

func TestGates(t *testing.T) {
	short := isolate(t)
	moeval(t, 0, short("--fail-if", "mean_kld>9", "--fail-if", "checkpoint_layers.*.state_cos<0.5", "--fail-if",
		"strata_hot_warm_static_pct>100")...)
	got := moeval(t, 3, short("--coder", "quant:Q8_0", "--fail-if", "mean_kld>0.1", "--out", "gated", "--json")...)
	_, verdict, _ := strings.Cut(got.stderr, "moeval: ")
	evalstest.Contains(t, verdict, "coder: ", "mean_kld")
	if strings.Contains(verdict, "Q8_0") {
		t.Errorf("the coder that passed is blamed: %s", verdict)
	}
	// A failed gate still leaves the results.
	documents := decode[[]results.Document](t, got.stdout)
	saved, err := results.Read(filepath.Join("gated", "quant-Q8_0"))
	if err != nil || len(documents) != 2 || documents[1].Model != "quant:Q8_0" ||
		documents[1].KLD.MeanKLD != saved.Document.KLD.MeanKLD {
		t.Errorf("got %d documents, %v", len(documents), err)
	}
}

func TestOutAndForce(t *testing.T) {
	short := isolate(t)
	result := filepath.Join("out", "result.json")
	first := moeval(t, 0, short("--out", "out", "--json", "--threads", "3", "--seed", "7")...)
	if first.stdout != string(evalstest.Read(t, result)) {
		t.Error("--json is not result.json")
	}
	saved, err := results.Read("out")
	evalstest.Must(t, err)
	settings, err := json.Marshal(saved.Run.Settings)
	evalstest.Must(t, err)
	evalstest.Contains(t, string(settings), `"ctx":24`, `"limit":2`, `"threads":3`, `"seed":7`, `"precision":"auto"`,
		`"protocol":"moeval"`)
	if prints := saved.Run.Fingerprints; len(saved.Tokens) != 46 || prints.Ref == "" || prints.Ref == prints.Coder ||
		prints.TokenIDs == "" || len(prints.Data) != 1 {
		t.Errorf("saved %d tokens and %+v", len(saved.Tokens), prints)
	}

	evalstest.Contains(t, moeval(t, 1, short("--out", "out", "--ctx", "20")...).stderr, "finished run", "--force")
	if first.stdout != string(evalstest.Read(t, result)) {
		t.Error("a refused run changed result.json")
	}

	evalstest.Must(t, os.Remove(result))
	evalstest.Contains(t, moeval(t, 1, short("--out", "out")...).stderr, "unfinished", "seed")
	evalstest.Contains(t, moeval(t, 0, short("--out", "out", "--seed", "7")...).stderr, "unfinished")

	moeval(t, 0, short("--out", "out", "--ctx", "20", "--force")...)
	if got := decode[results.Document](t, string(evalstest.Read(t, result))).KLD.ScoredTokens; got != 38 {
		t.Errorf("after --force the result has %d scored tokens", got)
	}
}

func TestDemo(t *testing.T) {
	isolate(t)
	got := moeval(t, 0, "demo")
	evalstest.Contains(t, got.stdout, "sample", "quant:Q4_0", "probe")
	if strings.ContainsAny(got.stdout+got.stderr, "\x1b\r") {
		t.Error("output that is no terminal has control characters")
	}
	for pattern, want := range map[string]int{"result.json": 1, "run.json": 1, "tokens.parquet": 1, "plots/*.png": 7} {
		if found, _ := filepath.Glob("runs/demo-*/" + pattern); len(found) != want {
			t.Errorf("%s: found %v", pattern, found)
		}
	}
}

func TestDataNames(t *testing.T) {
	isolate(t)
	evalstest.Must(t, os.WriteFile("a=b.txt", nil, 0o644))
	for text, want := range map[string][2]string{
		"wiki=w.txt": {"wiki", "w.txt"}, "w.txt": {"", "w.txt"}, "a=b.txt": {"", "a=b.txt"},
		"x=a=b.txt": {"x", "a=b.txt"}, "split/k=1.txt": {"", "split/k=1.txt"},
	} {
		if got := parseSource(text); got.Domain != want[0] || got.Path != want[1] {
			t.Errorf("%s: got %+v", text, got)
		}
	}
}

func TestVersionAndCompletion(t *testing.T) {
	if got := moeval(t, 0, "--version").stdout; !regexp.MustCompile(`^moeval v\d+\.\d+\.\d+\S*\n$`).MatchString(got) {
		t.Errorf("got %q", got)
	}
	evalstest.Contains(t, moeval(t, 0).stdout, "aime2025", "demo", "inspect", "kld")
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		evalstest.Contains(t, moeval(t, 0, "completion", shell).stdout, "moeval", "__complete")
	}
	evalstest.Contains(t, moeval(t, 0, "__complete", "kld", "--precision", "").stdout, "auto\nexact\nfast\n")
	evalstest.Contains(t, moeval(t, 0, "__complete", "kld", "--protocol", "").stdout, "llama.cpp\n")
}
