package summary

import (
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/resultstest"
)

var update = flag.Bool("update", false, "rewrite the golden files, which pin the layout and not the figures")

var probe = resultstest.Shape{Layers: 24, Experts: 32, Sequences: 40, Length: 300, Domains: []string{"math", "code"}, Problems: 30, Damage: 0.03}

func compared(t *testing.T, folders ...results.Folder) compare.Comparison {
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

func pages(t *testing.T) map[string]func(io.Writer, Options) error {
	single := func(in assemble.Input) func(io.Writer, Options) error {
		folder := resultstest.Folder(t, in)
		return func(w io.Writer, options Options) error { return Write(w, folder, options) }
	}
	llama := resultstest.Input(resultstest.Shape{Layers: 4, Sequences: 10, Length: 256, Damage: 0.1})
	llama.Protocol, llama.DataSource = assemble.ProtocolLlamaCpp, "wiki.test.raw"

	awkward := resultstest.Input(resultstest.Shape{
		Layers: 93, Experts: 64, Sequences: 9, Length: 50, Problems: 60, Damage: 3e-6,
		Domains: []string{"数学", "a domain whose name is long", "e\u0301"},
	})
	awkward.Coder = assemble.Model{Name: strings.Repeat("/long/path", 12) + "/\x1b[31m模型.gguf", ExcludedMass: new(0.002)}
	awkward.DataSource, awkward.Benchmarks[0].Problems[0].Truncated, awkward.Benchmarks[0].Problems[0].Coder = strings.Repeat("data/", 30)+"a.jsonl", true, nil
	awkward.Decode = func(ids []int32) string { return strings.Repeat("日本\r\n\u202e\xff", len(ids)) }

	var coders []results.Folder
	for i, name := range []string{"quant:Q4_0", "quant:Q8_0", "/a/long/path/to/the/models/Model-30B-A3B-IQ2_XXS.gguf"} {
		shape := probe
		shape.Sequences, shape.Damage = 10, []float64{0.03, 0.0004, 0.9}[i]
		in := resultstest.Input(shape)
		in.Coder.Name = name
		coders = append(coders, resultstest.Folder(t, in))
	}
	ranking := func(inputs ...assemble.Input) func(io.Writer, Options) error {
		var folders []results.Folder
		for _, in := range inputs {
			folders = append(folders, resultstest.Folder(t, in))
		}
		return func(w io.Writer, options Options) error {
			return WriteRanking(w, folders, compared(t, folders...).Groups, options)
		}
	}
	generated := func(run resultstest.Run) func(io.Writer, Options) error { return single(resultstest.Generated(run)) }
	aime := resultstest.Run{Benchmark: results.AIME2025, Problems: 30, Samples: 4, Damage: 0.1}
	served, silent, same := aime, aime, probe
	served.Server, served.TopK, served.Damage, served.Failures = true, 20, 0.02, 0.1
	silent.Server, silent.Damage, same.Damage = true, 0.3, 0

	code := resultstest.Generated(resultstest.Run{Benchmark: results.LiveCodeBench, Problems: 400, Samples: 1, Damage: 0.1, Failures: 0.05, Server: true})
	code.DataSource, code.Benchmarks[0].Generation.Sandbox = "official", nil
	for _, attempt := range code.Benchmarks[0].Generation.Attempts {
		if attempt.Group == "hard" {
			attempt.Coder[0].Error = "\x1b[31mtimed\r\nout"
		}
	}
	grades := results.Grades{Task: "livecodebench", Score: 100.0 / 3, Parts: map[string]float64{"easy": 50, "hard": 0}, Samples: []results.Grade{
		{Score: new(1.0), Reason: "correct"}, {Score: new(0.0), Reason: "wrong answer: test 3"}, {Score: new(0.0), Reason: "wrong answer: test 1"}, {},
	}}
	return map[string]func(io.Writer, Options) error{
		"settings":         single(resultstest.WithSettings(resultstest.Input(probe), 1)),
		"settings-ranking": ranking(resultstest.WithSettings(resultstest.Suite(probe), 0.4), resultstest.Suite(same)),
		"suite":            single(resultstest.Suite(probe)),
		"suite-ranking":    ranking(resultstest.Suite(probe), resultstest.Suite(same)),
		"generate":         generated(aime),
		"generate-ranking": ranking(resultstest.Generated(aime), resultstest.Generated(silent), resultstest.Generated(served)),
		"code":             generated(resultstest.Run{Benchmark: results.LiveCodeBench, Problems: 30, Samples: 1, Damage: 0.1}),
		"code-failures":    single(code),
		"longbench":        generated(resultstest.Run{Benchmark: results.LongBench, Tasks: 21, Problems: 420, Samples: 1, Damage: 0.1, Failures: 0.01, Server: true, TopK: 20}),
		"longbench-one":    generated(resultstest.Run{Benchmark: results.LongBench, Tasks: 1, Problems: 1, Samples: 1}),
		"grades":           func(w io.Writer, options Options) error { return WriteGrades(w, grades, options) },
		"probe":            single(resultstest.Input(probe)),
		"llama-cpp":        single(llama),
		"awkward":          single(awkward),
		"same":             single(resultstest.Input(resultstest.Shape{Layers: 2, Experts: 8, Sequences: 1, Length: 5})),
		"comparison": func(w io.Writer, options Options) error {
			whole := compared(t, append(coders, resultstest.Folder(t, awkward))...)
			return WriteComparison(w, whole, whole.Tables(), options)
		},
		"ranking": func(w io.Writer, options Options) error {
			return WriteRanking(w, coders, compared(t, coders...).Groups, options)
		},
	}
}

func TestPages(t *testing.T) {
	for name, write := range pages(t) {
		t.Run(name, func(t *testing.T) {
			var plain, coloured strings.Builder
			for w, colour := range map[io.Writer]bool{&plain: false, &coloured: true} {
				if err := write(w, Options{Colour: colour, Path: "runs/example"}); err != nil {
					t.Fatal(err)
				}
			}
			got, path := plain.String(), filepath.Join("testdata", name+".txt")
			if *update {
				if err := os.WriteFile(path, []byte(got), 0o666); err != nil {
					t.Fatal(err)
				}
			}
			if want, err := os.ReadFile(path); err != nil || got != string(want) {
				t.Errorf("differs from %s (%v):\n%s", path, err, got)
			}
			if coloured.String() == got || colourCode.ReplaceAllString(coloured.String(), "") != got {
				t.Error("colour must add colour and change nothing else")
			}
			for line := range strings.Lines(got) {
				if cells(strings.TrimSuffix(line, "\n")) > columns {
					t.Errorf("too wide: %s", line)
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
		{three(0.019123), "0.0191"}, {three(1.234e-7), "1.23e-7"}, {five(4.2e9), "4.20e9"}, {signed(-0.5), "-0.500"},
		{percent(99.9999), "99.99"}, {percent(100), "100.00"}, {cosine(0.9999962), "0.9999962"},
		{thousands(1234567), "1,234,567"}, {size(999_900_000), "1.000 GB"}, {size(774_970_000_000), "775 GB"},
		{duration(725.17), "12 min 5 s"}, {keepEnd("ab日本\n", 6), `…本\n`}, {keepStart("日本語", 4), "日…"},
		{escape("a'\\\x1b\u200b"), `a'\\x1b\u200b`}, {sparkline([]float64{0, 1, 7}, 1), "▁▁▁▂▂▂███"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
	if got := cells("e\u0301日\x1b[1ma"); got != 4 {
		t.Errorf("got %d columns, want 4", got)
	}
}

func TestNoBlockIsAnError(t *testing.T) {
	if Write(io.Discard, results.Folder{}, Options{}) == nil || WriteRanking(io.Discard, nil, nil, Options{}) == nil {
		t.Error("summarised nothing")
	}
}
