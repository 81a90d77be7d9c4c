package mix

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/engine/imatrix"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/mixing"
	"github.com/moeval/moeval/engine/saving"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/kld"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
	mixdoc "github.com/moeval/moeval/results/mix"
)

// This file takes the calibration text through the ref: once for the imatrix, and a part of it for the probes.

// calibration is planned, and can run once.
type calibration struct {
	text             *task.Work
	collector        *mixing.Collector // nil if an imatrix is given
	summing, probing stream.Job
	phases           []task.Phase
	// probes are held until they are made again with the imatrix, so that later plans allow for their memory.
	probes []stream.Probe
}

// The phases.
const (
	imatrixPhase = "collecting the imatrix"
	probingPhase = "probing tensors"
	pricingPhase = "comparing types"
	writingPhase = "writing"
)

// leastTokens is about the fewest on which an imatrix and the probes are steady.
const leastTokens = 4096

// planCalibration reads the text, and describes the sensitivities but for what is yet to be found.
func (s *Search) planCalibration(ctx context.Context, c *evals.Comparison, request task.Request) error {
	text := new(task.Work)
	request.Data, request.Limit = task.OrSample(s.settings.Calibration.Data), s.settings.Calibration.Limit
	request.Protocol = task.OwnProtocol
	if err := kld.Prepare(ctx, request, text); err != nil {
		return fmt.Errorf("the calibration text: %w", err)
	}
	if s.sharesSample(c, text.Data) && len(text.Sequences) > 1 {
		text.KeepAlternate(1)
	}
	if err := s.checkApart(task.Overlap(c.Work.Passages(), text.Passages())); err != nil {
		return err
	}
	plan := &calibration{text: text, summing: *c.Job(text.Sequences)}
	job := &plan.summing
	job.Models, job.Exact = job.Models[:1], true
	// The probes' errors are ten thousand times those of 16 bits, and with pinned routing no choice can flip.
	job.SixteenBits = s.settings.Precision != task.Exact && job.GainsBySixteenBits(job.Models[0].Network)
	plan.probing = *job
	plan.probing.Sequences = probedSequences(text.Sequences, s.ProbeTokens)
	s.calibration = plan

	found := &mixdoc.Sensitivities{
		FormatVersion: mixdoc.SensitivitiesFormatVersion, Kind: mixdoc.SensitivitiesKind,
		Model: withoutFolders(c.Models.Models[0].Name), RefFingerprint: c.Models.Models[0].Fingerprint,
		CalibrationTokens: stream.SizeOf(text.Sequences...).Tokens,
		Sketch:            task.Sketch(text.Passages()), ProbedTokens: stream.SizeOf(plan.probing.Sequences...).Tokens,
		Caveats: []string{},
	}
	var renamed []string
	for _, data := range text.Data {
		renamed = append(renamed, data.Source, withoutFolders(data.Source))
		data.Source = withoutFolders(data.Source)
		found.Calibration = append(found.Calibration, data)
	}
	if s.imatrix != nil {
		found.GivenImatrix, found.ImatrixFingerprint = new(withoutFolders(s.settings.Imatrix)), s.imatrix.Fingerprint()
	}
	found.Fingerprint = digest(text.TokenFingerprint(), found.ProbedTokens, job.SixteenBits, found.ImatrixFingerprint)
	if backend := job.Backend; backend != nil { // whose last bits can tip a rounding, or the choice of a type
		found.Fingerprint = digest(found.Fingerprint, backend.Traits().Identity)
	}
	for _, warning := range text.Warnings {
		found.Caveats = append(found.Caveats, "the calibration text: "+strings.NewReplacer(renamed...).Replace(warning))
	}
	if isSample(text.Data) {
		found.Caveats = append(found.Caveats, fmt.Sprintf("the types are chosen on %d tokens of the built-in sample: "+
			"give a text like your users' as --calibration", found.CalibrationTokens))
	} else if found.ProbedTokens < leastTokens/2 || s.imatrix == nil && found.CalibrationTokens < leastTokens {
		found.Caveats = append(found.Caveats, fmt.Sprintf("the types are chosen on only %d tokens, "+
			"so more would probably give a better mix", found.ProbedTokens))
	}
	s.sensitivities = found
	c.Record.Settings["calibration"] = task.Paths(request.Data)
	c.Record.Settings["calibration-limit"] = task.UnlessZero(request.Limit)
	return s.planPasses(c)
}

func (s *Search) planPasses(c *evals.Comparison) (err error) {
	plan, memory := s.calibration, c.Settings.Budget
	if s.imatrix == nil {
		plan.collector = s.ref.NewCollector()
		plan.summing.Reserved = memory.Reserved()
		summer, err := plan.collector.Plan(&plan.summing, plan.text.Omitted)
		if err == nil {
			plan.phases = append(plan.phases, task.PassPhase(imatrixPhase, summer.Effort()))
		} else if err := memory.Defer(err); err != nil {
			return err
		}
	}
	if plan.probes, err = s.ref.ProbeModels(); err != nil {
		return err
	}
	plan.probing.Reserved = memory.Reserved()
	prober, err := plan.probing.PlanProbes(plan.probes)
	if err == nil {
		plan.phases = append(plan.phases, task.PassPhase(probingPhase, prober.Effort()))
	}
	return memory.Defer(err)
}

// withoutFolders is for the sensitivities and the imatrix, which are often published.
func withoutFolders(path string) string {
	if _, err := os.Stat(path); err != nil || path == datasets.Sample { // such as a name on the Hub
		return path
	}
	name := filepath.Base(evals.NamedPath(path))
	if name == datasets.Sample { // which is not the built-in one
		return "./" + name
	}
	return name
}

func isSample(data []results.DataFingerprint) bool {
	return !slices.ContainsFunc(data, func(own results.DataFingerprint) bool { return own.Source != datasets.Sample })
}

// sharesSample leaves the data every other passage of the built-in sample, if that is the calibration text too.
func (s *Search) sharesSample(c *evals.Comparison, calibration []results.DataFingerprint) bool {
	if !isSample(calibration) || !isSample(c.Work.Data) {
		return false
	}
	c.Work.KeepAlternate(0)
	if !s.NoMeasure {
		c.Work.Warnf("the figures are from the half of the built-in sample that the types were not chosen on: " +
			"give a text like your users' as --data")
	}
	return true
}

// checkApart takes the share of the data that the calibration text has too.
func (s *Search) checkApart(share float64) error {
	if share <= task.ChanceOverlap || s.NoMeasure {
		return nil
	}
	return fmt.Errorf("%.0f %% of the data is in the calibration text too, so the mix would look better than it is: "+
		"give other text as --data", 100*share)
}

// probedLength is how far a sequence is followed beyond its first scored token, while there are enough sequences. Many
// short ones show more kinds of text than a few long ones.
const probedLength = 512

// probedSequences takes about so many tokens, from all over a text.
func probedSequences(all []stream.Sequence, tokens int) (chosen []stream.Sequence) {
	if stream.SizeOf(all...).Tokens <= int64(tokens) {
		return all
	}
	var cut []stream.Sequence
	for length := min(probedLength, max(tokens, 2)); stream.SizeOf(cut...).Tokens < int64(tokens); length *= 2 {
		cut = nil
		for _, sequence := range all {
			end := min(int(sequence.Scored[0])-1+length, len(sequence.Tokens))
			scored, _ := slices.BinarySearch(sequence.Scored, int32(end))
			cut = append(cut, stream.Sequence{Tokens: sequence.Tokens[:end], Scored: sequence.Scored[:scored]})
		}
	}
	// Each sequence earns its share of the tokens, and is taken if half of it is paid for.
	whole, credit := stream.SizeOf(cut...).Tokens, int64(0)
	for _, sequence := range cut {
		length := int64(len(sequence.Tokens))
		credit += length * int64(tokens)
		if 2*credit >= length*whole {
			chosen, credit = append(chosen, sequence), credit-length*whole
		}
	}
	if chosen == nil {
		return cut[:1]
	}
	return chosen
}

// calibrate does the two passes, and returns the KLD of each probed tensor.
func (s *Search) calibrate(ctx context.Context, store *saving.Store) (klds map[string]float64, err error) {
	plan, found := s.calibration, s.sensitivities
	plan.summing.Store, plan.probing.Store, plan.probes = store, store, nil
	if plan.collector != nil {
		s.settings.Phase(imatrixPhase)
		collected, err := plan.collector.Run(ctx, &plan.summing)
		if err != nil {
			return nil, err
		}
		if err := s.useCollected(collected); err != nil {
			return nil, err
		}
	}
	s.settings.Phase(probingPhase)
	probes, err := s.ref.ProbeModels()
	if err != nil {
		return nil, err
	}
	prober, err := plan.probing.PlanProbes(probes)
	if err != nil {
		return nil, err
	}
	if klds, err = prober.Run(ctx); err != nil {
		return nil, err
	}
	found.Passes = prober.Passes()
	// The passes have read nearly all of the ref, so its checksum costs little now.
	identity, err := s.Models.Models[0].Stored.Complete(ctx, s.settings.Threads, llm.Identity{})
	found.Weights = results.Weights(identity)
	return klds, err
}

func (s *Search) useCollected(collected *imatrix.Imatrix) error {
	for _, data := range s.sensitivities.Calibration {
		collected.Datasets = append(collected.Datasets, data.Source)
	}
	collected.Datasets = slices.Compact(collected.Datasets)
	s.imatrix = collected
	err := s.useImatrix()
	// This comes last, since that replaces the zeros of a matrix whose inputs are all zero.
	s.sensitivities.ImatrixFingerprint = collected.Fingerprint()
	return err
}

// useImatrix has the ref's views and the mixes rounded by the search's.
func (s *Search) useImatrix() error {
	warnings, err := s.ref.UseImatrix(s.imatrix)
	for _, warning := range warnings {
		s.warnOfMixes(warning)
	}
	return err
}
