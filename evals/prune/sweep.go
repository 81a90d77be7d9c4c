// Package prune measures many ways to prune one model: one calibration, then one pass that takes the data
// through the ref, every variant, and each one's twin under cache-prior routing.
package prune

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/moeval/moeval/engine/generate"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/experts"
	"github.com/moeval/moeval/evals/longrun"
	"github.com/moeval/moeval/evals/respond"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/results"
	prunedoc "github.com/moeval/moeval/results/prune"
)

// Input is a comparison of the ref with the Options' variants, in their order, that is ready to run.
type Input struct {
	Options
	Group       *llm.Group
	Work        *task.Work
	DataSource  string
	Job         stream.Job
	Tasks       *Rubric // may be nil
	Calibration *experts.Calibration
	// Calibrate fills in the Calibration, and has the variants choose their experts.
	Calibrate func(context.Context) error
	Phase     func(name string)
	// Record has the fingerprints, and the settings that were resolved so far.
	Record results.Run
	Long   longrun.Options
	Memory *budget.Budget // which may already have a shortfall
}

// Sweep has been checked, and can Run once.
type Sweep struct {
	Input
	shared   prunedoc.Sweep
	variants []*variant // the unpruned model first
	numbers  []int      // of the sequences that this shard measures
	plan     *stream.Plan
	requests []llm.Request
	writing  generate.Options
	started  bool
}

// New checks all that can be checked, and measures the device if the options ask for that.
func New(ctx context.Context, input Input) (*Sweep, error) {
	s := &Sweep{Input: input}
	s.shared = prunedoc.Sweep{
		Ref: s.Group.Models[0].Name, DataSource: s.DataSource, ExpertFormat: s.format(), Domains: s.Work.Domains,
		CalibrationTokens: s.Calibration.Tokens, Device: s.Device, DeviceMeasured: s.Measured, Lambda: s.Lambda, Protect: s.Protect,
	}
	for _, sequence := range s.Work.Sequences {
		s.shared.Lengths = append(s.shared.Lengths, len(sequence.Tokens))
	}
	for _, step := range []func() error{s.planPass, s.planRubric, s.checkWrite} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	if err := s.Memory.Err(); err != nil {
		return nil, err
	}
	const fewSequences = 8
	if count := len(s.Work.Sequences); count == 1 {
		s.Work.Warnf("all scored tokens come from one sequence, so there are no intervals: use more data")
	} else if count < fewSequences {
		s.Work.Warnf("the intervals rest on only %d sequences, so they are rough: use more data", count)
	}
	if s.Measured {
		s.measureDevice(ctx)
	}
	return s, ctx.Err()
}

func (s *Sweep) checkWrite() error {
	if s.Write == "" {
		return nil
	}
	return s.Group.CheckWrite(1, s.Write)
}

func (s *Sweep) generation() generate.Options {
	return generate.Options{Threads: s.Job.Threads, Exact: s.Job.Exact, Memory: s.Job.Memory, Reserved: s.Memory.Reserved()}
}

func (s *Sweep) measureDevice(ctx context.Context) {
	const advice = "so the modelled speeds that need it are null: give --device a file"
	s.Phase("measuring this machine")
	s.Job.Progress(0, "reads")
	if err := TimeReads(ctx, &s.shared.Device, s.Group.Models[0].Paths, s.variants[0].Experts.EachBytes()); err != nil && !s.variants[0].fits() {
		s.Work.Warnf("the disk's speed is not measured (%v), %s", err, advice)
	}
	s.Job.Progress(0, "compute")
	if err := TimeCompute(ctx, &s.shared.Device, s.Group, s.Work.Sequences[0].Tokens, s.generation()); err != nil {
		s.Work.Warnf("the processor's speed is not measured (%v), %s", err, advice)
	}
}

// Warnings are those so far.
func (s *Sweep) Warnings() []string { return slices.Concat(s.Group.Warnings, s.Work.Warnings) }

// Outline has the keys and the nulls that the result will have. Its numbers mean nothing.
func (s *Sweep) Outline() (rows []prunedoc.Row) {
	var tokens []results.Token
	for sequence, domain := range s.Work.Domains {
		tokens = append(tokens, results.Token{Sequence: int32(sequence), Domain: domain})
	}
	for _, v := range s.variants {
		measured, misses := v.Measured, make([]int64, len(tokens))
		if !v.fits() {
			misses[0] = 1
		}
		measured.Standard, measured.Prior = prunedoc.Pass{Tokens: tokens, Misses: misses}, prunedoc.Pass{Tokens: tokens, Misses: misses}
		rows = append(rows, s.shared.Row(measured))
	}
	return rows
}

// Run does the long work. The journal keeps the rubric's responses, and gives back those that it holds.
func (s *Sweep) Run(ctx context.Context, journal respond.Journal) (result prunedoc.Result, err error) {
	if s.started {
		return result, errors.New("the sweep has already run")
	}
	s.started = true
	start := time.Now()
	if err := s.Calibrate(ctx); err != nil {
		return result, err
	}
	if err := s.runPass(ctx); err != nil {
		return result, err
	}
	if err := s.runRubric(ctx, journal); err != nil {
		return result, err
	}
	d := draft{Shared: s.shared}
	for _, v := range s.variants {
		d.Variants = append(d.Variants, finding{v.Measured, v.prior != v.standard, v.samples})
	}
	if s.Long.Shard.Cut() {
		*s.Long.Part = longrun.Part{Shard: s.Long.Shard, Numbers: s.numbers, Seconds: s.Long.Store.Seconds(start), Warnings: s.Warnings()}
		return result, d.fill(s.Long.Part)
	}
	result = d.result()
	result.Warnings = s.Warnings()
	return result, nil
}

// WriteCheckpoint saves the one variant, after Run, and returns the path that names it as a model.
func (s *Sweep) WriteCheckpoint(ctx context.Context) (string, error) {
	s.Phase("writing")
	path, err := s.Group.Write(ctx, 1, s.Write, func(done float64) { s.Job.Progress(done, s.variants[1].Name()) })
	if err != nil {
		return "", fmt.Errorf("the checkpoint was not written: %w", err)
	}
	return path, nil
}

// Close closes the model's files.
func (s *Sweep) Close() error { return s.Group.Close() }
