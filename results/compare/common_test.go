package compare

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/resultstest"
)

func TestPairsOfRunsCoverTheProblemsThatAreRanked(t *testing.T) {
	var folders []results.Folder
	for index := range 3 {
		in := resultstest.Generated(resultstest.Run{Benchmark: results.AIME2025, Problems: 12, Samples: 1, Damage: 0.6})
		in.Coder.Name = fmt.Sprint("coder", index)
		attempts := in.Benchmarks[0].Generation.Attempts
		for at := range attempts[:4*index] {
			attempts[at].Coder = slices.Clone(attempts[at].Ref)
		}
		attempts[index].Coder[0].Error = "no answer"
		folders = append(folders, resultstest.Folder(t, in))
	}
	group, scores, pairs := compared(t, folders...).Groups[0], map[string]float64{}, 0
	for _, entry := range group.Entries {
		scores[entry.Name] = *entry.Scores[0].Coder
	}
	for _, pair := range group.Pairs {
		if pair.Figure != Score {
			continue
		}
		pairs++
		if want := scores[pair.Second] - scores[pair.First]; pair.Units != 9 || math.Abs(pair.Difference-want) > 1e-9 {
			t.Errorf("got %+v, want %v on 9 problems", pair, want)
		}
	}
	if pairs != 3 {
		t.Errorf("got %d pairs", pairs)
	}
}

func TestPairsOfGradesCoverTheProblemsThatAreRanked(t *testing.T) {
	file := func(scores ...*float64) string {
		grades := results.Grades{FormatVersion: 1, Task: "aime2025"}
		for index, score := range scores {
			grades.Samples = append(grades.Samples, results.Grade{ID: fmt.Sprint(index), Score: score})
		}
		return saved(t, string(must(json.Marshal(grades))))
	}
	right, wrong := new(1.0), new(0.0)
	in := must(Read(Listings{}, file(right, right, right), file(wrong, right, right), file(nil, right, right)))
	pairs := in.Compare().Grades[0].Pairs
	if len(pairs) != 3 {
		t.Errorf("got %d pairs", len(pairs))
	}
	for _, pair := range pairs {
		if pair.Units != 2 || pair.Difference != 0 {
			t.Errorf("got %+v", pair)
		}
	}
}
