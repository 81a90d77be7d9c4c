package evals

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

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
)

// Comparison is an evaluation whose models are open and whose data are tokenised.
type Comparison struct {
	// Context is the window length that the settings resolve to; 0 if there is no limit.
	Context int
	// Outlines hold, for each coder, what is known before the run: the fingerprints, the warnings, the
	// settings that were left to the benchmark, and a document with the keys that the result will have.
	// Its numbers mean nothing.
	Outlines []results.Folder

	settings   Settings
	resolved   map[string]any // by their flags' names
	lineup     *llm.Group
	memory     *budget.Budget
	work       *task.Work
	runner     *respond.Runner   // nil unless the models generate
	shapes     []longbench.Shape // nil unless it is LongBench
	unmeasured bool              // there are to be no figures of divergence
	reserved   int64             // the memory beside a job, measured once, so that a budget which passed the check holds
	started    bool

	calibration *experts.Calibration // nil if nothing needs one
	profiled    map[int][]llm.Usage  // a profile's, by model
}

// leastContext leaves a scored token under either protocol.
const leastContext = 3

func (s Settings) check() error {
	switch {
	case s.Ref == "" || len(s.Coders) == 0:
		return errors.New("a comparison needs a ref and a coder")
	case s.Threads < 1 || s.Memory < 1 || s.Limit < 0:
		return errors.New("threads and memory must be above 0, and the limit must not be below")
	case s.Exact && s.Fast:
		return errors.New("the precision cannot be both exact and fast")
	case s.Context != 0 && s.Context < leastContext:
		return fmt.Errorf("a window needs at least %d tokens", leastContext)
	}
	var domains []string
	for _, data := range s.Data {
		domains = append(domains, data.Domain)
	}
	return cmp.Or(s.Generation.check(), s.Servers.check(), assemble.CheckTiers(s.TierPercents), assemble.CheckDomains(domains))
}

// prepare opens the models, and has fill add the evaluation's sequences or its runner.
func prepare(ctx context.Context, settings Settings, fill func(*Comparison, task.Request) error) (*Comparison, error) {
	if settings.Phase == nil {
		settings.Phase = func(string) {}
	}
	if settings.Progress == nil {
		settings.Progress = func(float64, string) {}
	}
	settings.Servers = settings.Servers.withDefaults()
	calibration, err := settings.Calibration.read()
	if err != nil {
		return nil, err
	}
	models, err := settings.open(ctx)
	if err != nil {
		return nil, err
	}
	c := &Comparison{settings: settings, resolved: map[string]any{}, lineup: models, memory: settings.budget}
	c.memory.Reserved() // now with the models
	c.work = &task.Work{Protocol: "moeval", Context: cmp.Or(settings.Context, models.Context)}
	request := task.Request{
		Tokenizer: models.Tokenizer, Models: len(models.Models), Context: settings.Context, ModelContext: c.window(models.Context), Limit: settings.Limit,
		Words: c.calibrates() || calibration.profile != nil, Memory: c.memory,
	}
	if settings.Long.RefCache != nil && c.served() {
		models.Warnings = append(models.Warnings,
			"where a server takes part, --ref-cache keeps only the responses of a ref that runs here"+caveat.Harmless)
	} else if !c.served() {
		request.Vocabulary = models.Tokenizer.Size()
		for _, coder := range models.Models[1:] {
			request.Vocabulary = min(request.Vocabulary, coder.Shared)
		}
	}
	err = c.plan(ctx, request, calibration, fill)
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// plan does all that follows the opening of the models.
func (c *Comparison) plan(
	ctx context.Context, request task.Request, calibration calibrationInput, fill func(*Comparison, task.Request) error,
) error {
	if limit := c.lineup.Context; c.settings.Context == 0 && limit > 0 && limit < leastContext {
		return fmt.Errorf("a model's settings give a context length of %d, too short for a window: correct them, or give --ctx", limit)
	}
	if err := c.bindRefCache(ctx); err != nil {
		return err
	}
	if err := fill(c, request); err != nil {
		return err
	}
	if err := c.planCalibration(ctx, calibration, request); err != nil {
		return err
	}
	if err := c.allowRounding(ctx); err != nil {
		return err
	}
	return c.outline()
}

func (c *Comparison) job(sequences []stream.Sequence) *stream.Job {
	job := &stream.Job{
		Sequences: sequences, Watched: c.work.Watched, Study: c.work.Study, Progress: c.settings.Progress,
		Threads: c.settings.Threads, Exact: !c.settings.Fast, Memory: c.settings.Memory, Reserved: c.memory.Reserved(),
		Store: c.settings.Long.Store,
	}
	if !c.served() {
		job.RefCache = c.settings.Long.RefCache
	}
	for _, model := range c.lineup.Models {
		job.Models = append(job.Models, model.Model)
	}
	controls, _ := c.controls()
	for _, control := range controls {
		job.Models = append(job.Models, *control)
	}
	return job
}

// outline checks the memory that the paired pass needs, and makes the Outlines.
func (c *Comparison) outline() (err error) {
	c.Context = c.work.Context
	sequences := c.work.Sequences
	if c.runner != nil && !c.unmeasured {
		sequences = []stream.Sequence{c.runner.Longest()}
	}
	if err := c.checkMemory(sequences); err != nil {
		return err
	}
	c.warnOfLength(sequences)
	ids, d := tokenFingerprint(c.work.Sequences), c.draft()
	var studied []stream.Measurement
	if c.work.Study != nil {
		studied = c.job(sequences).Outline()
	}
	for coder, model := range c.lineup.Models[1:] {
		outline := results.Folder{Run: results.Run{
			Fingerprints: results.Fingerprints{Ref: c.lineup.Models[0].Fingerprint, Coder: model.Fingerprint, Data: c.work.Data, TokenIDs: ids},
			Settings:     c.resolved, Warnings: c.warnings(),
		}}
		if c.calibration != nil {
			outline.Run.Fingerprints.Calibration = c.calibration.Fingerprint
		}
		input := d.input(coder, nil)
		if c.work.Study != nil {
			d.addStudy(&input, &studied[coder])
		}
		if outline.Document, err = assemble.Outline(input); err != nil {
			return err
		}
		c.Outlines = append(c.Outlines, outline)
	}
	return nil
}

// warnOfLength tells of sequences that are longer than a model was made for.
func (c *Comparison) warnOfLength(sequences []stream.Sequence) {
	longest := 0
	for _, sequence := range sequences {
		longest = max(longest, len(sequence.Tokens))
	}
	if limit := c.lineup.Context; limit > 0 && longest > limit {
		c.work.Warnf("windows of %d tokens are longer than the %d that the models were made for", c.Context, limit)
		return
	}
	for _, coder := range c.lineup.Models[1:] {
		if coder.Context > 0 && longest > coder.Context {
			c.work.Warnf("%s: it was made for %d tokens, and sequences have up to %d: --ctx %[2]d keeps within that",
				coder.Name, coder.Context, longest)
		}
	}
}

func (c *Comparison) warnings() []string {
	if c.runner == nil {
		return slices.Concat(c.lineup.Warnings, c.work.Warnings)
	}
	return slices.Concat(c.lineup.Warnings, c.work.Warnings, c.runner.Warnings)
}

// tokenFingerprint covers the ids, where sequences end, and which tokens are scored.
func tokenFingerprint(sequences []stream.Sequence) string {
	digest := sha256.New()
	for _, sequence := range sequences {
		for _, list := range [][]int32{sequence.Tokens, sequence.Scored} {
			bytes := binary.LittleEndian.AppendUint32(nil, uint32(len(list)))
			for _, value := range list {
				bytes = binary.LittleEndian.AppendUint32(bytes, uint32(value))
			}
			digest.Write(bytes)
		}
	}
	return fmt.Sprintf("%x", digest.Sum(nil))
}

// Run does the evaluation once, and returns each coder's results. Of each one's Run it fills in what its
// outline has; the document's hardware is the caller's to describe.
func (c *Comparison) Run(ctx context.Context) ([]results.Folder, error) {
	if c.started {
		return nil, errors.New("the comparison has already run")
	}
	c.started = true
	start := time.Now()
	if err := c.calibrate(ctx); err != nil {
		return nil, err
	}
	job, measurements, err := c.runModels(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.recordWeights(ctx); err != nil {
		return nil, err
	}
	c.warnOfOtherWeights(ctx)
	d := c.draft()
	d.work.Sequences, d.work.Domains, d.measurements = job.Sequences, nil, measurements
	d.seconds = c.settings.Long.Store.Seconds(start)
	var numbers []int
	for _, place := range job.Places {
		numbers, d.work.Domains = append(numbers, place.Number), append(d.work.Domains, c.domainOf(place.Number))
	}
	if c.settings.Long.Shard.Cut() {
		return nil, c.fill(c.settings.Long.Part, d, numbers)
	}
	return d.assemble()
}

// runModels returns the job of the sequences that this run, or this shard of it, measures, and what it found.
func (c *Comparison) runModels(ctx context.Context) (*stream.Job, []stream.Measurement, error) {
	if c.runner != nil {
		if err := c.runner.Run(ctx); err != nil {
			return nil, nil, err
		}
		return c.measureResponses(ctx)
	}
	job := c.job(c.work.Sequences)
	job.Reserved = cmp.Or(c.reserved, job.Reserved)
	c.settings.Long.Shard.Keep(job)
	measurements, err := c.measure(ctx, job)
	return job, measurements, err
}

func (c *Comparison) domainOf(number int) string {
	if c.runner != nil {
		return c.runner.Group(number)
	}
	return c.work.Domains[number]
}

func (c *Comparison) measure(ctx context.Context, job *stream.Job) (measurements []stream.Measurement, err error) {
	if len(job.Sequences) == 0 {
		return make([]stream.Measurement, len(job.Models)-1), nil
	}
	c.settings.Phase("comparing")
	var plan *stream.Plan
	if c.served() {
		measurements, err = kld.MeasureOnServers(ctx, c.lineup, *job, c.settings.Servers.TopLogProbabilities)
	} else if plan, err = job.Plan(); err == nil {
		measurements, err = plan.Run(ctx)
	}
	if err == nil {
		c.settings.Progress(1, "done")
	}
	return measurements, cmp.Or(err, ctx.Err())
}

// Close closes the models' files.
func (c *Comparison) Close() error { return c.lineup.Close() }
