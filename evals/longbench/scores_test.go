package longbench

import (
	"fmt"
	"strings"
	"testing"

	data "github.com/moeval/moeval/datasets/longbench"
)

func show(value *float64) string {
	if value == nil {
		return "none"
	}
	return fmt.Sprintf("%.4g", *value)
}

func showAll(scores ...Score) string {
	var parts []string
	for _, score := range scores {
		parts = append(parts, score.Name+" "+show(score.Value))
	}
	return strings.Join(parts, "; ")
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func headlines(s Scores) string {
	first := s.Editions[0]
	return fmt.Sprintln(first.Name, show(first.English), show(first.Chinese), show(first.Overall), s.Complete)
}

func TestHeadlinesAreMeansOfCategories(t *testing.T) {
	set := setOf(t, "{context}", v1("lcc", "x"), v1("qasper", "x"), v1("qasper", "x"), v1("qasper", "x"),
		v1("narrativeqa", "x"),
		v1("multifieldqa_zh", "x"), v1("trec", "x"), v1("lcc_e", "x"), v2("", "?"))
	got := set.Summarise([]*float64{new(0.8), new(1.0), new(0.0), nil, new(0.1), new(0.6), nil, new(0.0), new(0.3)})
	expect(t, showAll(got.Editions[0].Categories...), "single-document QA 40; few-shot none; code 80")
	// English is ((50 + 10)/2 + 80)/2, Chinese (60 + 80)/2, and both (40 + 80)/2.
	expect(t, headlines(got), "v1 55 70 60 false\n")
	expect(t, showAll(got.Tasks[1].Score, got.Tasks[5].Score), "qasper 50; lcc_e 0")
	// Each edition has its own score, and the whole is (60 + 0 + 30)/3.
	expect(
		t, fmt.Sprintln(show(got.Editions[1].Overall), show(got.Editions[2].Overall), show(got.Overall)), "0 30 30\n")
}

func TestCompleteNeedsEveryTask(t *testing.T) {
	var rows []any
	var scores []*float64
	for _, each := range data.Tasks {
		if each.Edition == data.E {
			rows, scores = append(rows, v1(each.Name, "Paragraph 1")), append(scores, new(0.5))
		}
	}
	set := setOf(t, "{context}", rows...)
	expect(t, headlines(set.Summarise(scores)), "e 50 none 50 true\n")
	scores[3] = nil
	expect(t, headlines(set.Summarise(scores)), "e 50 none 50 false\n")
}

func TestBands(t *testing.T) {
	long := func(length int) row { return with(v1("lcc_e", "x"), "length", length) }
	got := setOf(t, "{context}", long(3999), long(4000), long(7999), long(8000)).Summarise([]*float64{
		new(0.1), new(0.2), new(0.4), nil,
	})
	expect(t, showAll(got.Tasks[0].Lengths...), "0-4k 10; 4-8k 30; 8k+ none")

	question := func(difficulty, length string) row {
		return with(with(v2("", "?"), "difficulty", difficulty), "length", length)
	}
	got = setOf(t, "", question("easy", "short"), question("hard", "short"),
		question("hard", "long")).Summarise([]*float64{
		new(1.0), new(0.0), new(1.0),
	})
	expect(t, showAll(got.Tasks[0].Lengths...), "short 50; medium none; long 100")
	expect(t, showAll(got.Tasks[0].Difficulties...), "easy 100; hard 50")
	expect(t, headlines(got), "v2 none none 66.67 true\n")
}
