package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/server/servertest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/internal/testenv"
)

var (
	exampleLine = regexp.MustCompile(`(?m)^ *(?:\./)?moeval ([a-z0-9]+(?: .*)?)$`)
	shellWord   = regexp.MustCompile(`'[^']*'|\S+`)
)

// examplesIn returns the arguments of each command line in a text's blocks of code.
func examplesIn(text string) (examples [][]string) {
	fenced := false
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", "")) {
		fenced = fenced != strings.HasPrefix(line, "```")
		if match := exampleLine.FindStringSubmatch(line); match != nil && (fenced || strings.HasPrefix(line, "  ")) {
			words := shellWord.FindAllString(match[1], -1)
			if end := slices.IndexFunc(words, func(word string) bool { return word == "#" || word == ">" }); end >= 0 {
				words = words[:end]
			}
			for at, word := range words {
				words[at] = strings.Trim(word, "'")
			}
			examples = append(examples, slices.DeleteFunc(words, func(word string) bool { return word == "..." }))
		}
	}
	return examples
}

func manualPages(t *testing.T) []string {
	pages, _ := filepath.Glob(filepath.Join(testenv.Root(t), "docs", "*.md"))
	return append(pages, filepath.Join(testenv.Root(t), "README.md"))
}

// standIns gives the files that the manual's reader would have, and returns what takes the place of the models and
// servers that it names, and of sizes that the demo model is too small for.
func standIns(t *testing.T) map[string]string {
	prose := strings.Repeat("The ferry leaves at nine, and comes back before the tide turns. ", 80)
	chat := `{"messages": [{"role": "user", "content": "When does it leave?"}, {"role": "assistant", "content": "It leaves at nine."}]}` + "\n"
	question, _ := json.Marshal(map[string]any{"_id": "a", "dataset": "hotpotqa", "context": prose, "input": "When?", "answers": []string{"nine"}})
	files := map[string]string{"hotpotqa.jsonl": string(question), "pred/MODEL/hotpotqa.jsonl": `{"pred": "nine", "answers": ["nine"]}`}
	for _, name := range []string{"wiki.test.raw", "first-wiki.test.raw", "second-wiki.test.raw", "code.txt", "other.txt", "book.txt", "text.txt"} {
		files[name] = prose
	}
	for _, name := range []string{"train.jsonl", "test.jsonl", "chats.jsonl"} {
		files[name] = strings.Repeat(chat, 3)
	}
	files["docs/llama-server.json"], files["models/SmolLM2-135M-Instruct.gguf"] = readText(t, testenv.Root(t), "docs", "llama-server.json"), ""
	files["kv-profiles.txt"] = readText(t, testenv.Root(t), "internal", "results", "kvprofiles", "testdata", "version1.json")
	isolate(t)
	for name, content := range files {
		evalstest.Must(t, os.MkdirAll(filepath.Dir(name), 0o777))
		evalstest.Must(t, os.WriteFile(name, []byte(content), 0o600))
	}
	places := map[string]string{
		"q3.gguf": "quant:Q2_0", "q4.gguf": "quant:Q4_0", "q5.gguf": "quant:Q5_0", "model-Q4_K_M.gguf": "quant:Q4_0", "CODER": "quant:Q4_0",
		"prune:24": "prune:12", "24": "12", "28,24,16": "14,12,8", "0-3,15": "0-3", "1024,2048": "256", "~/models": "models",
		"hotpotqa.jsonl": "sample", // whose prompts need no download
	}
	for _, name := range []string{"MODEL", "REF", "model.gguf", "bf16.gguf", "model-BF16.gguf", "org/model", "ibm-granite/granite-3.1-1b-a400m-instruct"} {
		places[name] = "demo"
	}
	return places
}

// shorten adds the flags that keep an example quick and offline, where the command has them.
func shorten(t *testing.T, arguments []string) []string {
	command, _, err := newRoot(nil).Find(arguments)
	evalstest.Must(t, err)
	add := func(flag, value string) {
		if command.Flags().Lookup(flag) != nil {
			arguments = overriding(arguments, "--"+flag, value)
		}
	}
	name := command.Name()
	if slices.Contains([]string{"aime2025", "longbench", "livecodebench"}, name) && !slices.Contains(arguments, "--data") || name == "grade" && arguments[1] == "aime2025" {
		add("data", "sample")
	}
	if name == "longbench" || name == "kv" || slices.Contains(arguments, "generate") || name == "prune" && !slices.Contains(arguments, "none") {
		add("max-tokens", "2")
	}
	switch name {
	case "kv":
		return overriding(arguments, "--contexts", "192", "--limit", "1", "--sequences", "1", "--scored", "4")
	case "prune":
		add("device", "m5_air")
	}
	if name != "demo" {
		add("limit", "2")
		add("ctx", "128")
	}
	return arguments
}

// Each page's examples are run in their order, as written, but on the demo model and on a few tokens.
func TestTheManualsExamplesRun(t *testing.T) {
	opened, err := engine.Open(t.Context(), "demo", []string{"quant:Q8_0"}, llm.Options{})
	evalstest.Must(t, err)
	defer func() { evalstest.Must(t, opened.Close()) }()
	count := 0
	for _, page := range manualPages(t) {
		examples := examplesIn(readText(t, page))
		if count += len(examples); len(examples) == 0 {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			places := standIns(t)
			switch filepath.Base(page) {
			case "compare.md":
				for _, bits := range []int{4, 5, 6} {
					moeval(t, 0, onDemo("kld", fmt.Sprintf("quant:Q%d_0", bits+bits/6*2), "--limit", "2", "--ctx", "32", "--out", fmt.Sprint("runs/q", bits))...)
				}
				places["runs/kv"] = "kv-run.json"
				evalstest.Must(t, os.WriteFile("kv-run.json", []byte(strings.ReplaceAll(readText(t, "kv-profiles.txt"), "demo", "other")), 0o600))
			case "servers.md":
				config := servertest.Serving("vllm", opened, 0)
				places["http://gpu1:8000/v1"], places["http://gpu2:8000/v1"] = servertest.Start(t, config).URL, servertest.Start(t, config).URL
				places["http://gpu2:8000/v1#org/pruned"] = places["http://gpu2:8000/v1"]
			case "campaigns.md":
				places["llama-server"] = servertest.Program(t, "llama-server")
			}
			for _, arguments := range examples {
				for at, word := range arguments {
					if place, known := places[word]; known {
						arguments[at] = place
					}
				}
				var stdout, stderr strings.Builder
				// A gate may fail, and so may a campaign: the mock is not told to speculate.
				judged := slices.Contains(arguments, "--fail-if") || arguments[0] == "campaign"
				if status := run(t.Context(), shorten(t, arguments), &stdout, &stderr); status != 0 && (status != statusGate || !judged) || stdout.Len() == 0 {
					t.Errorf("moeval %s: status %d\n%s", strings.Join(arguments, " "), status, &stderr)
				}
			}
		})
	}
	if count < 35 {
		t.Errorf("only %d examples were found", count)
	}
}

func TestTheHelpsExamplesParse(t *testing.T) {
	for _, own := range append(newRoot(nil).Commands(), newRoot(nil)) {
		examples := examplesIn(own.Example)
		if len(examples) == 0 {
			t.Errorf("%s has no example", own.Name())
		}
		for _, arguments := range examples {
			command, rest, err := newRoot(nil).Find(arguments)
			if err == nil {
				err = command.ParseFlags(rest)
			}
			if err != nil || command.ValidateArgs(command.Flags().Args()) != nil {
				t.Errorf("%v: %v", arguments, err)
			}
		}
	}
}

func TestTheManualNamesOnlyWhatExists(t *testing.T) {
	help := ""
	for _, command := range newRoot(nil).Commands() {
		help += command.Flags().FlagUsages()
	}
	// Other programs' flags.
	help += " --help --windows --max-logprobs --ubatch-size --enable-deterministic-inference --enable-prompt-tokens-details --enable-cache-report "
	help += " --api-key --api-key-file --hf-token "
	for _, page := range manualPages(t) {
		text := readText(t, page)
		for _, match := range regexp.MustCompile("`(--[a-z][a-z0-9-]*)").FindAllStringSubmatch(text, -1) {
			if !strings.Contains(help, " "+match[1]+" ") {
				t.Errorf("%s names the flag %s", page, match[1])
			}
		}
		for _, match := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(text, -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if !exists(target) {
				t.Errorf("%s links to %s", page, match[1])
			} else if match[2] != "" && !slices.ContainsFunc(regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(readText(t, target), -1), func(heading []string) bool {
				return strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-") == match[2]
			}) {
				t.Errorf("%s links to no heading %s#%s", page, match[1], match[2])
			}
		}
	}
}
