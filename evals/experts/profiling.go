package experts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/longrun"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/results"
	expertsdoc "github.com/moeval/moeval/results/experts"
	"github.com/moeval/moeval/results/wording"
)

// Profiling is a model that is open and a text that is tokenised.
type Profiling struct {
	// Outline has the keys that the result will have. Its numbers mean nothing.
	Outline      expertsdoc.Document
	Context      int // as resolved
	Fingerprints results.Fingerprints
	Precision    string // the name of the job's, for the result
	Warnings     []string
	Close        func() error

	study   *study
	job     stream.Job
	survey  *stream.Survey
	long    longrun.Options
	numbers []int // of the sequences that this shard takes
}

// Plan checks that a job's one model can be profiled on a text. The job's Progress must be set.
func Plan(
	models *llm.Group, text *task.Work, job stream.Job, options expertsdoc.Options, percents [2]float64,
	long longrun.Options, memory *budget.Budget,
) (*Profiling, error) {
	s := newStudy(models.Models[0], text, options, percents)
	s.sketch = task.Sketch(text.Passages())
	all := stream.SizeOf(text.Sequences...)
	all.Add(text.Omitted)
	job.Sequences, job.Reserved = text.Sequences, job.Reserved+s.resultBytes(job.Threads, all.Sequences)
	numbers := long.Shard.Keep(&job)
	survey, err := job.PlanSurvey(true, long.Shard.Share(text.Omitted))
	if errors.As(err, new(*budget.Error)) {
		_, _, selections := s.shape()
		return nil, fmt.Errorf("%w\nthe routes of all %s take %s of that: a lower --limit needs less",
			cmp.Or(memory.Defer(err), memory.Err()), wording.Count(int(all.Tokens), "token"),
			wording.Size(stream.TraceBytes*int64(selections)*all.Tokens))
	} else if err := cmp.Or(err, memory.Err()); err != nil {
		return nil, err
	}
	p := &Profiling{
		Outline: s.outline(), Context: text.Context, Fingerprints: results.Fingerprints{Ref: s.model.Fingerprint, Data: text.Data},
		Close: models.Close, study: s, job: job, survey: survey, long: long, numbers: numbers,
	}
	s.warn(p.Outline, models.Context)
	p.Warnings = slices.Concat(models.Warnings, text.Warnings)
	return p, nil
}

// resultBytes estimates the memory that is needed besides the traces: for the tallies, and to write the profile.
func (s *study) resultBytes(threads int, sequences int64) int64 {
	const forExpert, forSequence, forSequenceInLayer = 700, 1024, 256
	experts, _, _ := s.shape()
	return int64(forExpert*experts*(len(s.domains)+1)) + sequences*int64(forSequence+forSequenceInLayer*min(threads, len(s.layers)))
}

func (s *study) warn(outline expertsdoc.Document, modelContext int) {
	const fewSequences, fewSelections = 8, 20
	w := s.text
	if slices.ContainsFunc(w.Data, func(data results.DataFingerprint) bool { return data.Source == datasets.Sample }) {
		w.Warnf("experts are profiled on the built-in sample: give a text like your users' as --data")
	}
	if !s.crossFits() {
		w.Warnf("one sequence leaves nothing out of sample, so tier shares and hit rates are null: give more text, or a shorter --ctx")
	} else if outline.Sequences < fewSequences {
		w.Warnf("with only %d sequences the intervals are rough: give more text, or a shorter --ctx", outline.Sequences)
	}
	if experts, _, selections := s.shape(); outline.Tokens*selections < fewSelections*experts {
		w.Warnf("an expert is chosen %s times on average, too few to rank them or to call one dead: give more text",
			wording.Three(float64(outline.Tokens*selections)/float64(experts)))
	}
	if modelContext > 0 && slices.ContainsFunc(w.Sequences, func(sequence stream.Sequence) bool { return len(sequence.Tokens) > modelContext }) {
		w.Warnf("windows of %d tokens are longer than the %d that the model was made for", w.Context, modelContext)
	}
	for tier, flag := range []string{"--vram", "--ram"} {
		if budgets := s.plan.Bytes; budgets != nil && budgets[tier] > 0 && outline.Tiers.Experts[tier] == 0 && outline.Tiers.Experts[2] > 0 {
			w.Warnf("%s is too small to hold an expert: one takes %s, and there are %d layers of them", flag, wording.Size(s.sizes[0][0]), len(s.layers))
		}
	}
	if s.options.CacheExperts > outline.CacheExperts {
		w.Warnf("--cache-experts is more than the %d experts of a layer, so the cache holds them all", outline.CacheExperts)
	}
	if s.model.Network.Layers[s.layers[0].number].Tiers() != nil {
		w.Warnf("the checkpoint has tiers of its own, which are not used here: these are ranked on the text")
	}
}

// Run does the long work. phase is told when a part of it starts. The document's hardware is the caller's to describe.
func (p *Profiling) Run(ctx context.Context, phase func(name string)) (document expertsdoc.Document, ranked expertsdoc.Profile, err error) {
	start := time.Now()
	phase("profiling")
	routes, err := p.survey.Unsummed(ctx)
	if err != nil {
		return document, ranked, err
	}
	if part := p.long.Part; p.long.Shard.Cut() {
		*part = longrun.Part{Shard: p.long.Shard, Numbers: p.numbers, Seconds: p.long.Store.Seconds(start), Warnings: p.Warnings, Routes: routes}
		part.Profiling, err = p.study.save(p.Precision)
		return document, ranked, err
	}
	phase("simulating")
	document, ranked, err = p.study.conclude(ctx, routes, p.job.Threads, p.job.Progress)
	document.Precision, document.WallSeconds = p.Precision, p.long.Store.Seconds(start)
	return document, ranked, err
}

// conclude takes every sequence's routes, not yet summed.
func (s *study) conclude(ctx context.Context, routes []stream.Routes, threads int, progress func(float64, string)) (expertsdoc.Document, expertsdoc.Profile, error) {
	for index := range routes {
		routes[index].Sum(s.text.Sequences)
	}
	u := s.usageOf(routes)
	r := s.newReplay(u, s.countHalves(routes))
	if err := r.run(ctx, routes, threads, progress); err != nil {
		return expertsdoc.Document{}, expertsdoc.Profile{}, err
	}
	return r.document(u), r.profile(u), nil
}
