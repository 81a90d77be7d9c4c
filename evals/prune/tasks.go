package prune

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/moeval/moeval/engine/generate"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/folder"
)

// benchmark marks the rubric's rows in the journal and among the samples.
const benchmark = "rubric"

func (s *Sweep) planRubric() (err error) {
	if s.rubric == nil {
		return nil
	}
	s.Models.WarnOfGeneration()
	s.Record.Settings["stop-tokens"] = s.Models.Models[0].StopTokens
	s.shared.Rubric, s.Record.Settings["rubric-version"] = s.rubric.Version, s.rubric.Version
	s.requests, err = s.rubric.Requests(s.Models.Tokenizer, s.MaxTokens)
	if err != nil {
		return err
	}
	if !s.Models.Tokenizer.HasChatTemplate() {
		s.work.Warnf("the ref has no chat template, so the rubric's tasks are asked as plain text, " +
			"which a base model may fail: --rubric none leaves them out")
	}
	for index := range s.requests {
		request := &s.requests[index]
		if room := s.Models.Context - len(request.Tokens); s.Models.Context > 0 && room < 1 {
			return fmt.Errorf("the rubric's task %q has %d tokens, and the model takes %d: "+
				"give shorter tasks, or --rubric none", s.rubric.Tasks[index].ID, len(request.Tokens), s.Models.Context)
		} else if s.Models.Context > 0 {
			request.MaxTokens = min(request.MaxTokens, room)
		}
	}
	// What the pass leaves behind is held while the models write.
	const forSequence = 256
	size := s.ownSize()
	s.writing = s.generation()
	s.writing.Reserved += (stream.RowBytes*size.Scored + forSequence*size.Sequences) * int64(len(s.job.Models)) * 9 / 8
	return s.settings.Budget.Defer(generate.New(s.Models.Models[0], s.Models.Tokenizer, s.writing).Check(s.requests))
}

// runRubric has one variant after another answer the tasks, under standard routing. Shards take whole variants,
// since a step reads the weights once for all tasks.
func (s *Sweep) runRubric(ctx context.Context, journal task.Journal) error {
	if s.rubric == nil {
		return nil
	}
	saved, err := journal.Saved()
	if err != nil {
		return err
	}
	if len(saved) > 0 {
		s.job.Store.Tellf("the rubric resumes with %d responses saved", len(saved))
	}
	for number, v := range s.variants {
		if !s.settings.Shard.Owns(number) {
			continue
		}
		lines, err := s.answer(ctx, number, saved, journal)
		if err != nil {
			return err
		}
		for index, line := range lines {
			v.Samples = append(v.Samples, s.grade(v, index, line))
		}
	}
	return nil
}

// answer returns a variant's response to each task.
func (s *Sweep) answer(
	ctx context.Context, number int, saved []folder.Response, journal task.Journal,
) (lines []folder.Response, err error) {
	v, budget := s.variants[number], 0
	var owed []int
	var requests []llm.Request
	for index, request := range s.requests {
		line := folder.Response{
			Model: number, Fingerprint: v.model.Fingerprint, Benchmark: benchmark, Group: v.Name(),
			ID: s.rubric.Tasks[index].ID,
		}
		isSame := func(other folder.Response) bool {
			return other.Fingerprint == line.Fingerprint && other.Benchmark == benchmark && other.Group == line.Group &&
				other.ID == line.ID
		}
		if at := slices.IndexFunc(saved, isSame); at >= 0 {
			line = saved[at]
		} else {
			owed, requests, budget = append(owed, index), append(requests, request), budget+request.MaxTokens
		}
		lines = append(lines, line)
	}
	if owed == nil {
		return lines, nil
	}
	s.settings.Phase(rubricPhase)
	unused := 0 // what finished responses left of their limits
	report := func(tokens int) {
		done := (float64(number) + min(float64(tokens+unused)/float64(budget), 1)) / float64(len(s.variants))
		s.job.Progress(done, fmt.Sprintf("%s (%d/%d)", v.Name(), number+1, len(s.variants)))
	}
	report(0)
	err = generate.New(*v.model, s.Models.Tokenizer, s.writing).Generate(ctx, requests, report,
		func(index int, response llm.Response) error {
			line := &lines[owed[index]]
			line.Text, line.Tokens, line.Truncated = response.Text, response.Tokens, response.Truncated
			line.PromptTokens, line.CompletionTokens = response.PromptTokens, response.CompletionTokens
			unused += requests[index].MaxTokens - response.CompletionTokens
			return journal.Save(*line)
		})
	return lines, cmp.Or(err, ctx.Err())
}

// grade adds a response to the variant's counts.
func (s *Sweep) grade(v *variant, index int, line folder.Response) results.Sample {
	verdict := s.rubric.Grade(index, llm.Response{Text: line.Text, Tokens: line.Tokens, Truncated: line.Truncated})
	sample := results.Sample{
		Benchmark: benchmark, ID: line.ID, Group: line.Group, Model: "coder", Response: &line.Text, Score: new(0.0),
		Reason: verdict.Reason, Truncated: verdict.Truncated,
		PromptTokens: &line.PromptTokens, CompletionTokens: &line.CompletionTokens,
	}
	if v.Coder == "" {
		sample.Model = "ref"
	}
	if verdict.Passed {
		v.Passed, sample.Score, sample.Reason = v.Passed+1, new(1.0), "passed"
	}
	if verdict.Stalled {
		v.Stalls++
	}
	if verdict.Truncated {
		v.Truncated++
	}
	return sample
}
