package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/results"
)

// saved runs a command to its end, and reads its folder.
func saved(t *testing.T, arguments ...string) (results.Folder, outcome) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "run")
	printed := moeval(t, 0, append(slices.Clone(arguments), "--out", dir)...)
	content, err := results.Read(dir)
	evalstest.Must(t, err)
	return content, printed
}

func textsOf(content results.Folder, model string) (texts []string) {
	for _, sample := range content.Samples {
		if sample.Model == model && sample.Response != nil {
			texts = append(texts, *sample.Response)
		}
	}
	return texts
}

func asJSON(t *testing.T, value any) string {
	text, err := json.Marshal(value)
	evalstest.Must(t, err)
	return string(text)
}

func onDemo(command, coder string, more ...string) []string {
	return append([]string{command, "--ref", "demo", "--coder", coder, "--data", "sample"}, more...)
}

func TestGenerateWithTheBuiltInEngine(t *testing.T) {
	isolate(t)
	usual := []string{"--mode", "generate", "--max-tokens", "20", "--samples", "2", "--temperature", "1.5"}
	content, printed := saved(t, onDemo("aime2025", "demo", append(usual, "--limit", "3")...)...)
	block, texts := content.Document.AIME, textsOf(content, "ref")
	if len(texts) != 6 || !slices.Equal(texts, textsOf(content, "coder")) || texts[0] == texts[1] ||
		block.Mode != "generate" || block.MeanKLD != 0 {
		t.Errorf("a model against itself wrote %q and %q, with a KLD of %v",
			texts, textsOf(content, "coder"), block.MeanKLD)
	}
	evalstest.Contains(t, printed.stdout, "generate")
	evalstest.Contains(t, asJSON(t, content.Run.Settings), `"mode":"generate"`, `"samples":2`, `"max-tokens":20`,
		`"temperature":1.5`, `"top-p":0.95`, `"ctx":1024`)

	// Exactly the tokens of each problem's first response are scored.
	var want, got [][2]int
	for _, sample := range content.Samples {
		for position := 0; sample.Model == "ref" && sample.Sample == 0 &&
			position < *sample.CompletionTokens; position++ {
			want = append(want, [2]int{
				slices.IndexFunc(content.Document.AIMEProblems,
					func(p results.AIMEProblem) bool { return p.ID == sample.ID }), *sample.PromptTokens + position,
			})
		}
	}
	for _, token := range content.Tokens {
		got = append(got, [2]int{int(token.Sequence), int(token.Position)})
	}
	if len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("scored %v, want %v", got, want)
	}

	fewer, _ := saved(t, onDemo("aime2025", "quant:Q2_0", append(usual, "--limit", "1", "--threads", "1")...)...)
	if !slices.Equal(textsOf(fewer, "ref"), texts[:2]) || fewer.Document.AIME.MeanKLD <= 0 {
		t.Errorf("alone, the first problem has %q, with a KLD of %v",
			textsOf(fewer, "ref"), fewer.Document.AIME.MeanKLD)
	}
	reseeded, _ := saved(t, onDemo("aime2025", "demo",
		append(usual, "--limit", "1", "--seed", "1")...)...)
	if slices.Equal(textsOf(reseeded, "ref"), texts[:2]) {
		t.Error("--seed changes nothing")
	}
}

func TestGreedyResponsesAreTheRefsTopTokens(t *testing.T) {
	isolate(t)
	content, _ := saved(t, onDemo("aime2025", "quant:Q4_0", "--mode", "generate", "--max-tokens", "16", "--temperature",
		"0", "--limit", "2", "--precision", "exact")...)
	if generation := content.Document.AIME.Generation; generation.Samples != 1 || generation.Parting == nil ||
		len(content.Tokens) == 0 {
		t.Errorf("got %+v", generation)
	}
	for _, token := range content.Tokens {
		if token.Token != token.RefTop1 {
			t.Errorf("got %+v", token)
		}
	}
}

func TestATemplateThatOpensTheThinking(t *testing.T) {
	model := filepath.Join(t.TempDir(), "model")
	evalstest.Must(t, os.CopyFS(model, os.DirFS(filepath.Join(testenv.Root(t), "engine", "demo", "model"))))
	template := "{{ messages[0].content }}{% if enable_thinking %}<think>\n{% endif %}"
	evalstest.Must(t, os.WriteFile(filepath.Join(model, "chat_template.jinja"), []byte(template), 0o644))
	isolate(t)
	for _, thinking := range []string{"on", "off"} {
		content, _ := saved(t, "aime2025", "--ref", model, "--coder", "quant:Q8_0", "--data", "sample", "--limit", "1",
			"--mode", "generate", "--samples", "1", "--max-tokens", "8", "--thinking", thinking)
		if got := content.Samples[0]; strings.HasPrefix(*got.Response, "<think>") != (thinking == "on") ||
			strings.Contains(got.Reason, "thinking") != (thinking == "on") {
			t.Errorf("with thinking %s: %s", thinking, asJSON(t, got))
		}
	}
}

func TestLongBenchOnTheSample(t *testing.T) {
	isolate(t)
	content, printed := saved(t, onDemo("longbench", "quant:Q4_0", "--max-tokens", "6", "--ctx", "100")...)
	block := content.Document.LongBench
	if block.Task.CutPrompts == 0 || len(block.Task.Groups) < 2 || len(block.Task.Headlines) == 0 ||
		block.ScoredTokens == 0 {
		t.Errorf("got %+v", block.Task)
	}
	for _, sample := range content.Samples {
		if *sample.PromptTokens > 94 || *sample.PromptTokens < 60 {
			t.Errorf("%s has a prompt of %d tokens", sample.ID, *sample.PromptTokens)
		}
	}
	evalstest.Contains(t, printed.stderr, "lost their middle")
}

func TestWrongUsageOfBenchmarks(t *testing.T) {
	isolate(t)
	generate := func(more ...string) []string {
		return onDemo("aime2025", "demo", append(more, "--mode", "generate")...)
	}
	const server = "http://127.0.0.1/v1" // never reached: the flags are refused first
	for phrase, arguments := range map[string][]string{
		"--samples has no use":    onDemo("aime2025", "demo", "--samples", "2"),
		"--no-sandbox has no use": onDemo("livecodebench", "demo", "--no-sandbox"),
		"--retries is for":        generate("--retries", "1"),
		"--top-logprobs is for":   onDemo("kld", "demo", "--top-logprobs", "5"),
		"use --mode generate":     onDemo("aime2025", server, "--mode", "probe"),
		"apart":                   onDemo("suite", server),
		"--top-logprobs must":     onDemo("kld", server, "--top-logprobs", "4"),
		"time above 0":            onDemo("kld", server, "--request-timeout", "0"),
		"longbench is generate":   onDemo("longbench", "demo", "--mode", "probe"),
		"--samples must":          generate("--samples", "0"),
		"--temperature":           generate("--temperature", "NaN"),
		"--top-p":                 generate("--top-p", "0"),
		"--thinking":              generate("--thinking", "yes"),
		"last year":               onDemo("livecodebench", "demo", "--window", "last year"),
		"name its benchmark":      onDemo("suite", "demo", "--data", "a.jsonl"),
		"no_such_key":             generate("--fail-if", "no_such_key>1"),
		"grade takes one of":      {"grade", "qasper", "--responses", "a"},
		"--responses":             {"grade", "aime2025"},
		"is for grade longbench":  {"grade", "aime2025", "--responses", "a", "--task", "lcc"},
	} {
		if got := moeval(t, 2, arguments...); !strings.Contains(got.stderr, phrase) {
			t.Errorf("%v: %s", arguments, got.stderr)
		}
	}
	evalstest.Contains(t, moeval(t, 1, generate("--memory", "1M")...).stderr, "--memory")
	evalstest.Contains(t, moeval(t, 1, generate("--ctx", "12")...).stderr, "no room")
	evalstest.Contains(t, moeval(t, 1,
		onDemo("livecodebench", "demo", "--mode", "generate", "--python", "./no-such-python")...).stderr, "moeval: ")
	nothingWritten(t)
}

func TestTheRefsResponsesComeFromItsCache(t *testing.T) {
	isolate(t)
	with := func(coder string, more ...string) []string {
		return onDemo("aime2025", coder,
			append(more, "--mode", "generate", "--samples", "2", "--max-tokens", "8", "--limit", "3")...)
	}
	moeval(t, 0, with("quant:Q4_0", "--out", "plain")...)
	moeval(t, 0, with("quant:Q8_0", "--ref-cache", "cache", "--ref-cache-layers")...)
	printed := moeval(t, 0, with("quant:Q4_0", "--ref-cache", "cache", "--out", "cached")...)
	evalstest.Contains(t, printed.stderr, "responses are read from cache", "outputs are read from cache")
	evalstest.SameLines(t, "the cached run", measured(t, "cached"), measured(t, "plain"))

	layers, _ := filepath.Glob("cache/*.layers/2")
	evalstest.Must(t, os.Truncate(layers[0], 100))
	again := with("quant:Q4_0", "--ref-cache", "cache", "--out", "again")
	evalstest.Contains(t, moeval(t, statusError, again...).stderr, "is damaged", "it is removed")
	moeval(t, 0, again...)
	evalstest.SameLines(t, "after a damaged file", measured(t, "again"), measured(t, "plain"))

	if told := moeval(t, 0, with("quant:Q4_0", "--ref-cache", "cache", "--seed", "1")...).stderr; strings.Contains(told,
		"responses are read") {
		t.Error(told)
	}
}
