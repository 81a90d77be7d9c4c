package plots

import (
	"slices"
	"strings"
	"testing"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
	"github.com/moeval/moeval/results/resultstest"
)

var small = resultstest.Shape{Layers: 4, Experts: 8, Sequences: 10, Length: 6, Damage: 0.1}

func TestEveryKindOfRun(t *testing.T) {
	probe, same, one := small, small, small
	probe.Problems, same.Damage, one.Sequences = 10, 0, 1
	llamaCpp := resultstest.Input(small)
	llamaCpp.Protocol = assemble.ProtocolLlamaCpp
	bounded := []string{
		"at least", "≥", "top 5 tokens", "Not every task has a score", "Single-document", "1 prompt lost the middle",
	}
	for name, c := range map[string]struct {
		in                assemble.Input
		says, card, omits []string // in the report; in the card; not in the card
	}{
		"kld": {
			resultstest.Input(small), []string{"50 scored tokens in 10 sequences", "built-in sample", "810 MB"},
			[]string{"50 tokens in 10 sequences", "sample is small", "≈ 810 MB", "2,048 tokens", "moeval 0.1.0"},
			[]string{"quick check", "≥", "FAILED"},
		},
		"identical": {
			resultstest.Input(same), []string{"identical on all 50 scored tokens"},
			[]string{"identical on all 50 scored tokens"}, []string{"noise"},
		},
		"one sequence": {
			resultstest.Input(one), []string{"there are no intervals"}, []string{"there are no intervals"},
			[]string{"95 %", "within noise", "more than noise"},
		},
		"llama.cpp": {
			llamaCpp, []string{"llama.cpp protocol", "Mean ln(PPL(Q)/PPL(base))"}, []string{"as llama-perplexity"},
			[]string{"PPL(Q)"},
		},
		"settings": {
			resultstest.WithSettings(resultstest.Input(small), 0.4), []string{"About 40 % of the KLD"},
			[]string{"The settings of the tested model are not the reference's", "About 40 % of the KLD"}, nil,
		},
		"AIME probe": {
			resultstest.Input(probe),
			[]string{"not accuracy", "not the real benchmark", "probe score is 70.0 and the ref's 80.0"},
			[]string{"not accuracy", "not the real benchmark", "quick-check score is 70.0 and the reference's 80.0"},
			nil,
		},
		"code probe": {
			resultstest.CodeProbe(probe), []string{"LiveCodeBench, probe mode", "not accuracy"},
			[]string{"LiveCodeBench, as a quick check", "not accuracy"}, nil,
		},
		"suite": {
			resultstest.Suite(probe), []string{"AIME 2025: verdict", "LiveCodeBench: verdict"},
			[]string{"AIME 2025 on ", "LiveCodeBench on "}, nil,
		},
		"no divergence": {
			resultstest.Generated(resultstest.Run{Benchmark: results.AIME2025, Problems: 9, Samples: 2, Damage: 0.1,
				Failures: 0.6, Server: true}),
			[]string{"Divergence was not measured", "FAILED", "avg@2"},
			[]string{"Divergence was not measured", "FAILED", "Score (avg@2)", "run on a server"},
			[]string{"KLD", "not accuracy"},
		},
		"lower bound": {
			resultstest.Generated(resultstest.Run{Benchmark: results.LongBench, Tasks: 5, Problems: 15, Samples: 1,
				Damage: 0.1, Server: true, TopK: 5}),
			bounded, append([]string{"of the reference's answers"}, bounded...), nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			page, markdown := reports(t, resultstest.Folder(t, c.in).Page())
			page.says(t, c.says...)
			markdown.says(t, c.card...)
			markdown.isPlain(t)
			markdown.omits(t, c.omits...)
			page.omits(t, "%!", "NaN", "<nil>", "0x")
		})
	}
}

func TestStoredRuns(t *testing.T) {
	for _, name := range []string{"version-1", "version-1-generate"} {
		folder, err := results.Read("../results/testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		page, _ := reports(t, folder.Page())
		page.says(t, folder.Document.Model, "the coder")
	}
}

func TestFlipsShowTheSampleThatDiffers(t *testing.T) {
	in := resultstest.Generated(resultstest.Run{Benchmark: results.AIME2025, Problems: 300, Samples: 2, Server: true})
	right := assemble.Response{Text: "both agree", Extracted: "7", Score: 1, Reason: "correct"}
	attempts := in.Benchmarks[0].Generation.Attempts
	for i := range attempts {
		attempts[i].Ref, attempts[i].Coder = []assemble.Response{right, right}, []assemble.Response{right, right}
		if i > 0 {
			attempts[i].Ref[1].Text = "the ref's <b>work</b>"
			attempts[i].Coder[1] = assemble.Response{
				Text: "start " + strings.Repeat("語", 9000) + " end", Extracted: "8", Reason: "wrong answer",
			}
		}
	}
	p := resultstest.Folder(t, in).Page()
	page, _ := reports(t, p)
	flips := page.section(t, "Flipped problems")
	flips.says(t, "299 problems", "287 more", "The first 200 of 287")
	flips.omits(t, "P01", "both agree")
	flips.all("article")[0].says(t, "P02", "lost", "sample 1", "the ref's <b>work</b>", "start 語", "語 end",
		"6,610 characters left out", "wrong answer")
	html, _ := HTML(p, nil)
	if markdown := Markdown(p); len(html) > 200_000 || len(markdown) > 4000 {
		t.Errorf("the reports take %d and %d bytes", len(html), len(markdown))
	}
}

func TestLayersAreRanked(t *testing.T) {
	folder := resultstest.Folder(t, resultstest.Input(small))
	layers := folder.Document.KLD.Layers
	for i, cosine := range []float64{0.999, 0.9, 0.99} {
		layers[i+1].LayerDetail = &results.LayerDetail{
			IsolatedStateCos: cosine, Tensors: []results.Tensor{{Name: "ffn_up", Format: "Q2_0", Error: new(0.25)}},
		}
	}
	check := func(verdict string, order ...string) {
		t.Helper()
		page, markdown := reports(t, folder.Page())
		page.says(t, verdict)
		markdown.omits(t, "layer")
		section := page.section(t, "Layers")
		section.says(t, "ffn_up", "Q2_0", "0.250")
		var got []string
		for _, row := range section.all("tbody")[0].all("tr") {
			got = append(got, row.texts("td")[0])
		}
		if !slices.Equal(got, order) {
			t.Errorf("ranked %v, want %v", got, order)
		}
	}
	check("3 layers examined, layer 2 has the largest error", "2", "3", "1")
	for i, kld := range []float64{0.02, 0.01, 0.03} {
		layers[i+1].AttributedKLD = &kld
	}
	check("layer 3 costs most: with it alone taken from the coder, the KLD is 0.0300", "3", "1", "2")
	layers[3].AttributedKLDCI = &metrics.Interval{0.022, 0.038}
	layers[1].AttributedKLDCI = &metrics.Interval{0.017, 0.023}
	check("overlaps layer 1's", "3", "1", "2")
}

func TestGrades(t *testing.T) {
	page, markdown := reports(t, results.Grades{Task: "aime2025", Score: 50, Samples: []results.Grade{
		{ID: "solved", Score: new(1.0), Reason: "correct"}, {ID: "missed", Score: new(0.0), Reason: "wrong answer: 3"},
		{ID: "failed"},
	}}.Page(results.Run{Arguments: []string{"grade", "it's; here"}}))
	markdown.says(t, "50.00 out of 100, on 2 responses", "1 request FAILED")
	page.says(t, "missed", "wrong answer: 3", `moeval grade 'it'\''s; here'`)
	page.omits(t, "solved")
}
