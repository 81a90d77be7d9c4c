package evals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/experts"
	"github.com/moeval/moeval/evals/kld"
	"github.com/moeval/moeval/evals/longbench"
	"github.com/moeval/moeval/evals/respond"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
	"github.com/moeval/moeval/internal/caveat"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
	expertsdoc "github.com/moeval/moeval/results/experts"
)

// Comparison is an evaluation whose models are open and whose data are tokenised.
type Comparison struct {
	task.Prepared
	Settings    task.Settings
	Work        *task.Work
	Calibration *experts.Calibration // nil if nothing needs one

	runner     *respond.Runner     // nil unless the models generate
	shapes     []longbench.Shape   // nil unless it is LongBench
	profiled   map[int][]llm.Usage // a profile's, by model
	runs       []results.Run       // each coder's fingerprints
	reserved   int64               // memory beside a job, measured once, so that a budget which passed the check holds
	unmeasured bool                // there are to be no figures of divergence
	ownPass    bool                // see ForOwnPass
	addCoders  Fill                // see WithOwnCoders
	refReplies bool                // the ref alone generates, and nothing is graded
	started    bool
}

// Begin checks a comparison's settings, and starts their Budget. It comes before any data are read.
func Begin(settings *task.Settings) error { return begin(settings, false) }

func begin(settings *task.Settings, addsCoders bool) error {
	if settings.Ref == "" || len(settings.Coders) == 0 && !addsCoders {
		return errors.New("a comparison needs a ref and a coder")
	}
	settings.Budget = budget.New(settings.Memory)
	return settings.Resolve()
}

// Fill gives a comparison an evaluation's sequences, in its Work, or has it Generate.
type Fill func(*Comparison, task.Request) error

// Prepare follows Begin. It opens the models, calls fill, and plans the rest.
func Prepare(ctx context.Context, settings task.Settings, fill Fill) (*Comparison, error) {
	return prepare(ctx, &Comparison{Settings: settings}, fill)
}

func prepare(ctx context.Context, c *Comparison, fill Fill) (*Comparison, error) {
	settings := c.Settings
	profile, err := readCalibration(settings.Calibration)
	if err != nil {
		return nil, err
	}
	models, err := engine.Open(ctx, settings.Ref, settings.Coders, settings.Options)
	if err != nil {
		return nil, err
	}
	settings.Budget.Reserved() // now with the models
	c.Models, c.Record.Settings = models, map[string]any{}
	if len(models.Models) <= len(settings.Coders) { // some were left out
		settings.Coders = nil
		for _, coder := range models.Models[1:] {
			settings.Coders = append(settings.Coders, coder.Name)
		}
		c.Settings.Coders, c.Record.Settings["coder"] = settings.Coders, settings.Coders
	}
	c.Work = &task.Work{Context: cmp.Or(settings.Context, models.Context)}
	request := task.Request{
		Settings: settings, Tokenizer: models.Tokenizer, ModelContext: c.window(models.Context),
		Words: c.calibrates() || profile != nil || c.addCoders != nil,
	}
	if !c.served() {
		request.Vocabulary = models.Tokenizer.Size()
		for _, coder := range models.Models[1:] {
			request.Vocabulary = min(request.Vocabulary, coder.Shared)
		}
	} else if settings.RefCache != nil {
		models.Warnings = append(models.Warnings,
			"where a server takes part, --ref-cache keeps only the responses of a ref that runs here"+caveat.Harmless)
	}
	if err := c.plan(ctx, request, profile, fill); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// plan does all that follows the opening of the models.
func (c *Comparison) plan(ctx context.Context, request task.Request, profile *expertsdoc.Profile, fill Fill) error {
	if limit := c.Models.Context; c.Settings.Context == 0 && limit > 0 && limit < task.LeastContext {
		return fmt.Errorf("a model's settings give a context length of %d, too short for a window: "+
			"correct them, or give --ctx", limit)
	}
	if err := c.bindRefCache(ctx); err != nil {
		return err
	}
	if err := fill(c, request); err != nil {
		return err
	}
	if err := c.planCalibration(ctx, profile, request); err != nil {
		return err
	}
	if err := c.allowRounding(ctx); err != nil {
		return err
	}
	return c.outline()
}

// Job takes some sequences through the ref, the coders and their controls.
func (c *Comparison) Job(sequences []stream.Sequence) *stream.Job {
	job := &stream.Job{Sequences: sequences, Watched: c.Work.Watched, Analysis: c.Work.Analysis}
	job.Options = c.Settings.Engine(c.Settings.Budget.Reserved())
	if c.served() {
		job.RefCache = nil
	}
	for _, model := range c.Models.Models {
		job.Models = append(job.Models, model.Model)
	}
	controls, _ := c.controls()
	for _, control := range controls {
		job.Models = append(job.Models, *control)
	}
	return job
}

// outline checks the memory that the paired pass needs, and completes the Record and the Outlines.
func (c *Comparison) outline() error {
	sequences := c.Work.Sequences
	if c.runner != nil && !c.unmeasured {
		sequences = []stream.Sequence{c.runner.Longest()}
	}
	if err := c.checkMemory(sequences); err != nil {
		return err
	}
	c.warnOfLength(sequences)
	c.record()
	found := c.findings()
	var analysed []stream.Measurement
	if c.Work.Analysis != nil {
		analysed = c.Job(sequences).Outline()
	}
	for coder := range c.runs {
		input := found.input(coder, nil)
		if c.Work.Analysis != nil {
			found.addAnalysis(&input, &analysed[coder])
		}
		document, err := assemble.Outline(input)
		if err != nil {
			return err
		}
		c.Outlines = append(c.Outlines, document)
	}
	return nil
}

func (c *Comparison) record() {
	fingerprints := results.Fingerprints{
		Ref: c.Models.Models[0].Fingerprint, Data: c.Work.Data, TokenIDs: c.Work.TokenFingerprint(),
		Imatrix: c.Models.ImatrixFingerprint,
	}
	if c.Calibration != nil {
		fingerprints.Calibration = c.Calibration.Fingerprint
	}
	c.Record.Fingerprints, c.Record.Warnings = fingerprints, c.warnings()
	c.Record.Settings["ctx"] = task.UnlessZero(c.Work.Context)
	for _, coder := range c.Models.Models[1:] {
		fingerprints.Coder = coder.Fingerprint
		c.runs = append(c.runs, results.Run{Fingerprints: fingerprints, Settings: c.Record.Settings})
		c.Record.Coders = append(c.Record.Coders, results.CoderFolder{
			Model: coder.Name, Fingerprint: coder.Fingerprint,
		})
	}
}

// warnOfLength tells of sequences that are longer than a model was made for.
func (c *Comparison) warnOfLength(sequences []stream.Sequence) {
	longest := 0
	for _, sequence := range sequences {
		longest = max(longest, len(sequence.Tokens))
	}
	if limit := c.Models.Context; limit > 0 && longest > limit {
		c.Work.Warnf("windows of %d tokens are longer than the %d that the models were made for", c.Work.Context, limit)
		return
	}
	for _, coder := range c.Models.Models[1:] {
		if coder.Context > 0 && longest > coder.Context {
			c.Work.Warnf("%s: it was made for %d tokens, and sequences have up to %d: --ctx %[2]d keeps within that",
				coder.Name, coder.Context, longest)
		}
	}
}

func (c *Comparison) warnings() []string {
	if c.runner == nil {
		return slices.Concat(c.Models.Warnings, c.Work.Warnings)
	}
	return slices.Concat(c.Models.Warnings, c.Work.Warnings, c.runner.Warnings)
}

// Run does the evaluation once, and returns the results of each coder that is not left out. Their Runs have the
// fingerprints and the warnings; the documents' hardware is the caller's to describe.
func (c *Comparison) Run(ctx context.Context, storage task.Storage) ([]results.Folder, error) {
	found, err := c.find(ctx, storage)
	if err != nil {
		return nil, err
	}
	return found.assemble()
}

// RunShard takes the place of Run if the settings name a shard.
func (c *Comparison) RunShard(ctx context.Context, storage task.Storage) (*task.Part, error) {
	found, err := c.find(ctx, storage)
	if err != nil {
		return nil, err
	}
	return found.part(c.Settings.Shard, c.Models.Tokenizer)
}

func (c *Comparison) find(ctx context.Context, storage task.Storage) (*findings, error) {
	if c.started {
		return nil, errors.New("the comparison has already run")
	}
	c.started, c.Settings.Store = true, storage.Store
	start := time.Now()
	c.Settings.Agenda(c.Phases()...)
	if err := c.Calibrate(ctx, storage); err != nil {
		return nil, err
	}
	job, measurements, err := c.runModels(ctx, storage)
	if err != nil {
		return nil, err
	}
	if err := c.recordWeights(ctx); err != nil {
		return nil, err
	}
	c.warnOfOtherWeights(ctx)
	found := c.findings()
	found.work = task.Work{Sequences: job.Sequences}
	found.measurements, found.seconds = measurements, storage.Store.Seconds(start)
	for _, place := range job.Places {
		found.numbers = append(found.numbers, place.Number)
		found.work.Domains = append(found.work.Domains, c.domainOf(place.Number))
	}
	return found, nil
}

// runModels returns the job of the sequences that this run, or this shard of it, measures, and what it found.
func (c *Comparison) runModels(ctx context.Context, storage task.Storage) (*stream.Job, []stream.Measurement, error) {
	if c.refReplies {
		return c.measureReplies(ctx, storage)
	}
	if c.runner != nil {
		if err := c.runner.Run(ctx, storage); err != nil {
			return nil, nil, err
		}
		return c.measureResponses(ctx)
	}
	job := c.Job(c.Work.Sequences)
	job.Reserved = cmp.Or(c.reserved, job.Reserved)
	c.Settings.Shard.Keep(job)
	if job.Analysis == nil && len(c.runs) > 1 {
		job.Faulty = c.Settings.LeaveOut
	}
	measurements, err := c.measure(ctx, job)
	if err != nil || job.Faulty == nil {
		return job, measurements, err
	}
	sound := 0
	for coder := range c.runs {
		if fault := measurements[coder].Fault; fault != "" {
			job.Faulty(job.Models[1+coder].Name, errors.New(fault)) // an earlier attempt may have found it
		} else {
			sound++
		}
	}
	if sound == 0 {
		err = errors.New("none of the coders can be measured")
	}
	return job, measurements, err
}

func (c *Comparison) domainOf(number int) string {
	if c.runner != nil {
		return c.runner.Group(number)
	}
	return c.Work.Domains[number]
}

func (c *Comparison) measure(ctx context.Context, job *stream.Job) (measurements []stream.Measurement, err error) {
	if len(job.Sequences) == 0 {
		return make([]stream.Measurement, len(job.Models)-1), nil
	}
	c.Settings.Phase(task.Comparing)
	if c.served() {
		measurements, err = kld.MeasureOnServers(ctx, c.Models, *job, c.Settings.TopLogProbabilities)
	} else {
		measurements, err = runJob(ctx, job)
	}
	if err == nil {
		c.Settings.Progress(1, "done")
	}
	return measurements, cmp.Or(err, ctx.Err())
}

func runJob(ctx context.Context, job *stream.Job) ([]stream.Measurement, error) {
	plan, err := job.Plan()
	if err != nil {
		return nil, err
	}
	return plan.Run(ctx)
}
