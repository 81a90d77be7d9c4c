// Package prune measures many ways to prune one model: one calibration, then one pass that takes the data
// through the ref, every variant, and each one's twin under cache-prior routing.
package prune

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/moeval/moeval/engine/generate"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/experts"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/label"
	prunedoc "github.com/moeval/moeval/results/prune"
)

// Sweep has been checked, and can Run once.
type Sweep struct {
	task.Prepared
	Options

	settings    task.Settings
	work        *task.Work
	job         stream.Job
	rubric      *Rubric // may be nil
	calibration *experts.Calibration
	calibrate   func(context.Context, task.Storage) error

	shared   prunedoc.Sweep
	variants []*variant // the unpruned model first
	numbers  []int      // of the sequences that this shard measures
	plan     *stream.Plan
	requests []llm.Request
	writing  generate.Options
	started  bool
}

// Prepare checks all that can be checked, and measures the device if the options ask for that. The options' variants
// take the place of the settings' Coders.
func Prepare(ctx context.Context, settings task.Settings, options Options) (*Sweep, error) {
	err := options.Check()
	for _, data := range settings.Data {
		err = cmp.Or(err, prunedoc.CheckDomain(data.Domain))
	}
	if err != nil {
		return nil, err
	}
	settings.Naming = llm.Naming{Ref: label.Stem(evals.NamedPath(settings.Ref)), Marked: label.Marked}
	settings.Coders = nil
	for _, variant := range options.Variants() {
		settings.Coders = append(settings.Coders, variant.Coder())
	}
	if settings.HasServer() {
		return nil, errors.New("a server does not show its experts: name the ref's files")
	}
	rubric, err := LoadRubric(options.Rubric)
	if err != nil {
		return nil, err
	}
	c, err := evals.ForOwnPass(ctx, settings)
	if err != nil {
		return nil, err
	}
	s := &Sweep{
		Prepared: c.Prepared, Options: options, settings: c.Settings, work: c.Work, job: *c.Job(c.Work.Sequences),
		rubric: rubric, calibration: c.Calibration, calibrate: c.Calibrate,
	}
	if err := s.planAll(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.record()
	return s, nil
}

func (s *Sweep) planAll(ctx context.Context) error {
	s.shared = prunedoc.Sweep{
		Ref: s.Models.Models[0].Name, DataSource: s.work.DataSource(), ExpertFormat: s.format(),
		Title: label.Title(evals.NamedPath(s.settings.Ref)), Domains: s.work.Domains,
		CalibrationTokens: s.calibration.Tokens,
		CalibrationSource: (&task.Work{Data: s.calibration.Data}).DataSource(),
		Device:            s.Device, DeviceMeasured: s.Measured, Lambda: s.Lambda, Protect: s.Protect,
	}
	for _, sequence := range s.work.Sequences {
		s.shared.Lengths = append(s.shared.Lengths, len(sequence.Tokens))
	}
	for _, step := range []func() error{s.planPass, s.planRubric, s.checkWrite} {
		if err := step(); err != nil {
			return err
		}
	}
	if err := s.settings.Budget.Err(); err != nil {
		return err
	}
	const fewSequences = 8
	if count := len(s.work.Sequences); count == 1 {
		s.work.Warnf("all scored tokens come from one sequence, so there are no intervals: use more data")
	} else if count < fewSequences {
		s.work.Warnf("the intervals rest on only %d sequences, so they are rough: use more data", count)
	}
	if s.Measured {
		s.measureDevice(ctx)
	}
	return ctx.Err()
}

// record makes the comparison's Record and Outlines the sweep's, which has one result for all variants.
func (s *Sweep) record() {
	s.Record.Coders, s.Record.Warnings = nil, s.Warnings()
	s.Record.Settings["coder"] = s.settings.Coders
	s.Record.Settings["rubric"] = cmp.Or(s.Rubric, "built-in")
	s.Record.Settings["device-constants"] = s.deviceConstants()
	s.Outlines = []any{s.outline()}
}

func (s *Sweep) checkWrite() error {
	if s.Write == "" {
		return nil
	}
	return s.Models.CheckWrite(1, s.Write)
}

func (s *Sweep) generation() generate.Options { return s.settings.Engine(s.settings.Budget.Reserved()) }

func (s *Sweep) measureDevice(ctx context.Context) {
	const advice = "so the modelled speeds that need it are null: give --device a file"
	s.settings.Phase("measuring this machine")
	s.job.Progress(0, "reads")
	err := TimeReads(ctx, &s.shared.Device, s.Models.Models[0].Paths, s.variants[0].Experts.EachBytes())
	if err != nil && !s.variants[0].fits() {
		s.work.Warnf("the disk's speed is not measured (%v), %s", err, advice)
	}
	s.job.Progress(0, "compute")
	if err := TimeCompute(ctx, &s.shared.Device, s.Models, s.work.Sequences[0].Tokens, s.generation()); err != nil {
		s.work.Warnf("the processor's speed is not measured (%v), %s", err, advice)
	}
}

// Warnings are those so far.
func (s *Sweep) Warnings() []string { return slices.Concat(s.Models.Warnings, s.work.Warnings) }

func (s *Sweep) outline() (rows []prunedoc.Row) {
	var tokens []results.Token
	for sequence, domain := range s.work.Domains {
		tokens = append(tokens, results.Token{Sequence: int32(sequence), Domain: domain})
	}
	for _, v := range s.variants {
		measured, misses := v.Measured, make([]int64, len(tokens))
		measured.FileBytes = s.Models.Models[0].WholeBytes
		if !v.fits() {
			misses[0] = 1
		}
		measured.Standard = prunedoc.Pass{Tokens: tokens, Misses: misses}
		measured.Prior = measured.Standard
		rows = append(rows, s.shared.Row(measured))
	}
	return rows
}

// Run does the long work.
func (s *Sweep) Run(ctx context.Context, storage task.Storage) (prunedoc.Result, error) {
	found, err := s.find(ctx, storage)
	return found.result(s.Warnings()), err
}

// RunShard takes the place of Run if the settings name a shard.
func (s *Sweep) RunShard(ctx context.Context, storage task.Storage) (*task.Part, error) {
	start := time.Now()
	found, err := s.find(ctx, storage)
	if err != nil {
		return nil, err
	}
	part := &task.Part{
		Shard: s.settings.Shard, Numbers: s.numbers, Seconds: storage.Store.Seconds(start), Warnings: s.Warnings(),
	}
	for _, v := range found.Variants {
		part.Passes = append(part.Passes, [2]task.Pass{task.Pass(v.Standard), task.Pass(v.Prior)})
	}
	part.Sweep, err = json.Marshal(found)
	return part, err
}

func (s *Sweep) find(ctx context.Context, storage task.Storage) (found findings, err error) {
	if s.started {
		return found, errors.New("the sweep has already run")
	}
	s.started, s.job.Store = true, storage.Store
	s.settings.Agenda(s.phases()...)
	if err := s.calibrate(ctx, storage); err != nil {
		return found, err
	}
	s.describeCheckpoints()
	if err := s.runPass(ctx); err != nil {
		return found, err
	}
	if err := s.runRubric(ctx, storage); err != nil {
		return found, err
	}
	found.Shared = s.shared
	found.Profile = s.calibration.Profile(s.Models.Models[0], s.settings.TierPercents)
	for _, v := range s.variants {
		found.Variants = append(found.Variants, v.finding)
	}
	return found, nil
}

// WriteCheckpoint saves the one variant, after Run, and returns the path that names it as a model.
func (s *Sweep) WriteCheckpoint(ctx context.Context) (string, error) {
	s.settings.Phase(writingPhase)
	path, err := s.Models.Write(ctx, 1, s.Write, func(done float64) { s.job.Progress(done, s.variants[1].Name()) })
	if err != nil {
		return "", fmt.Errorf("the checkpoint was not written: %w", err)
	}
	return path, nil
}
