package resultstest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
)

var difficulties = []string{"easy", "medium", "hard"}

// CodeProbe makes up LiveCodeBench's probe, with a sequence for each of the shape's problems.
func CodeProbe(shape Shape) assemble.Input {
	shape.Sequences, shape.Problems, shape.Domains = shape.Problems, 0, difficulties
	in := Input(shape)
	benchmark := assemble.Benchmark{Name: results.LiveCodeBench, Window: "2024.10 - 2025.05 (LeetCode / AtCoder)"}
	for i, sequence := range in.Sequences {
		guess := func(wrong bool) assemble.Guess {
			if wrong {
				return assemble.Guess{Text: ")\n\n"}
			}
			return assemble.Guess{Text: "1", Pass: true}
		}
		benchmark.CodeProblems = append(benchmark.CodeProblems, assemble.CodeProblem{
			ID: fmt.Sprint(3300 + i), Difficulty: sequence.Domain, Platform: fmt.Sprint("LeetCode-", 3300+i), Gold: "1",
			Ref: guess(i%5 == 4), Coder: guess((i%5 == 4) != (i%7 == 2 && shape.Damage > 0)),
		})
	}
	in.Benchmarks = []assemble.Benchmark{benchmark}
	return in
}

// Suite joins Input's probe and CodeProbe's into one pass, whose times are their sums.
func Suite(shape Shape) assemble.Input {
	in, code := Input(shape), CodeProbe(shape)
	in.Benchmarks = append(in.Benchmarks, code.Benchmarks[0])
	in.WallSeconds += code.WallSeconds
	for _, token := range code.Tokens {
		token.Sequence += int32(shape.Sequences)
		in.Tokens = append(in.Tokens, token)
	}
	for _, sequence := range code.Sequences {
		sequence.Benchmark = 1
		in.Sequences = append(in.Sequences, sequence)
	}
	for i, other := range code.Layers {
		in.Layers[i] = assemble.Layer{
			Kind: other.Kind, MoE: other.MoE, Seconds: 2 * other.Seconds,
			FeedForwardSeconds: 2 * other.FeedForwardSeconds,
			StateCosineSums:    slices.Concat(in.Layers[i].StateCosineSums, other.StateCosineSums),
			MoECosineSums:      slices.Concat(in.Layers[i].MoECosineSums, other.MoECosineSums),
			Routing:            slices.Concat(in.Layers[i].Routing, other.Routing),
		}
	}
	return in
}

// Run says what generation to make up.
type Run struct {
	Benchmark         string
	Problems, Samples int // one sample is greedy
	Tasks             int // LongBench's
	Damage            float64
	// Failures is the share of the coder's requests that fail, and four times the ref's.
	Failures float64
	// Server leaves out the layers. TopK is then what it gives; with 0, divergence is not measured.
	Server bool
	TopK   int
}

var categories = []struct {
	name  string
	tasks []string
}{
	{"Single-document", []string{"narrativeqa", "qasper", "multifieldqa_en", "multifieldqa_zh"}},
	{"Multi-document", []string{"hotpotqa", "2wikimqa", "musique", "dureader"}},
	{"Summary", []string{"gov_report", "qmsum", "multi_news", "vcsum"}},
	{"Few-shot", []string{"trec", "triviaqa", "samsum", "lsht"}},
	{"Synthetic", []string{"passage_count", "passage_retrieval_en", "passage_retrieval_zh"}},
	{"Code", []string{"lcc", "repobench-p"}},
}

// longBench adds the categories and headlines of the first so many tasks, and returns their names.
func longBench(g *assemble.Generation, count int) (tasks []string) {
	overall := assemble.Reported{Name: "overall"}
	for _, category := range categories {
		if chosen := category.tasks[:min(len(category.tasks), count-len(tasks))]; len(chosen) > 0 {
			tasks, overall.Groups = append(tasks, chosen...), append(overall.Groups, chosen)
			g.Categories = append(g.Categories, assemble.Reported{Name: category.name, Groups: [][]string{chosen}})
		}
	}
	g.Headlines, g.Edition, g.Incomplete = []assemble.Reported{overall}, "v1", count < 21
	return tasks
}

// Generated makes up a run in generate mode.
func Generated(run Run) assemble.Input {
	g := &assemble.Generation{Sampling: results.Sampling{MaxTokens: 2000}}
	if run.Samples > 1 {
		g.Sampling = results.Sampling{
			Temperature: 0.6, TopP: 0.95, TopK: 20, MaxTokens: 32000, Thinking: new(true), Seed: 1,
		}
	}
	shape := Shape{
		Layers: 4, Experts: 8, Sequences: run.Problems, Length: 6, Damage: run.Damage, Domains: []string{"math"},
	}
	switch run.Benchmark {
	case results.LiveCodeBench:
		shape.Domains, g.Sandbox = difficulties, []string{"landlock", "seccomp", "limits"}
	case results.LongBench:
		shape.Domains, g.Sampling.MaxTokens = longBench(g, run.Tasks), 0
	}
	in, random := Input(shape), rand.New(rand.NewPCG(3, 4))
	in.Benchmarks = []assemble.Benchmark{{Name: run.Benchmark, Window: "2024.10 - 2025.05 (LeetCode / AtCoder)",
		Generation: g}}
	for i, sequence := range in.Sequences {
		attempt := assemble.Attempt{
			ID: fmt.Sprintf("P%02d", i+1), Gold: strconv.Itoa(100 + i), Platform: "AtCoder-abc1_a", Truncated: i == 11,
		}
		if run.Benchmark != results.AIME2025 {
			attempt.Group = sequence.Domain
		}
		ease := 0.4 + random.Float64() - 0.2*float64(slices.Index(shape.Domains, sequence.Domain)%3)
		for range run.Samples {
			ref := respond(run, attempt.Gold, ease, random)
			coder := ref
			if random.Float64() < 4*run.Damage {
				coder = respond(run, attempt.Gold, ease-run.Damage, random)
			}
			failed := assemble.Response{Error: "http://localhost:8000/v1: 503 Service Unavailable, after 5 tries"}
			if random.Float64() < run.Failures {
				coder = failed
			}
			if random.Float64() < run.Failures/4 {
				ref = failed
			}
			attempt.Ref, attempt.Coder = append(attempt.Ref, ref), append(attempt.Coder, coder)
		}
		g.Attempts = append(g.Attempts, attempt)
	}
	if run.Server {
		in.Coder, in.Ref.ExcludedMass = assemble.Model{Name: "http://localhost:8000/v1#tiny-moe"}, nil
		in.Layers, in.TopK = nil, run.TopK
		if run.TopK == 0 {
			in.Sequences, in.Tokens = nil, nil
		}
	}
	return in
}

func respond(run Run, gold string, ease float64, random *rand.Rand) assemble.Response {
	r := assemble.Response{
		Extracted: gold, Score: 1, Reason: "correct", PromptTokens: 120, CompletionTokens: 20 + random.IntN(900),
	}
	switch luck := random.Float64(); {
	case luck > 0.96:
		r.Extracted, r.Score, r.Reason, r.Truncated = "", 0, "no answer", true
	case luck > ease:
		r.Extracted, r.Score, r.Reason = strconv.Itoa(random.IntN(3)), 0, "wrong answer"
	case run.Benchmark == results.LongBench && luck > 0.2:
		r.Extracted, r.Score, r.Reason = fmt.Sprint("about ", gold, luck), random.Float64(), "partly correct"
	}
	r.Text = "So x < 1000, and the answer is\n" + r.Extracted
	r.Tokens = append(make([]int32, random.IntN(60)), random.Int32N(1000))
	return r
}
