package evals

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/evals/internal/work"
	"github.com/moeval/moeval/internal/engine/lineup"
	"github.com/moeval/moeval/internal/engine/stream"
	"github.com/moeval/moeval/internal/results/assemble"
	"github.com/moeval/moeval/results"
)

// Comparison is an evaluation whose models are open and whose data are tokenised.
type Comparison struct {
	// Context is the window length that the settings resolve to; 0 if there is no limit.
	Context int
	// Outlines hold, for each coder, what is known before the run: the fingerprints and warnings, and
	// a document with the keys that the result will have. Its numbers mean nothing.
	Outlines []results.Folder

	settings Settings
	lineup   *lineup.Lineup
	work     *work.Work
	plan     *stream.Plan
}

// leastContext leaves a scored token under either protocol.
const leastContext = 3

func (s Settings) check() error {
	switch {
	case s.Ref == "" || len(s.Coders) == 0:
		return errors.New("a comparison needs a ref and a coder")
	case s.Threads < 1 || s.Memory < 1 || s.Limit < 0:
		return errors.New("threads and memory must be above 0, and the limit must not be below")
	case s.Context != 0 && s.Context < leastContext:
		return fmt.Errorf("a window needs at least %d tokens", leastContext)
	}
	if err := assemble.CheckTiers(s.TierPercents); err != nil {
		return err
	}
	var domains []string
	for _, data := range s.Data {
		domains = append(domains, data.Domain)
	}
	return assemble.CheckDomains(domains)
}

func prepare(ctx context.Context, settings Settings, makeWork func(work.Request) (*work.Work, error)) (*Comparison, error) {
	models, err := engine.Open(ctx, settings.Ref, settings.Coders, lineup.Options{Download: settings.Download})
	if err != nil {
		return nil, err
	}
	c := &Comparison{settings: settings, lineup: models}
	request := work.Request{
		Tokenizer: models.Tokenizer, Models: len(models.Models), Vocabulary: models.Tokenizer.Size(),
		Context: settings.Context, ModelContext: models.Context, Limit: settings.Limit,
	}
	for _, coder := range models.Models[1:] {
		request.Vocabulary = min(request.Vocabulary, coder.Shared)
	}
	if settings.Context == 0 && models.Context > 0 && models.Context < leastContext {
		err = fmt.Errorf("a model's settings give a context length of %d, too short for a window: correct them, or give --ctx", models.Context)
	} else if c.work, err = makeWork(request); err == nil {
		err = c.planWork()
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Comparison) planWork() (err error) {
	c.Context = c.work.Context
	job := &stream.Job{
		Sequences: c.work.Sequences, Watched: c.work.Watched, Progress: c.settings.Progress,
		Threads: c.settings.Threads, Exact: c.settings.Exact, Memory: c.settings.Memory, Reserved: stream.ProcessBytes(),
	}
	for _, model := range c.lineup.Models {
		job.Models = append(job.Models, model.Model)
	}
	if c.plan, err = job.Plan(); err != nil {
		return err
	}

	if limit := c.lineup.Context; limit > 0 && slices.ContainsFunc(job.Sequences, func(s stream.Sequence) bool { return len(s.Tokens) > limit }) {
		c.work.Warnf("windows of %d tokens are longer than the %d that the models were made for", c.Context, limit)
	}
	ids := tokenFingerprint(job.Sequences)
	for coder, model := range c.lineup.Models[1:] {
		outline := results.Folder{Run: results.Run{
			Fingerprints: results.Fingerprints{Ref: c.lineup.Models[0].Fingerprint, Coder: model.Fingerprint, Data: c.work.Data, TokenIDs: ids},
			Warnings:     slices.Concat(c.lineup.Warnings, c.work.Warnings),
		}}
		if outline.Document, err = assemble.Outline(c.input(coder+1, nil)); err != nil {
			return err
		}
		c.Outlines = append(c.Outlines, outline)
	}
	return nil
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

// Run does the evaluation once, and returns each coder's results. Of each one's Run it fills in the
// fingerprints and warnings; the document's hardware is the caller's to describe.
func (c *Comparison) Run(ctx context.Context) ([]results.Folder, error) {
	if c.plan == nil {
		return nil, errors.New("the comparison has already run")
	}
	plan, start := c.plan, time.Now()
	c.plan = nil
	measurements, err := plan.Run(ctx)
	if err != nil {
		return nil, err
	}
	seconds, folders := time.Since(start).Seconds(), slices.Clone(c.Outlines)
	for index := range folders {
		input := c.input(index+1, &measurements[index])
		input.WallSeconds = seconds
		document, warnings, err := assemble.Document(input)
		if err != nil {
			return nil, err
		}
		folders[index].Document, folders[index].Tokens = document, input.Tokens
		folders[index].Run.Warnings = slices.Concat(folders[index].Run.Warnings, warnings)
	}
	return folders, nil
}

// Close closes the models' files.
func (c *Comparison) Close() error { return c.lineup.Close() }
