package compare

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
	"github.com/moeval/moeval/results/ordered"
	"github.com/moeval/moeval/results/page"
	"github.com/moeval/moeval/results/resultstest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func saved(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "any.name")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func cells(t page.Table) (text string) {
	for _, cell := range slices.Concat(t.Rows...) {
		text += cell.Text + "|"
	}
	return text
}

func compared(t *testing.T, folders ...results.Folder) Comparison {
	var in Inputs
	for _, content := range folders {
		if err := in.Add(content, content.Document.Model); err != nil {
			t.Fatal(err)
		}
	}
	return in.Compare()
}

// text returns a run on a text, whose every KLD is scaled.
func text(t *testing.T, name string, scale float64) results.Folder {
	in := resultstest.Input(resultstest.Shape{Layers: 2, Sequences: 10, Length: 20, Damage: 0.02})
	for i := range in.Tokens {
		in.Tokens[i].KLD *= scale
	}
	in.Coder.Name = name
	content := resultstest.Folder(t, in)
	content.Run.Fingerprints = results.Fingerprints{Ref: "ref", TokenIDs: "ids"}
	content.Run.Settings = map[string]any{"ctx": 20}
	return content
}

func TestWhatDiffersIsNotRanked(t *testing.T) {
	for reason, change := range map[string]func(*results.Folder){
		"another ref (other files": func(f *results.Folder) { f.Run.Fingerprints.Ref = "other" },
		"another ref (big, not": func(f *results.Folder) {
			f.Run.Fingerprints.Ref, f.Document.BaseModel = "other", "big"
		},
		"another ref (its activations": func(f *results.Folder) {
			f.Run.Fingerprints.Ref = "other"
			f.Document.BaseModelActivations = &results.Activations{Rounded: true, Formats: []string{"NVFP4"}}
		},
		"another protocol":   func(f *results.Folder) { f.Document.Protocol = "llama.cpp" },
		"another precision":  func(f *results.Folder) { f.Document.Precision = "exact" },
		"other tokens under": func(f *results.Folder) { f.Tokens[7].Token++ },
		"--ctx 21, not 20": func(f *results.Folder) {
			f.Run.Fingerprints.TokenIDs, f.Run.Settings["ctx"] = "other", 21
		},
		"other data (wiki, not": func(f *results.Folder) {
			f.Run.Fingerprints.TokenIDs, f.Document.KLD.DataSource = "other", "wiki"
		},
		"lower bound":       func(f *results.Folder) { f.Document.KLD.LowerBound = true },
		"another benchmark": func(f *results.Folder) { f.Document.KLD, f.Document.AIME = nil, f.Document.KLD },
		"cannot be shown": func(f *results.Folder) {
			f.Run.Fingerprints = results.Fingerprints{}
			f.Document.KLD.Overall.Ref += 1e-6
		},
	} {
		odd := text(t, "odd", 0.1)
		change(&odd)
		c := compared(t, text(t, "worse", 3), odd, text(t, "better", 1))
		if len(c.Groups) != 2 || !strings.Contains(strings.Join(c.Groups[1].Apart, ";"), reason) ||
			!strings.Contains(c.Warnings[0], reason) {
			t.Fatalf("%s: got %d groups, and %q", reason, len(c.Groups), c.Warnings)
		}
		ranked, alone := c.Groups[0], c.Groups[1].Entries[0]
		if alone.Rank != nil || alone.Pareto != nil || ranked.Entries[0].Name != "better" || len(ranked.Pairs) != 1 ||
			ranked.Pairs[0].Verdict != Real || !near(ranked.Pairs[0].Difference / *ranked.Entries[0].MeanKLD, 2) ||
			*ranked.Entries[0].BeatenBy != 0 || *ranked.Entries[1].BeatenBy != 1 {
			t.Errorf("%s: got %q", reason, c.Verdict)
		}
	}
}

func TestLowerBoundsAreNeverRanked(t *testing.T) {
	a, b := text(t, "a", 1), text(t, "b", 2)
	a.Document.KLD.LowerBound, b.Document.KLD.LowerBound = true, true
	c := compared(t, a, b)
	if group := c.Groups[0]; group.RankedBy != "" || group.Pairs != nil || group.Apart == nil ||
		!strings.Contains(cells(c.Tables()[0]), "≥ 0.0") {
		t.Errorf("got %q", c.Verdict)
	}
}

func TestAPrintedArrayIsRankedButNotPaired(t *testing.T) {
	array := must(ordered.Marshal([]results.Document{text(t, "same", 2).Document, text(t, "same", 1).Document}))
	c := must(Read(Listings{}, saved(t, string(array)))).Compare()
	if group := c.Groups[0]; len(c.Groups) != 1 || group.Entries[0].Name != "same (2)" || group.Pairs != nil ||
		group.Entries[0].BeatenBy != nil ||
		!strings.Contains(c.Verdict[0], "could not be tested") || !strings.Contains(c.Warnings[0], "tokens.parquet") {
		t.Errorf("got %q, %q", c.Verdict, c.Warnings)
	}
}

func TestScoresArePairedAsTheBenchmarkWeighsThem(t *testing.T) {
	for _, shape := range []resultstest.Run{
		{Benchmark: results.AIME2025, Problems: 30, Samples: 4},
		{Benchmark: results.LongBench, Tasks: 21, Problems: 200, Samples: 1},
	} {
		shape.Damage = 0.6
		faithful := resultstest.Generated(shape)
		faithful.Coder.Name = "faithful"
		g := faithful.Benchmarks[0].Generation
		for i := range g.Attempts {
			g.Attempts[i].Coder = g.Attempts[i].Ref
		}
		for _, scores := range [][]assemble.Reported{g.Tasks, g.Categories, g.Headlines} {
			for i := range scores {
				scores[i].Coder = scores[i].Ref
			}
		}
		folders := []results.Folder{
			resultstest.Folder(t, resultstest.Generated(shape)), resultstest.Folder(t, faithful),
		}
		c := compared(t, folders...)
		group := c.Groups[0]
		pair := group.Pairs[slices.IndexFunc(group.Pairs, func(p Pair) bool { return p.Figure == Score })]
		// Against a coder that answers as the ref does, the difference is the run's own change from the ref.
		own := folders[0].Document.Blocks()[0].Task
		if group.RankedBy != Score || pair.First != "faithful" || pair.Verdict != Real ||
			math.Abs(pair.Difference-*own.Delta) > 1e-9 || math.Abs(pair.CI[0]-own.DeltaCI[0]) > 1e-9 {
			t.Errorf("%s: got %+v, want %v; %q", shape.Benchmark, pair, *own.Delta, c.Warnings)
		}
		folders[1].Document.Blocks()[0].Generation.Sampling.Temperature += 0.5
		if c := compared(t, folders...); len(c.Groups) != 2 ||
			!strings.Contains(c.Groups[1].Apart[0], "another sampling") {
			t.Errorf("got %q", c.Verdict)
		}
	}
}

func TestGrades(t *testing.T) {
	file := func(ids, scores string) string {
		grades := results.Grades{
			FormatVersion: 1, Task: "aime2025", Samples: []results.Grade{{ID: "z", Model: "ref", Score: new(1.0)}},
		}
		for i := range ids {
			grades.Samples = append(grades.Samples, results.Grade{
				ID: ids[i : i+1], Score: new(float64(scores[i] - '0')),
			})
			grades.Score += 100 * float64(scores[i]-'0') / float64(len(ids))
		}
		return saved(t, string(must(json.Marshal(grades))))
	}
	c := must(Read(Listings{}, file("abcdefgh", "10000000"), file("hgfedcba", "01111111"),
		file("abc", "111"))).Compare()
	pair := c.Grades[0].Pairs[0] // six problems are lost, and none gained
	if len(c.Grades) != 2 || c.Grades[1].Apart == nil || pair.Difference != -75 || !near(*pair.P, 2.0/64) ||
		pair.First == pair.Second {
		t.Errorf("got %+v, %q", pair, c.Verdict)
	}
}
