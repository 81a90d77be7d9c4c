// Package aime is the AIME benchmark. Its probe is one teacher-forced pass up to the place of the answer,
// and a search for the integers that each model would write there; its Task grades whole responses.
package aime

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/evals/internal/work"
	"github.com/moeval/moeval/internal/engine/stream"
	"github.com/moeval/moeval/internal/results/assemble"
	"github.com/moeval/moeval/results"
)

const (
	box       = `\boxed{`
	answerCue = "\n\nThe final answer is $" + box
)

// Set is the problems of one source.
type Set struct {
	work.Source
	Problems []datasets.Problem
}

// Read reads the sources. Problems are domain math, unless they have a name other than the benchmark's.
func Read(sources []work.Source) (sets []Set, err error) {
	for _, source := range sources {
		problems, err := datasets.ReadProblems(source.Path)
		if err != nil {
			return nil, err
		}
		if source.Domain == "" || source.Domain == "aime2025" {
			source.Domain = "math"
		}
		sets = append(sets, Set{source, problems})
	}
	return sets, nil
}

// prompt returns the text that ends where the answer goes, and what it holds besides the problem.
func prompt(problem datasets.Problem) (text, context string) {
	if problem.Solution == "" {
		return problem.Statement + answerCue, "problem"
	}
	text = problem.Statement + "\n\n"
	if last := strings.LastIndex(problem.Solution, box); last >= 0 {
		return text + problem.Solution[:last+len(box)], "solution"
	}
	return text + problem.Solution + answerCue, "solution"
}

// Record notes the sets in w, and returns their sources as one text.
func Record(w *work.Work, sets []Set) string {
	var sources []string
	for _, set := range sets {
		if w.Record(set.Source, fmt.Sprint(set.Problems)); !slices.Contains(sources, set.Path) {
			sources = append(sources, set.Path)
		}
	}
	return strings.Join(sources, ", ")
}

// Probe adds a sequence for each problem, and one for each built-in code passage.
func Probe(w *work.Work, request work.Request, sets []Set) error {
	digits, err := findDigits(request.Tokenizer, request.Vocabulary)
	if err != nil {
		return err
	}
	w.Watched = digits.ids
	prefix, limit := work.Prefix(request.Tokenizer), cmp.Or(w.Context, math.MaxInt32)

	var rows []assemble.Problem
	var searches [][]*search // [problem][model]
	ids, truncated := problemIDs(sets, request.Limit), 0
	for _, set := range sets {
		for index, problem := range set.first(request.Limit) {
			text, context := prompt(problem)
			tokens, err := request.Tokenizer.Encode(text)
			if err != nil {
				return fmt.Errorf("%s: problem %d: %w", set.Path, index+1, err)
			}
			tokens, cut := work.DropMiddle(slices.Concat(prefix, tokens), limit)
			if cut {
				truncated++
			}
			w.Add(set.Domain, tokens, work.Everything)
			rows = append(rows, assemble.Problem{ID: ids[len(rows)], Gold: problem.Answer, ProbeContext: context, Truncated: cut})
			searches = append(searches, attachSearches(&w.Sequences[len(w.Sequences)-1], digits, request.Models))
		}
	}
	if truncated > 0 {
		w.Warnf("%d of the %d prompts are longer than %d tokens, and lost their middle", truncated, len(rows), limit)
	}
	if err := addCode(w, request, limit); err != nil {
		return err
	}
	source := Record(w, sets)
	w.Benchmarks = append(w.Benchmarks, func(coder int) assemble.Benchmark {
		graded := slices.Clone(rows)
		for index := range graded {
			graded[index].Ref, graded[index].Coder = searches[index][0].best(), searches[index][coder].best()
		}
		return assemble.Benchmark{Name: results.AIME2025, DataSource: source, Problems: graded}
	})
	return nil
}

func attachSearches(sequence *stream.Sequence, digits *digits, models int) (searches []*search) {
	for range models {
		searches = append(searches, newSearch(digits))
		sequence.Searches = append(sequence.Searches, searches[len(searches)-1])
	}
	return searches
}

func addCode(w *work.Work, request work.Request, limit int) error {
	code, err := datasets.SampleCorpus("code")
	if err != nil {
		return err
	}
	for _, passage := range code.Documents {
		tokens, err := request.Tokenizer.Encode(passage.Text)
		if err != nil {
			return err
		}
		tokens = slices.Concat(work.Prefix(request.Tokenizer), tokens)
		w.Add("code", tokens[:min(len(tokens), limit)], work.Everything)
	}
	return nil
}
