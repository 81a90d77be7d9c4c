package campaign

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/engine/server/probe"
	"github.com/moeval/moeval/engine/server/servertest"
	campaigndoc "github.com/moeval/moeval/results/campaign"
)

type kept struct {
	dir  string
	rows []campaigndoc.Exchange
}

func (k *kept) Keep(row campaigndoc.Exchange) error {
	k.rows = append(k.rows, row)
	return nil
}

func (k *kept) NewLog(cell int, block string) (*os.File, string, error) {
	name := fmt.Sprint(cell, block)
	file, err := os.Create(filepath.Join(k.dir, name))
	return file, name, err
}

func runText(t *testing.T, text string, options Options) campaigndoc.Document {
	t.Helper()
	m, err := campaigndoc.ParseManifest([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	plan, err := NewPlan(m, options)
	if err != nil {
		t.Fatal(err)
	}
	if err := plan.Run(t.Context(), &kept{dir: t.TempDir()}, 0, nil, func(int, int, string) {}); err != nil {
		t.Fatal(err)
	}
	return plan.Document
}

// expect requires exactly the checks listed, as "name" for a failure or "name=outcome", not to pass. It returns
// their details.
func expect(t *testing.T, d campaigndoc.Document, want string) string {
	t.Helper()
	got, details := map[string]bool{}, ""
	for _, cell := range d.Cells {
		for _, block := range cell.Blocks {
			for _, check := range block.Checks {
				if check.Outcome != campaigndoc.Pass && (check.Name != shutdownCheck || check.Weighs()) {
					got[strings.TrimSuffix(check.Name+"="+string(check.Outcome), "=fail")] = true
					details += check.Name + ": " + check.Detail + "\n"
				}
			}
		}
	}
	if !slices.Equal(slices.Sorted(maps.Keys(got)), slices.Sorted(strings.FieldsSeq(want))) {
		t.Errorf("want %q, got %v\n%s", want, slices.Sorted(maps.Keys(got)), details)
	}
	return details
}

const (
	everything = `{"id": "cell", "context_length": 1024, "e2e": {"thinking_modes": "both"},
		"runtime": {"speculation": true, "max_tokens": 16},
		"benchmark": {"generation_tokens": 16}}`
	allTools   = "tool_required tool_required_stream tool_named tool_auto_stream"
	allNeedles = "needle_start needle_middle needle_end"
)

func against(t *testing.T, config servertest.CampaignConfig) Options {
	config.Speculates, config.Window = true, 1024
	return Options{
		URL:        servertest.StartForCampaign(t, config),
		ControlURL: servertest.StartForCampaign(t, servertest.CampaignConfig{Dialect: config.Dialect}),
	}
}

func TestEachFaultFailsItsOwnChecksAlone(t *testing.T) {
	for fault, want := range map[string]string{
		"":                               "",
		"answers from the shared prefix": "short_answers thinking",
		"leaks its thinking":             "thinking",
		"cannot think":                   "thinking=unsupported",
		"never says length":              "usage",
		"drops a streamed word":          "streaming",
		"never says DONE":                "streaming",
		"broken JSON is its own fault":   "bad_requests",
		"takes a chat without messages":  "bad_requests",
		"misses the start":               "needle_start",
		"misses the middle":              "needle_middle",
		"misses the end":                 "needle_end",
		"adds a neighbour":               allNeedles,
		"mixes up three":                 "three_needles",
		"goes in circles":                "long_generation",
		"leaks an earlier request":       "after_long",
		"babbles near the limit":         "near_limit",
		"takes a prompt over the limit":  "over_limit",
		"broken tool call":               allTools,
		"call without id":                allTools,
		"calls another tool":             allTools,
		"leaves markup":                  allTools,
		"ignores the tool's result":      allTools,
		"skips a call's index":           "tool_required_stream tool_auto_stream",
		"has no tools":                   strings.ReplaceAll(allTools+" ", " ", "=unsupported "),
		"miscounts its ids":              "tokens",
		"ends early":                     "tokens control",
		"gives no ids":                   "tokens=unsupported repeat=unsupported control=unsupported",
		"changed token":                  "repeat control",
		"changes a token always":         "control",
		"false cache hit":                "prefix_fresh",
		"false partial hit":              "prefix_partial",
		"misses a full hit":              "prefix_full",
		"misses a partial hit":           "prefix_partial",
		"counts no hits":                 "prefix_fresh=unsupported prefix_full=unsupported prefix_partial=unsupported",
		"no drafts":                      "speculation",
		"accepts no draft":               "speculation",
		"shortens a decode":              "rates",
	} {
		for _, dialect := range probe.Dialects {
			t.Run(dialect+" "+fault, func(t *testing.T) {
				t.Parallel()
				d := runText(t, everything, against(t, servertest.CampaignConfig{Dialect: dialect, Fault: fault}))
				expect(t, d, want)
				if (d.Outcome == campaigndoc.Pass) != (want == "") || d.Cells[0].Blocks[0].Dialect != dialect {
					t.Errorf("the campaign's outcome is %s, and its dialect %s",
						d.Outcome, d.Cells[0].Blocks[0].Dialect)
				}
			})
		}
	}
}

func TestLlaminarsOwnAccount(t *testing.T) {
	const text = `{"cells": [{"configuration": {"id": "cell", "runtime": {"movement_evidence": "%s",
		"generation": {"max_tokens": 16,
		"mtp_policy": "dynamic", "mtp_verify_mode": "speculative-sampling", "prefix_state": "hybrid_recurrent"}}}}]}`
	for _, c := range []struct{ evidence, fault, want string }{
		{"required", "", ""},
		{"required", "forgets recurrent state", "prefix_full prefix_partial"},
		{"required", "drafts too deep", "speculation"},
		{"required", "never adapts its depth", "speculation"},
		{"required", "moves no expert", "movement"},
		{"required", "leaves a cycle open", "movement"},
		{"required", "rewrites its moves", "movement"},
		{"required", "blocks on a move", "movement"},
		{"required", "leaves out an axis", "movement"},
		{"required", "moves for nothing", "movement"},
		{"forbidden", "", "movement"},
		{"not_applicable", "", "movement"},
		{"forbidden", "moves no expert", ""},
	} {
		t.Run(c.evidence+" "+c.fault, func(t *testing.T) {
			expect(t, runText(t, fmt.Sprintf(text, c.evidence),
				against(t, servertest.CampaignConfig{Dialect: probe.Llaminar, Fault: c.fault, Moves: true})), c.want)
		})
	}
	d := runText(t, fmt.Sprintf(text, "required"), against(t, servertest.CampaignConfig{Dialect: probe.VLLM}))
	expect(t, d, "movement=unsupported")
	if d.Outcome != campaigndoc.Unsupported {
		t.Errorf("without required evidence the outcome is %s", d.Outcome)
	}
}

const runtimeOnly = `{"id": "cell", "runtime": {"speculation": true, "max_tokens": 16}}`

func TestADifferenceHasItsPosition(t *testing.T) {
	d := runText(t, runtimeOnly,
		against(t, servertest.CampaignConfig{Dialect: probe.LlamaServer, Fault: "changed token"}))
	for _, name := range []string{"repeat", "control"} {
		got := d.Cells[0].Blocks[0].Check(name).Difference
		if got == nil || got.Request != "fresh_again" || got.Phase != "completion" || got.Position != 7 ||
			*got.Got != *got.Want+1 {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestControls(t *testing.T) {
	speculating := servertest.CampaignConfig{Dialect: probe.VLLM, Speculates: true}
	url := servertest.StartForCampaign(t, speculating)
	d := runText(t, runtimeOnly, Options{URL: url})
	expect(t, d, "control=not_run")
	if d.Outcome == campaigndoc.Pass {
		t.Error("it passed without a control")
	}
	// The same server again, whose cache is warm by now.
	d = runText(t, runtimeOnly, Options{URL: url, ControlURL: servertest.StartForCampaign(t, speculating)})
	if details := expect(t, d, "control"); !strings.Contains(details, "no serial control") {
		t.Error(details)
	}
	serial := runText(t, `{"id": "serial", "runtime": {"max_tokens": 16}}`,
		Options{URL: servertest.StartForCampaign(t, servertest.CampaignConfig{Dialect: probe.VLLM})})
	recorded := campaigndoc.Recorded{"serial": serial.Cells[0].Blocks[0].Requests}
	expect(t, runText(t, runtimeOnly, Options{URL: url, Recorded: recorded}), "")
	expect(t, runText(t, strings.Replace(runtimeOnly, "16", "17", 1), Options{URL: url, Recorded: recorded}),
		"control=not_run")
	recorded["serial"][3].Prompt[2]++
	d = runText(t, runtimeOnly, Options{URL: url, Recorded: recorded})
	if details := expect(t, d, "control"); !strings.Contains(details, "prompt position 2") {
		t.Error(details)
	}
	expect(t, runText(t, `{"id": "cell", "runtime": {"speculation": false}}`, Options{URL: url}), "speculation")
}

func TestRatesAgainstTheirBest(t *testing.T) {
	const text = `{"id": "cell", "benchmark": {"generation_tokens": 16}}`
	options := Options{
		URL:  servertest.StartForCampaign(t, servertest.CampaignConfig{Dialect: probe.SGLang}),
		Best: campaigndoc.NewBest(), Tolerance: 10,
	}
	d := runText(t, text, options)
	expect(t, d, "best=not_run")
	rates := d.Cells[0].Blocks[0].Rates
	if len(rates.DecodeRuns) != 3 || rates.Decode != slices.Sorted(slices.Values(rates.DecodeRuns))[1] ||
		rates.Prefill != slices.Sorted(slices.Values(rates.PrefillRuns))[1] {
		t.Fatalf("got %+v", rates)
	}
	for _, c := range []struct {
		prefill, decode float64
		passes          bool
	}{{100, 10, true}, {90.1, 9.01, true}, {89.9, 20, false}, {200, 8.99, false}} {
		options.Best.Records = []campaigndoc.Record{{Workload: rates.Workload, Prefill: 100, Decode: 10}}
		rates.Prefill, rates.Decode, rates.PrefillIsBound, rates.DecodeIsBound = c.prefill, c.decode, false, false
		measured := &trial{Block: &campaigndoc.Block{Rates: rates}, plan: &Plan{options: options}}
		if _, err := measured.best(t.Context()); (err == nil) != c.passes {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAnotherWindowIsNamed(t *testing.T) {
	url := servertest.StartForCampaign(t, servertest.CampaignConfig{Dialect: probe.LlamaServer, Window: 8192})
	d := runText(t, `{"id": "cell", "e2e": true}`, Options{URL: url})
	if details := expect(t, d, "near_limit over_limit"); !strings.Contains(details, "context is 8192") {
		t.Error(details)
	}
}

func TestCrossHostNeedsAURL(t *testing.T) {
	const text = `{"id": "cell", "e2e": true, "cross_host_e2e": [{"id": "near", "movement_evidence": "required"},
		{"id": "far"}]}`
	url := servertest.StartForCampaign(t, servertest.CampaignConfig{Dialect: probe.Llaminar, Moves: true})
	d := runText(t, text, Options{Only: []string{campaigndoc.CrossHost}, CrossHost: map[string]string{"near": url}})
	if blocks := d.Cells[0].Blocks; blocks[0].Outcome != campaigndoc.Pass || blocks[0].Check("movement") == nil ||
		blocks[1].Outcome != campaigndoc.NotRun || d.Outcome != campaigndoc.NotRun {
		t.Errorf("got %+v", blocks)
	}
}

func TestLongLists(t *testing.T) {
	list := func(count int, line func(int) string) (text string) {
		for at := range count {
			text += line(at+1) + "\n"
		}
		return text
	}
	sound := func(n int) string { return fmt.Sprintf("%d. Weed row %d of plot %d.", n, n, 7*n) }
	good := list(120, sound)
	for _, c := range []struct {
		text   string
		tokens int
		want   string
	}{
		{good, 1331, ""},
		{good + endMark, 900, ""},
		{list(120, func(n int) string { return "**" + strings.Replace(sound(n), ".", ".**", 1) }), 1331, ""},
		{good, 1330, "stopped after"},
		{list(119, sound), 2048, "119 numbered lines"},
		{list(120, func(n int) string { return fmt.Sprintf("%d. Row %d", n%8, n) }), 2048, "rise in only"},
		{good + "\uFFFD", 2048, "U+FFFD"},
		{good + strings.Repeat("!", 32), 2048, ""},
		{good + strings.Repeat("!", 33), 2048, "a character"},
		{good + strings.Repeat("and ", 13), 2048, "a word"},
		{good + strings.Repeat("a b c ", 2000), 2048, "runs of four"},
		{list(120, func(n int) string { return fmt.Sprintf("%d. Row %d", n, n%80) }), 2048, "40 of its 120"},
		{good + strings.Repeat("a b c d e f g h ", 30), 2048, "one phrase"},
	} {
		if _, err := judgeList(c.text, c.tokens, 2048); (err == nil) != (c.want == "") ||
			err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("want %q, got %v", c.want, err)
		}
	}
}

func TestALowerBoundIsNoSlowdown(t *testing.T) {
	reply := func(tokens int, seconds float64) probe.Reply {
		return probe.Reply{Usage: &probe.Usage{Prompt: tokens}, Seconds: seconds}
	}
	if rates, bound := ratesOf([]probe.Reply{reply(110, 3), reply(110, 5)}, reply(10, 1), computed); bound ||
		!slices.Equal(rates, []float64{50, 25}) {
		t.Errorf("got %v", rates)
	}
	if rates, bound := ratesOf([]probe.Reply{reply(110, 1.25), reply(110, 5)}, reply(10, 1), computed); !bound ||
		!slices.Equal(rates, []float64{88, 22}) {
		t.Errorf("got %v", rates)
	}
	best := &campaigndoc.Best{Records: []campaigndoc.Record{{Prefill: 100, Decode: 10}}}
	own := &trial{
		Block: &campaigndoc.Block{Rates: &campaigndoc.Rates{Prefill: 50, Decode: 10, PrefillIsBound: true}},
		plan:  &Plan{options: Options{Best: best}},
	}
	if _, err := own.best(t.Context()); !errors.As(err, new(*shortfall)) {
		t.Errorf("got %v", err)
	}
}

func TestEvidenceThatShowsNothing(t *testing.T) {
	const unrelated = `{"id": "cell", "runtime": {"max_tokens": 4, "requests": [
		{"id": "a", "prefix": "fresh", "body": {"messages": [{"role": "user",
		"content": "one two three four five six"}]}},
		{"id": "b", "prefix": "partial", "body": {"messages": [{"role": "user", "content": "one two seven eight"}]}}]}}`
	expect(t, runText(t, unrelated,
		Options{URL: servertest.StartForCampaign(t, servertest.CampaignConfig{Dialect: probe.LlamaServer})}),
		"prefix_partial=not_run")
	d := runText(t, `{"id": "cell", "e2e": true}`,
		Options{URL: servertest.StartForCampaign(t,
			servertest.CampaignConfig{Dialect: probe.VLLM, Fault: "refuses everything"})})
	if d.CheckCounts.Pass != 1 {
		t.Errorf("%d checks pass, and only ready should", d.CheckCounts.Pass)
	}
}
