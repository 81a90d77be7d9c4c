//go:build real

package assemble_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/moeval/moeval/internal/testenv"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
	"github.com/moeval/moeval/results/resultstest"
)

func TestRealPublishedKeysAndTypes(t *testing.T) {
	text, err := os.ReadFile(testenv.Shared(t, "documents/coder-vs-ref.json"))
	if err != nil {
		t.Fatal(err)
	}
	kind := func(value any) string {
		if number, ok := value.(json.Number); ok {
			return fmt.Sprint("number, float: ", strings.ContainsAny(number.String(), ".eE"))
		}
		return fmt.Sprintf("%T", value)
	}
	// The document's two deep windows end in different layers. Without damage many floats are whole numbers.
	shape := resultstest.Shape{
		Layers: 92, Experts: 8, Sequences: 4, Length: 9, Domains: []string{"math", "code"}, Problems: 30,
	}
	text92 := strings.Replace(string(text), "deep_layers_88_92", "deep_layers_88_91", 1)
	probes := resultstest.Suite(shape)
	generating := resultstest.Suite(shape)
	for i := range generating.Benchmarks {
		benchmark := &generating.Benchmarks[i]
		g := resultstest.Generated(resultstest.Run{Benchmark: benchmark.Name, Problems: 30,
			Samples: 3}).Benchmarks[0].Generation
		for _, attempt := range g.Attempts { // three different answers fill top3
			for sample, answer := range []string{"1", "2", "3"} {
				attempt.Coder[sample], attempt.Ref[sample] = assemble.Response{Extracted: answer},
					assemble.Response{Extracted: answer}
			}
		}
		benchmark.Problems, benchmark.CodeProblems, benchmark.Generation = nil, nil, g
	}
	for mode, in := range map[string]assemble.Input{"probe": probes, "generate": generating} {
		got, checked := leaves(t, resultstest.Folder(t, in).Document), 0
		for path, want := range leaves(t, json.RawMessage(text92)) {
			checked++
			if kind(got[path]) != kind(want) {
				t.Errorf("%s, %s: got %v, want the type of %v", mode, path, got[path], want)
			}
		}
		if checked < 600 {
			t.Errorf("checked only %d values", checked)
		}
	}

	var published results.Document
	if err := json.Unmarshal(text, &published); err != nil {
		t.Fatal(err)
	}
	if b := published.AIME; len(b.Domains) != 2 || b.Domains[1].Ref != 1.5594 || b.Tiers.Deep != 66.28 ||
		b.AIME.CorrectRef != 29 {
		t.Errorf("read the published document as %+v", b)
	}
	if b := published.LCB; b.Overall.Ref != 2.6911 || *b.LCB.PassEasyRef != "9/10 (90.0%)" || b.Tiers.Deep != 61.56 ||
		*published.LCBProblems[9].Pass {
		t.Errorf("read the published document as %+v", b)
	}
}
