// Package aime is the AIME benchmark. Its probe is one teacher-forced pass up to the place of the answer,
// and a search for the integers that each model would write there; its Task grades whole responses.
package aime

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
)

const (
	box       = `\boxed{`
	answerCue = "\n\nThe final answer is $" + box
	passages  = "code" // the domain of the built-in code passages
)

// Set is the problems of one source.
type Set struct {
	task.Source
	Problems []datasets.Problem

	fingerprint string
}

// Read reads the sources. Problems are domain math, unless they have a name other than the benchmark's. Those after
// the first limit of each, unless that is 0, keep only their ids. memory may be nil.
func Read(sources []task.Source, limit int, memory *budget.Budget) (sets []Set, err error) {
	// A problem is held as text, in its prompt, and as tokens.
	const forID, forProblem, forByte = 128, 2 << 10, 8
	for _, source := range sources {
		if source.Domain == "" || source.Domain == "aime2025" {
			source.Domain = "math"
		}
		set, digest, count := Set{Source: source}, sha256.New(), 0
		fmt.Fprint(digest, `"[`)
		err := datasets.EachProblem(source.Path, memory, func(problem datasets.Problem) {
			// The fingerprint is of all problems, printed as one list and quoted.
			quoted := strconv.Quote(fmt.Sprint(problem))
			fmt.Fprint(digest, strings.Repeat(" ", min(count, 1)), quoted[1:len(quoted)-1])
			count++
			size := int64(len(problem.Statement) + len(problem.Solution))
			switch {
			case limit > 0 && count > limit:
				if memory.Keep(forID + int64(len(problem.ID))) {
					set.Problems = append(set.Problems, datasets.Problem{ID: problem.ID})
				}
			case memory.Keep(forProblem + forByte*size):
				set.Problems = append(set.Problems, problem)
			default:
				memory.Omit(1, size)
			}
		})
		if err != nil {
			return nil, err
		} else if len(set.Problems) == 0 {
			return nil, memory.Err()
		}
		fmt.Fprint(digest, `]"`)
		set.fingerprint = fmt.Sprintf("%x", digest.Sum(nil))
		sets = append(sets, set)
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
func Record(w *task.Work, sets []Set) string {
	var sources []string
	for _, set := range sets {
		w.Data = append(w.Data, results.DataFingerprint{
			Domain: set.Domain, Source: set.Path, Fingerprint: set.fingerprint,
		})
		if !slices.Contains(sources, set.Path) {
			sources = append(sources, set.Path)
		}
	}
	return strings.Join(sources, ", ")
}

// Probe adds a sequence for each problem, then one for each built-in code passage.
func Probe(w *task.Work, request task.Request, sets []Set) error {
	digits, err := findDigits(request.Tokenizer, request.Vocabulary)
	if err != nil {
		return err
	}
	w.Watched = digits.ids
	prefix, limit := task.Prefix(request.Tokenizer), cmp.Or(w.Context, math.MaxInt32)

	var rows []assemble.Problem
	var searches [][]*search // [problem][model]
	ids, truncated := problemIDs(sets, request.Limit), 0
	for _, set := range sets {
		if set.Domain == passages {
			return fmt.Errorf("the domain %s is that of the built-in passages: give %s another name",
				passages, set.Path)
		}
		for index, problem := range set.first(request.Limit) {
			text, context := prompt(problem)
			tokens, err := request.Tokenizer.Encode(text)
			if err != nil {
				return fmt.Errorf("%s: problem %d: %w", set.Path, index+1, err)
			}
			tokens, cut := task.DropMiddle(slices.Concat(prefix, tokens), limit)
			if cut {
				truncated++
			}
			w.Add(set.Domain, tokens, task.Everything)
			rows = append(rows, assemble.Problem{
				ID: ids[len(rows)], Gold: problem.Answer, ProbeContext: context, Truncated: cut,
			})
			searches = append(searches, attachSearches(&w.Sequences[len(w.Sequences)-1], digits, 1+len(request.Coders)))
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

func addCode(w *task.Work, request task.Request, limit int) error {
	code, err := datasets.SampleCorpus("code")
	if err != nil {
		return err
	}
	for _, passage := range code.Documents {
		tokens, err := request.Tokenizer.Encode(passage.Text)
		if err != nil {
			return err
		}
		tokens = slices.Concat(task.Prefix(request.Tokenizer), tokens)
		sequence := w.Sequence(tokens[:min(len(tokens), limit)], task.Everything)
		sequence.Uncounted = true
		w.Append(passages, sequence, nil)
	}
	return nil
}
