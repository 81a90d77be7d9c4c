package main

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/card"
)

// commandIn returns the arguments in a card's block of code, none of which may need quotes.
func commandIn(t *testing.T, text string) []string {
	found := regexp.MustCompile("(?s)```sh\nmoeval (.*)\n```").FindStringSubmatch(text)
	if found == nil {
		t.Fatalf("no command in\n%s", text)
	}
	return strings.Fields(strings.ReplaceAll(found[1], `\`, ""))
}

func TestTheCardOfShardsAndOfTheirComparison(t *testing.T) {
	short := isolate(t)
	evalstest.Contains(t, moeval(t, 2, short("--columns", "size,kdl")...).stderr, `no column "kdl"`, "kld-99.9")
	evalstest.Contains(t, moeval(t, 2, "compare", "absent", "--columns", "kld,kld").stderr, "kld twice")
	nothingWritten(t)

	moeval(t, 0, short("--shard", "0/2", "--out", "first")...)
	moeval(t, 0, short("--shard", "1/2", "--out", "second", "--title", "No setting", "--columns", "bits")...)
	moeval(t, 0, "merge", "first", "second", "--out", "run", "--title", "Mine", "--columns", "same-top,size")
	content, err := results.Read("run")
	evalstest.Must(t, err)
	file, err := os.Stat(short()[4] + "/model.safetensors")
	evalstest.Must(t, err)
	row := fmt.Sprintf("| %.2f | %s |", content.Document.KLD.Top1, card.Size{File: file.Size()})
	own := readText(t, "run", "report.md")
	evalstest.Contains(t, own, "## Mine\n", "| Name | Same top token (%) | Size |", row, "(plots/kld-distribution.png)")
	if strings.Contains(own, filepath.Dir(short()[4])) {
		t.Errorf("the card names a folder:\n%s", own)
	}
	if shard := readText(t, "first", "run.json"); strings.Contains(shard, `"title"`) {
		t.Errorf("a flag that is not given is recorded:\n%s", shard)
	}

	moeval(t, 0, "compare", "run", "--out", "compared", "--title", "Other")
	compared := readText(t, "compared", "report.md")
	evalstest.Contains(t, compared, "## Other\n", row)
	want := strings.Fields("kld --ref ref --data data.jsonl --ctx 24 --limit 2 --coder coder")
	if !slices.Equal(commandIn(t, own), want) || !slices.Equal(commandIn(t, compared), want) {
		t.Errorf("got %q and %q", commandIn(t, own), commandIn(t, compared))
	}
}

func TestTheCardsCommandRepeatsItsRun(t *testing.T) {
	isolate(t)
	put(t, "prompts.jsonl", []byte(`{"prompt": "When does the ferry leave?"}`))
	// Only the plan is compared, which the record of a shard without work holds whole.
	plan := func(out string, arguments []string) results.Run {
		moeval(t, 0, append(slices.Clone(arguments), "--shard", "9/10", "--out", out)...)
		record := decode[results.Run](t, readText(t, out, "run.json"))
		delete(record.Settings, "out")
		return record
	}
	for index, line := range []string{
		"kld --protocol llama.cpp --ctx 16 --precision exact --seed 7 --tiers 20,20",
		"kld --mode generate --max-tokens 2 --data prompts.jsonl",
		"layers --ctx 16 --layers 0-1 --attribute",
		"suite --per-difficulty 1",
		"livecodebench --window all",
		"aime2025 --mode generate --samples 2 --max-tokens 2 --min-p 0.1 --stop x",
		"longbench --task trec,lcc --ctx 64 --max-tokens 2",
	} {
		words := strings.Fields(line)
		first := plan(fmt.Sprint(index), onDemo(words[0], "quant:Q8_0", append(words[1:], "--limit", "1")...))
		commands := card.Commands([]card.Run{first.Repeating(results.Document{BaseModel: "demo", Model: "quant:Q8_0"})})
		second := plan(fmt.Sprint(index, "-again"), commandIn(t, "```sh\n"+commands[0]+"\n```"))
		if !reflect.DeepEqual(first.Settings, second.Settings) ||
			first.Fingerprints.TokenIDs != second.Fingerprints.TokenIDs {
			t.Errorf("%s has %v, but %s has %v", line, first.Settings, commands[0], second.Settings)
		}
	}
}

// A new flag that bears on the figures must reach the card's command.
func TestEveryFlagIsRepeatedOrChangesNoFigure(t *testing.T) {
	unrepeated := strings.Fields(`threads memory out force json fail-if shard ref-cache ref-cache-layers stream
		concurrency request-timeout retries python no-sandbox columns title write gpu gpu-memory`)
	for _, command := range newRoot(nil).Commands() {
		if command.Flags().Lookup("coder") == nil || command.Flags().Lookup(card.SettingColumns) == nil {
			continue
		}
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if !card.Repeats(flag.Name) && !slices.Contains(unrepeated, flag.Name) {
				t.Errorf("the card's command lacks --%s of %s", flag.Name, command.Name())
			}
		})
	}
}
