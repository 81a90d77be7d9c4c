package main

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/server/servertest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/results"
)

// demoWith copies the demo model, with some files replaced.
func demoWith(t *testing.T, files map[string]string) string {
	model := filepath.Join(t.TempDir(), "model")
	evalstest.Must(t, os.CopyFS(model, os.DirFS(filepath.Join(testenv.Root(t), "engine", "demo", "model"))))
	for name, text := range files {
		evalstest.Must(t, os.WriteFile(filepath.Join(model, name), []byte(text), 0o644))
	}
	return model
}

func generating(command, ref, coder string, more ...string) []string {
	return append(
		[]string{command, "--ref", ref, "--coder", coder, "--data", "sample", "--limit", "1", "--mode", "generate"},
		more...)
}

func TestAIMEIsSampledAsTheRefSays(t *testing.T) {
	const file = "generation_config.json"
	sampled := demoWith(
		t, map[string]string{file: `{"do_sample": true, "top_k": 20, "min_p": 0.1, "repetition_penalty": 1.1}`})
	greedy := demoWith(t, map[string]string{file: `{"do_sample": false, "temperature": 0.7, "top_k": 50}`})
	isolate(t)
	vllm, plain := servertest.Start(t, servertest.Config{Dialect: "vllm"}), servertest.Start(t, servertest.Config{})
	for _, c := range []struct {
		arguments []string
		samples   int
		want      results.Sampling
	}{
		{generating("aime2025", sampled, vllm.URL), 4,
			results.Sampling{Temperature: 1, TopP: 1, TopK: 20, MinP: 0.1, RepetitionPenalty: 1.1, Source: file}},
		{generating("aime2025", sampled, "quant:Q8_0", "--top-k", "0", "--temperature", "0.5",
			"--repetition-penalty", "1"), 4,
			results.Sampling{Temperature: 0.5, TopP: 1, MinP: 0.1, Source: file}},
		// What one model cannot be given, none is.
		{generating("aime2025", sampled, plain.URL), 4, results.Sampling{Temperature: 1, TopP: 1, Source: file}},
		{generating("aime2025", greedy, "quant:Q8_0"), 1, results.Sampling{Source: file}},
		{generating("aime2025", "demo", plain.URL, "--temperature", "0", "--top-k", "5", "--min-p", "0.2",
			"--top-p", "0.5"), 1, results.Sampling{}},
		{generating("longbench", sampled, "quant:Q8_0", "--task", "hotpotqa"), 1, results.Sampling{}},
	} {
		content, _ := saved(t, append(c.arguments, "--max-tokens", "3")...)
		c.want.MaxTokens = 3
		if got := content.Document.Blocks()[0].Generation; got.Sampling != c.want || got.Samples != c.samples {
			t.Errorf("%v: got %d samples of %+v", c.arguments[4:], got.Samples, got.Sampling)
		}
	}
	if sent := vllm.Calls(servertest.Call.Generates)[0].JSON; sent["top_k"] != 20.0 || sent["temperature"] != 1.0 {
		t.Errorf("sent %v", sent)
	}
	evalstest.Contains(t, moeval(t, 1, generating("aime2025", sampled, plain.URL, "--top-k", "5")...).stderr,
		"ignores or refuses --top-k")
	evalstest.Contains(
		t, moeval(t, 1, generating("aime2025", greedy, "quant:Q8_0", "--top-p", "0.5")...).stderr, "greedy")
	nothingWritten(t)
}

func TestAIMEsResponsesMayFillTheContext(t *testing.T) {
	if ranAlone(t) {
		return
	}
	config := string(
		evalstest.Read(t, filepath.Join(testenv.Root(t), "engine", "demo", "model", "config.json")))
	long := demoWith(
		t,
		map[string]string{
			"config.json": strings.Replace(
				config, `"max_position_embeddings": 1024`, `"max_position_embeddings": 262144`, 1),
		},
	)
	isolate(t)
	// The cache of 131,072 tokens would not fit, but no response is that long.
	arguments := generating("aime2025", long, "quant:Q8_0", "--samples", "1", "--memory", "200M", "--temperature", "0")
	content, _ := saved(t, arguments...)
	if g := content.Document.AIME.Generation; g.Sampling.MaxTokens != 131072 || g.TruncatedRef > 0 ||
		content.Document.AIME.Divergence == nil {
		t.Errorf("got %+v", g)
	}
	evalstest.Contains(t, moeval(t, 1, append(arguments, "--max-tokens", "131072")...).stderr, "--memory")

	// Both models get the shorter context, whether the server tells it or only refuses more.
	refuse := func(w http.ResponseWriter, call servertest.Call) bool {
		return call.MaxTokens+len(call.Prompt) > 50000 && servertest.Fail(w, 400, "the maximum context length is 50000")
	}
	for _, dialect := range []string{"vllm", "openai"} {
		ref := servertest.Start(t, servertest.Config{Dialect: "vllm", Context: 200000})
		coder := servertest.Start(t, servertest.Config{Dialect: dialect, Context: 50000, Intercept: refuse})
		content, _ = saved(t, generating("aime2025", ref.URL, coder.URL, "--samples", "1")...)
		sent := ref.Calls(servertest.Call.Generates)[0].MaxTokens
		if g := content.Document.AIME.Generation; sent < 49000 || sent > g.Sampling.MaxTokens ||
			g.Sampling.MaxTokens > 50000 ||
			g.FailedCoder > 0 {
			t.Errorf("%s: the ref was allowed %d tokens; %+v", dialect, sent, g)
		}
	}
}

func TestSwitchesThatTheTemplateIgnoresAreRefused(t *testing.T) {
	model := demoWith(t, map[string]string{
		"chat_template.jinja": "{% if reasoning_effort == 'high' %}Think long and hard. " +
			"{% elif reasoning_effort == 'low' %}Hurry. {% endif %}" +
			"{{ messages[0].content }}",
	})
	isolate(t)
	for _, arguments := range [][]string{
		generating("aime2025", "demo", "demo", "--thinking", "off"),
		generating("aime2025", "demo", "demo", "--reasoning-effort", "high"),
		generating("aime2025", model, "quant:Q8_0", "--thinking", "on"),
		generating("aime2025", model, "quant:Q8_0", "--reasoning-effort", "medium"),
		generating("longbench", model, "quant:Q8_0", "--task", "lcc", "--reasoning-effort", "high"),
	} {
		evalstest.Contains(t, moeval(t, 1, arguments...).stderr, arguments[len(arguments)-2], "leave it out")
	}
	nothingWritten(t)
	lengths := map[string]int{}
	for _, effort := range []string{"low", "high"} {
		moeval(
			t, 0,
			generating(
				"aime2025", model, "quant:Q8_0", "--max-tokens", "2", "--reasoning-effort", effort, "--out", effort)...)
		content, err := results.Read(effort)
		evalstest.Must(t, err)
		lengths[content.Document.AIME.Generation.Sampling.ReasoningEffort] = *content.Samples[0].PromptTokens
	}
	if lengths["low"] == 0 || lengths["high"] <= lengths["low"] {
		t.Errorf("the prompts have the lengths %v", lengths)
	}
	evalstest.Contains(t, moeval(t, 0, "compare", "low", "high").stderr, "cannot be ranked", "reasoning effort high")
}
