package plots

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/page"
	"github.com/moeval/moeval/results/resultstest"
)

var update = flag.Bool("update", false, "rewrite the golden files, which pin the layout and not the figures")

var colourCode = regexp.MustCompile("\x1b\\[[0-9;]*m")

var probe = resultstest.Shape{
	Layers: 24, Experts: 32, Sequences: 40, Length: 300, Domains: []string{"math", "code"}, Problems: 30, Damage: 0.03,
}

func comparedRuns(t *testing.T, folders ...results.Folder) compare.Comparison {
	var inputs compare.Inputs
	for i, folder := range folders {
		// Without a checksum, the examples' perplexities would tell their refs apart.
		folder.Run.Fingerprints.Weights = []results.Weights{{Content: "the ref's"}}
		folder.Tokens = slices.Clone(folder.Tokens)
		for at := range folder.Tokens { // the examples draw their tokens anew for each damage
			folder.Tokens[at].Token = 0
		}
		if err := inputs.Add(folder, fmt.Sprint("run-", i)); err != nil {
			t.Fatal(err)
		}
	}
	return inputs.Compare()
}

func pages(t *testing.T) map[string]page.Page {
	single := func(in assemble.Input) page.Page {
		return resultstest.Folder(t, in).Page()
	}
	llama := resultstest.Input(resultstest.Shape{Layers: 4, Sequences: 10, Length: 256, Damage: 0.1})
	llama.Protocol, llama.DataSource = assemble.ProtocolLlamaCpp, "wiki.test.raw"

	awkward := resultstest.Input(resultstest.Shape{
		Layers: 93, Experts: 64, Sequences: 9, Length: 50, Problems: 60, Damage: 3e-6,
		Domains: []string{"数学", "a domain whose name is long", "e\u0301"},
	})
	awkward.Coder = assemble.Model{
		Name: strings.Repeat("/long/path", 12) + "/\x1b[31m模型.gguf", ExcludedMass: new(0.002),
	}
	awkward.DataSource = strings.Repeat("data/", 30) + "a.jsonl"
	first := &awkward.Benchmarks[0].Problems[0]
	first.Truncated, first.Coder = true, nil
	awkward.Decode = func(ids []int32) string { return strings.Repeat("日本\r\n\u202e\xff", len(ids)) }

	var coders []results.Folder
	for i, name := range []string{"quant:Q4_0", "quant:Q8_0", "/a/long/path/to/the/models/Model-30B-A3B-IQ2_XXS.gguf"} {
		shape := probe
		shape.Sequences, shape.Damage = 10, []float64{0.03, 0.0004, 0.9}[i]
		in := resultstest.Input(shape)
		in.Coder.Name = name
		coders = append(coders, resultstest.Folder(t, in))
	}
	ranking := func(inputs ...assemble.Input) page.Page {
		var folders []results.Folder
		for _, in := range inputs {
			folders = append(folders, resultstest.Folder(t, in))
		}
		return comparedRuns(t, folders...).RankingPage(folders)
	}
	generated := func(run resultstest.Run) page.Page { return single(resultstest.Generated(run)) }
	aime := resultstest.Run{Benchmark: results.AIME2025, Problems: 30, Samples: 4, Damage: 0.1}
	served, silent, same := aime, aime, probe
	served.Server, served.TopK, served.Damage, served.Failures = true, 20, 0.02, 0.1
	silent.Server, silent.Damage, same.Damage = true, 0.3, 0

	code := resultstest.Generated(resultstest.Run{
		Benchmark: results.LiveCodeBench, Problems: 400, Samples: 1, Damage: 0.1, Failures: 0.05, Server: true,
	})
	code.DataSource, code.Benchmarks[0].Generation.Sandbox = "official", nil
	for _, attempt := range code.Benchmarks[0].Generation.Attempts {
		if attempt.Group == "hard" {
			attempt.Coder[0].Error = "\x1b[31mtimed\r\nout"
		}
	}
	grades := results.Grades{Task: "livecodebench", Score: 100.0 / 3, Parts: map[string]float64{"easy": 50, "hard": 0},
		Samples: []results.Grade{
			{Score: new(1.0), Reason: "correct"}, {Score: new(0.0), Reason: "wrong answer: test 3"},
			{Score: new(0.0), Reason: "wrong answer: test 1"}, {},
		}}
	whole := comparedRuns(t, append(coders, resultstest.Folder(t, awkward))...)
	return map[string]page.Page{
		"settings":         single(resultstest.WithSettings(resultstest.Input(probe), 1)),
		"settings-ranking": ranking(resultstest.WithSettings(resultstest.Suite(probe), 0.4), resultstest.Suite(same)),
		"suite":            single(resultstest.Suite(probe)),
		"suite-ranking":    ranking(resultstest.Suite(probe), resultstest.Suite(same)),
		"generate":         generated(aime),
		"generate-ranking": ranking(resultstest.Generated(aime), resultstest.Generated(silent),
			resultstest.Generated(served)),
		"code": generated(resultstest.Run{Benchmark: results.LiveCodeBench, Problems: 30, Samples: 1,
			Damage: 0.1}),
		"code-failures": single(code),
		"longbench": generated(resultstest.Run{Benchmark: results.LongBench, Tasks: 21, Problems: 420, Samples: 1,
			Damage: 0.1, Failures: 0.01, Server: true, TopK: 20}),
		"longbench-one": generated(resultstest.Run{Benchmark: results.LongBench, Tasks: 1, Problems: 1, Samples: 1}),
		"grades":        grades.Page(results.Run{}),
		"probe":         single(resultstest.Input(probe)),
		"llama-cpp":     single(llama),
		"awkward":       single(awkward),
		"same":          single(resultstest.Input(resultstest.Shape{Layers: 2, Experts: 8, Sequences: 1, Length: 5})),
		"comparison":    whole.Selection(whole.Tables()),
		"ranking":       comparedRuns(t, coders...).RankingPage(coders),
	}
}

func TestPages(t *testing.T) {
	for name, p := range pages(t) {
		t.Run(name, func(t *testing.T) {
			got := Text(p, Terminal{Path: "runs/example"})
			coloured := Text(p, Terminal{Path: "runs/example", Colour: true})
			path := filepath.Join("testdata", name+".txt")
			if *update {
				if err := os.WriteFile(path, []byte(got), 0o666); err != nil {
					t.Fatal(err)
				}
			}
			if want, err := os.ReadFile(path); err != nil || got != string(want) {
				t.Errorf("differs from %s (%v):\n%s", path, err, got)
			}
			if coloured == got || colourCode.ReplaceAllString(coloured, "") != got {
				t.Error("colour must add colour and change nothing else")
			}
			for _, width := range []int{80, 96, 120} {
				for line := range strings.Lines(Text(p, Terminal{Width: width})) {
					if widthOf(strings.TrimSuffix(line, "\n")) > width {
						t.Errorf("wider than %d: %s", width, line)
					}
				}
			}
			for _, banned := range []string{"AIME", "NaN", "Inf", "\x1b", "\r", "\u202e", "%!"} {
				if strings.Contains(got, banned) {
					t.Errorf("holds %q", banned)
				}
			}
		})
	}
}

func TestText(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{keepEnd("ab日本\n", 6), `…本\n`}, {keepStart("日本語", 4), "日…"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
	if got := widthOf("e\u0301日a"); got != 4 {
		t.Errorf("got %d columns, want 4", got)
	}
}

func TestANarrowTerminalRepeatsOnlyTheRowsThatGoOn(t *testing.T) {
	long := strings.Repeat("x", 50)
	g := page.NewGrid("", "")
	g.Row().Label("name", "first").Text("figure", long).Text("remark", "")
	g.Row().Label("name", "second").Text("figure", long).Text("remark", long)
	var p page.Page
	p.Add("").Table(page.Terminal, g.Table().AsBare())
	want := "  first   " + long + "\n  second  " + long + "\n\n  second  " + long + "\n"
	if got := Text(p, Terminal{Width: 80}); got != want {
		t.Errorf("got\n%s", got)
	}
}
