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
	"github.com/moeval/moeval/engine/modeltest"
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
		if strings.HasPrefix(line, "```") {
			fenced = !fenced
		}
		match := exampleLine.FindStringSubmatch(line)
		if match == nil || !fenced && !strings.HasPrefix(line, "    ") {
			continue
		}
		var arguments []string
		for _, word := range shellWord.FindAllString(match[1], -1) {
			if word == "#" || word == ">" {
				break
			}
			if word != "..." {
				arguments = append(arguments, strings.Trim(word, "'"))
			}
		}
		examples = append(examples, arguments)
	}
	return examples
}

// writeReadersFiles moves a test to a folder with the files that the manual's reader would have.
func writeReadersFiles(t *testing.T) {
	prose := strings.Repeat("The ferry leaves at nine, and comes back before the tide turns. ", 80)
	chat := `{"messages": [{"role": "user", "content": "When does it leave?"}, ` +
		`{"role": "assistant", "content": "It leaves at nine."}]}` + "\n"
	question, err := json.Marshal(map[string]any{
		"_id": "a", "dataset": "hotpotqa", "context": prose, "input": "When?", "answers": []string{"nine"},
	})
	evalstest.Must(t, err)
	profiles := readText(t, testenv.Root(t), "results", "kv", "testdata", "version1.json")
	model := modeltest.GGUF(t, "granitemoe")
	files := map[string]string{
		"tiny.gguf":                         readText(t, model.Write()),
		"calibration.txt":                   strings.Repeat("A river runs past the mill, and the miller sleeps. ", 9),
		"imatrix.gguf":                      readText(t, model.Imatrix(1).WriteGGUF()),
		"hotpotqa.jsonl":                    string(question),
		"pred/MODEL/hotpotqa.jsonl":         `{"pred": "nine", "answers": ["nine"]}`,
		"test.jsonl":                        strings.Repeat(chat, 3),
		"chats.jsonl":                       strings.Repeat(chat, 3),
		"docs/llama-server.json":            readText(t, testenv.Root(t), "docs", "llama-server.json"),
		"models/SmolLM2-135M-Instruct.gguf": "",
		"kv-profiles.txt":                   profiles,
		"kv-run.json":                       strings.ReplaceAll(profiles, "demo", "other"),
	}
	for _, name := range strings.Fields(`wiki.test.raw first-wiki.test.raw second-wiki.test.raw
		first.txt second.txt code.txt other.txt book.txt text.txt`) {
		files[name] = prose
	}
	isolate(t)
	for name, content := range files {
		evalstest.Must(t, os.MkdirAll(filepath.Dir(name), 0o777))
		evalstest.Must(t, os.WriteFile(name, []byte(content), 0o600))
	}
}

// standIns returns what takes the place of a page's models and servers, and of sizes that the demo is too small for.
func standIns(t *testing.T, page string) map[string]string {
	places := map[string]string{
		"MODEL": "demo", "REF": "demo", "model.gguf": "demo", "bf16.gguf": "demo", "org/model": "demo",
		"ibm-granite/granite-3.1-1b-a400m-instruct": "demo",

		"q3.gguf": "quant:Q2_0", "q4.gguf": "quant:Q4_0", "q6.gguf": "quant:MXFP4", "q8.gguf": "quant:Q8_0",
		"CODER": "quant:Q4_0", "plain/*.gguf": "quant:Q4_0", "weighted/*.gguf": "quant:Q8_0",
		"iq4_xs.gguf": "quant:MXFP4",

		"24": "12", "28,24,16": "14,12,8", "0-2,29": "0-2", "1024,2048": "256",
		"~/models": "models", "runs/kv": "kv-run.json",
		"hotpotqa.jsonl": "sample", // whose prompts need no download
	}
	switch filepath.Base(page) {
	case "compare.md":
		coders := map[string]string{"runs/q4": "quant:Q4_0", "runs/q5": "quant:Q5_0", "runs/q6": "quant:Q8_0"}
		for out, coder := range coders {
			moeval(t, 0, onDemo("kld", coder, "--limit", "2", "--ctx", "32", "--out", out)...)
		}
	case "servers.md":
		opened, err := engine.Open(t.Context(), "demo", []string{"quant:Q8_0"}, llm.Options{})
		evalstest.Must(t, err)
		t.Cleanup(func() { evalstest.Must(t, opened.Close()) })
		config := servertest.Serving("vllm", opened, 0)
		places["http://gpu1:8000/v1"] = servertest.Start(t, config).URL
		places["http://gpu2:8000/v1"] = servertest.Start(t, config).URL
		places["http://gpu2:8000/v1#org/pruned"] = places["http://gpu2:8000/v1"]
	case "recipes.md":
		_, rest, _ := strings.Cut(readText(t, page), "```text\n")
		recipe, _, _ := strings.Cut(rest, "```")
		put(t, "recipe.txt", []byte(recipe))
		places["model-BF16.gguf"], places["stock/*.gguf"] = "tiny.gguf", "quant:Q4_0"
		for index, size := range []string{"512MB", "658MB", "728MB", "821MB", "956MB"} {
			places[size] = fmt.Sprintf("6.%dbpw", index)
		}
	case "make-a-mix.md":
		places["bf16.gguf"], places["Q4_K_M.gguf"] = "tiny.gguf", "quant:Q4_0"
		places["14GB"], places["12GB"] = "6bpw", "7bpw"
	case "campaigns.md":
		places["llama-server"] = servertest.Program(t, "llama-server")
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
	if slices.Contains(arguments, "generate") {
		add("max-tokens", "2")
	}
	switch command.Name() {
	case "aime2025":
		if !slices.Contains(arguments, "--data") {
			add("data", "sample")
		}
	case "longbench":
		add("data", "sample")
		add("max-tokens", "2")
	case "kv":
		add("max-tokens", "2")
		return overriding(arguments, "--contexts", "192", "--limit", "1", "--sequences", "1", "--scored", "4")
	case "prune":
		add("device", "m5_air")
		if !slices.Contains(arguments, "--rubric") {
			add("max-tokens", "2")
		}
	case "mix":
		if slices.Contains(arguments, "--no-measure") {
			return arguments
		}
	case "inspect":
		return []string{"inspect", "demo"} // since a view needs a ref
	}
	add("limit", "2")
	add("ctx", "128")
	return arguments
}

// Each page's examples are run in their order, as written, but on the demo model and on a few tokens.
func TestTheManualsExamplesRun(t *testing.T) {
	count := 0
	for _, page := range manualPages(t) {
		examples := examplesIn(readText(t, page))
		// The example card is a run's output, and its command names the real files.
		if len(examples) == 0 || filepath.Base(filepath.Dir(page)) == "example" {
			continue
		}
		count += len(examples)
		t.Run(filepath.Base(page), func(t *testing.T) {
			writeReadersFiles(t)
			(&pretendGPU{name: "Card"}).plugIn(t)
			places := standIns(t, page)
			for _, arguments := range examples {
				for at, word := range arguments {
					if place, known := places[word]; known {
						arguments[at] = place
					}
				}
				var stdout, stderr strings.Builder
				status := run(t.Context(), shorten(t, arguments), &stdout, &stderr)
				// A gate may fail, and so may a campaign: the mock is not told to speculate.
				judged := slices.Contains(arguments, "--fail-if") || arguments[0] == "campaign"
				finished := status == 0 || judged && status == statusGate
				if !finished || stdout.Len() == 0 {
					t.Errorf("moeval %s: status %d\n%s", strings.Join(arguments, " "), status, &stderr)
				}
			}
		})
	}
	if count < 35 {
		t.Errorf("only %d examples were found", count)
	}
}

func TestTheReadmeShowsWhatItsFirstExamplePrints(t *testing.T) {
	readme := readText(t, testenv.Root(t), "README.md")
	_, rest, _ := strings.Cut(readme, "```text\n")
	shown, _, found := strings.Cut(rest, "```")
	if !found {
		t.Fatal("the README shows no output")
	}
	isolate(t)
	printed := moeval(t, 0, examplesIn(readme)[0]...).stdout
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	if !strings.Contains(words(printed), words(shown)) {
		t.Errorf("the README shows\n%s\nbut the example prints\n%s", shown, printed)
	}
}

func TestTheHelpsExamplesParse(t *testing.T) {
	for _, own := range append(newRoot(nil).Commands(), newRoot(nil)) {
		examples := examplesIn("```\n" + own.Example)
		if len(examples) == 0 {
			t.Errorf("%s has no example", own.Name())
		}
		for _, arguments := range examples {
			command, rest, err := newRoot(nil).Find(arguments)
			if err == nil {
				err = command.ParseFlags(rest)
			}
			if err == nil {
				err = command.ValidateArgs(command.Flags().Args())
			}
			if err != nil {
				t.Errorf("%v: %v", arguments, err)
			}
		}
	}
}
