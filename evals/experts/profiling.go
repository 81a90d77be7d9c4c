package experts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/kld"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/results"
	expertsdoc "github.com/moeval/moeval/results/experts"
	"github.com/moeval/moeval/results/page"
)

// Profiling is a model that is open and a text that is tokenised.
type Profiling struct {
	task.Prepared

	settings task.Settings
	profiler *profiler
	job      stream.Job
	numbers  []int // of the sequences that this shard takes
}

// Prepare checks that the ref's routing can be profiled on text or chats; without Data, on the built-in sample.
func Prepare(ctx context.Context, settings task.Settings, options expertsdoc.Options) (*Profiling, error) {
	if settings.HasServer() {
		return nil, errors.New("a server does not show its routing: name the model's files as --ref")
	}
	if err := settings.Resolve(); err != nil {
		return nil, err
	}
	settings.Data = task.OrSample(settings.Data)
	if err := kld.Check(settings.Data, settings.Protocol, settings.Limit); err != nil {
		return nil, err
	}
	models, err := engine.Open(ctx, settings.Ref, nil, settings.Options)
	if err != nil {
		return nil, err
	}
	settings.Budget = budget.New(settings.Memory)
	p := &Profiling{Prepared: task.Prepared{Models: models}, settings: settings}
	if err := p.plan(ctx, options); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *Profiling) plan(ctx context.Context, options expertsdoc.Options) error {
	limit := p.Models.Context
	if p.settings.Context == 0 && limit > 0 && limit < task.LeastContext {
		return fmt.Errorf("the model's settings give a context length of %d, too short for a window: "+
			"correct them, or give --ctx", limit)
	}
	text := new(task.Work)
	request := task.Request{Settings: p.settings, Tokenizer: p.Models.Tokenizer, ModelContext: limit, Words: true}
	if err := kld.Prepare(ctx, request, text); err != nil {
		return err
	}
	ref := p.Models.Models[0]
	p.job = stream.Job{Models: []stream.Model{ref.Model}, Options: p.settings.Engine(p.settings.Budget.Reserved())}
	p.profiler = newProfiler(ref, text, options, p.settings.TierPercents)
	if err := p.planPass(); err != nil {
		return err
	}
	outline := p.profiler.outline()
	p.profiler.warn(outline, limit)
	p.Outlines = []any{outline}
	p.Record = results.Run{
		Settings:     map[string]any{"ctx": text.Context},
		Fingerprints: results.Fingerprints{Ref: ref.Fingerprint, Data: text.Data, TokenIDs: text.TokenFingerprint()},
		Warnings:     slices.Concat(p.Models.Warnings, text.Warnings),
	}
	return nil
}

// planPass gives the job this shard's sequences, and checks that their routes fit in memory.
func (p *Profiling) planPass() error {
	text, memory := p.profiler.text, p.settings.Budget
	all := stream.SizeOf(text.Sequences...)
	all.Add(text.Omitted)
	p.job.Sequences = text.Sequences
	p.job.Reserved += p.profiler.resultBytes(p.job.Threads, all.Sequences)
	p.numbers = p.settings.Shard.Keep(&p.job)
	_, err := p.job.PlanProfile(true, p.settings.Shard.Share(text.Omitted))
	if errors.As(err, new(*budget.Error)) {
		_, _, selections := p.profiler.shape()
		return fmt.Errorf("%w\nthe routes of all %s take %s of that: a lower --limit needs less",
			cmp.Or(memory.Defer(err), memory.Err()), page.Count(int(all.Tokens), "token"),
			page.Size(stream.TraceBytes*int64(selections)*all.Tokens))
	}
	return cmp.Or(err, memory.Err())
}

// resultBytes estimates the memory that is needed besides the traces: for the tallies, and to write the profile.
func (p *profiler) resultBytes(threads int, sequences int64) int64 {
	const forExpert, forSequence, forSequenceInLayer = 700, 1024, 256
	experts, _, _ := p.shape()
	return int64(forExpert*experts*(len(p.domains)+1)) +
		sequences*int64(forSequence+forSequenceInLayer*min(threads, len(p.layers)))
}

func (p *profiler) warn(outline expertsdoc.Document, modelContext int) {
	const fewSequences, fewSelections = 8, 20
	w := p.text
	if slices.ContainsFunc(w.Data, func(data results.DataFingerprint) bool { return data.Source == datasets.Sample }) {
		w.Warnf("experts are profiled on the built-in sample: give a text like your users' as --data")
	}
	if !p.crossFits() {
		w.Warnf("one sequence leaves nothing out of sample, so tier shares and hit rates are null: " +
			"give more text, or a shorter --ctx")
	} else if outline.Sequences < fewSequences {
		w.Warnf("with only %d sequences the intervals are rough: give more text, or a shorter --ctx", outline.Sequences)
	}
	if experts, _, selections := p.shape(); outline.Tokens*selections < fewSelections*experts {
		w.Warnf("an expert is chosen %s times on average, too few to rank them or to call one dead: give more text",
			page.ThreeDigits(float64(outline.Tokens*selections)/float64(experts)))
	}
	tooLong := func(sequence stream.Sequence) bool { return len(sequence.Tokens) > modelContext }
	if modelContext > 0 && slices.ContainsFunc(w.Sequences, tooLong) {
		w.Warnf("windows of %d tokens are longer than the %d that the model was made for", w.Context, modelContext)
	}
	for tier, flag := range []string{"--vram", "--ram"} {
		budgeted := p.plan.Bytes != nil && p.plan.Bytes[tier] > 0
		if budgeted && outline.Tiers.Experts[tier] == 0 && outline.Tiers.Experts[2] > 0 {
			w.Warnf("%s is too small to hold an expert: one takes %s, and there are %d layers of them",
				flag, page.Size(p.sizes[0][0]), len(p.layers))
		}
	}
	if p.options.CacheExperts > outline.CacheExperts {
		w.Warnf("--cache-experts is more than the %d experts of a layer, so the cache holds them all",
			outline.CacheExperts)
	}
	if p.model.Network.Layers[p.layers[0].number].Tiers() != nil {
		w.Warnf("the checkpoint has tiers of its own, which are not used here: these are ranked on the text")
	}
}

// Result is the content of a profiling's folder. The document's hardware is the caller's to describe.
type Result struct {
	Document expertsdoc.Document
	Profile  expertsdoc.Profile
}

const profilingPhase, simulatingPhase = "profiling", "simulating"

// Run does the long work.
func (p *Profiling) Run(ctx context.Context, storage task.Storage) (Result, error) {
	start := time.Now()
	p.settings.Agenda(task.Phase{Name: profilingPhase}, task.Phase{Name: simulatingPhase})
	routes, err := p.trace(ctx, storage)
	if err != nil {
		return Result{}, err
	}
	p.settings.Phase(simulatingPhase)
	result, err := p.profiler.conclude(ctx, routes, p.job.Threads, p.job.Progress)
	result.Document.Precision, result.Document.WallSeconds = p.settings.Precision, storage.Store.Seconds(start)
	return result, err
}

// RunShard takes the place of Run if the settings name a shard.
func (p *Profiling) RunShard(ctx context.Context, storage task.Storage) (*task.Part, error) {
	start := time.Now()
	p.settings.Agenda(task.Phase{Name: profilingPhase})
	routes, err := p.trace(ctx, storage)
	if err != nil {
		return nil, err
	}
	saved, err := p.profiler.save(p.settings.Precision)
	return &task.Part{
		Shard: p.settings.Shard, Numbers: p.numbers, Seconds: storage.Store.Seconds(start),
		Warnings: p.Record.Warnings, Routes: routes, Profiling: saved,
	}, err
}

func (p *Profiling) trace(ctx context.Context, storage task.Storage) ([]stream.Routes, error) {
	p.settings.Phase(profilingPhase)
	p.job.Store = storage.Store
	pass, err := p.job.PlanProfile(true, p.settings.Shard.Share(p.profiler.text.Omitted))
	if err != nil {
		return nil, err
	}
	return pass.Unsummed(ctx)
}

// conclude takes every sequence's routes, not yet summed.
func (p *profiler) conclude(
	ctx context.Context, routes []stream.Routes, threads int, progress func(float64, string),
) (Result, error) {
	for index := range routes {
		routes[index].Sum(p.text.Sequences)
	}
	u := p.usageOf(routes)
	r := p.newReplay(u, p.countHalves(routes))
	if err := r.run(ctx, routes, threads, progress); err != nil {
		return Result{}, err
	}
	return Result{r.document(u), r.profile(u)}, nil
}
