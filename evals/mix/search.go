// Package mix chooses a type for each of a model's tensors, so that it loses least within a size, and then measures
// what it has chosen.
//
// A calibration text gives an imatrix, and the KLD of each tensor at one coarse type. Errors on sampled rows scale that
// to every other type. A knapsack on the true sizes makes the choice, and the paired runner scores it on other text.
package mix

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/moeval/moeval/engine/imatrix"
	"github.com/moeval/moeval/engine/mixing"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
	mixdoc "github.com/moeval/moeval/results/mix"
)

// Search has been checked, and can Run once.
type Search struct {
	// Prepared is that of a comparison whose coders are the settings' and then the mixes. Under NoMeasure it has none.
	task.Prepared
	Options

	settings   task.Settings
	comparison *evals.Comparison
	work       *task.Work

	ref    *mixing.Ref
	probes mixing.Mix
	parts  []*part
	listed map[*mixing.Tensor][]mixing.Choice // see listChoices
	pinned map[*mixing.Tensor]bool
	mixes  []*planned

	calibration   *calibration     // nil if the sensitivities are an earlier run's
	imatrix       *imatrix.Imatrix // nil until it is collected
	sensitivities *mixdoc.Sensitivities
	started       bool
}

// Result is what a search has found.
type Result struct {
	Mixes []mixdoc.Mix
	// Folders has the measurements of the settings' coders and of the mixes, as evals.Comparison.Run gives them. It is
	// nil under NoMeasure.
	Folders       []results.Folder
	Sensitivities *mixdoc.Sensitivities
	Imatrix       *imatrix.Imatrix
	// RefIsGGUF is false for safetensors. RefIsQuantised says that llama-quantize needs --allow-requantize.
	RefIsGGUF, RefIsQuantised bool
	Warnings                  []string
}

// Prepare checks all that can be checked. The settings' Coders, which may be none, are measured beside the mixes.
func Prepare(ctx context.Context, settings task.Settings, options Options) (*Search, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	switch {
	case settings.HasServer():
		return nil, errors.New("a mix is made and measured by the built-in engine: name the models' files")
	case options.NoMeasure && (settings.Coders != nil || settings.Data != nil):
		return nil, errors.New("--no-measure scores nothing, so it takes no --coder or --data")
	}
	s := &Search{Options: options, settings: settings}
	if err := s.readGiven(); err != nil {
		return nil, err
	}
	// The search hands its imatrix to the views, and announces the comparison's phases among its own.
	settings.Imatrix, settings.Agenda = "", func(...task.Phase) {}
	c, err := evals.WithOwnCoders(ctx, settings, func(c *evals.Comparison, request task.Request) error {
		s.comparison, s.Models, s.work = c, c.Models, c.Work
		return s.plan(ctx, request)
	})
	if err != nil {
		return nil, err
	}
	s.Prepared = c.Prepared
	s.Record.Fingerprints.Calibration = s.sensitivities.Fingerprint
	if options.NoMeasure {
		// The mixes' fingerprints tell one such run from another.
		s.Record.Fingerprints.Coder = digest(s.Record.Coders)
		s.Record.Fingerprints.Data, s.Record.Fingerprints.TokenIDs = nil, ""
		s.Record.Coders, s.Outlines = nil, nil
	}
	return s, nil
}

// plan follows the reading of the data.
func (s *Search) plan(ctx context.Context, request task.Request) (err error) {
	if s.NoMeasure { // the data will not be used
		s.work.Warnings = nil
	}
	if s.ref, err = mixing.New(s.Models); err != nil {
		return err
	}
	var warnings []string
	for _, name := range s.From {
		more, err := s.ref.AddDonor(ctx, name)
		if err != nil {
			return fmt.Errorf("--from: %w", err)
		}
		warnings = append(warnings, more...)
	}
	if err := s.planChoices(); err != nil {
		return err
	}
	if err := s.addMixes(); err != nil {
		return err
	}
	if s.imatrix != nil {
		if err := s.useImatrix(); err != nil {
			return err
		}
	}
	if s.sensitivities != nil {
		err = s.checkSaved(ctx, s.comparison)
	} else {
		err = s.planCalibration(ctx, s.comparison, request)
	}
	if err != nil {
		return err
	}
	for _, warning := range slices.Concat(warnings, s.sensitivities.Caveats) {
		s.warnOfMixes(warning)
	}
	s.identifyMixes()
	return s.checkWrite()
}

// planChoices refuses a budget that cannot be kept.
func (s *Search) planChoices() error {
	if s.probes = s.ref.Probes(); len(s.probes) == 0 {
		return fmt.Errorf("no tensor of %s can be rounded: name the unquantised model", s.settings.Ref)
	}
	units, err := s.units(s.ref, s.probes)
	if err != nil {
		return err
	}
	s.listed, s.pinned = listChoices(s.ref, units), map[*mixing.Tensor]bool{}
	for _, own := range units {
		for _, tensor := range own.tensors {
			s.pinned[tensor] = own.pinned
		}
	}
	if s.parts, err = s.Options.parts(s.ref, units); err != nil {
		return err
	}
	for _, size := range s.Sizes {
		for index, own := range s.parts {
			if err := own.check(s.ref, s.budgetOf(index, size)); err != nil {
				return err
			}
		}
	}
	return nil
}

func digest(parts ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendln(nil, parts...)))
}

// Run does the long work, but for writing the files.
func (s *Search) Run(ctx context.Context, storage task.Storage) (result Result, err error) {
	if s.started {
		return result, errors.New("the search has already run")
	}
	s.started = true
	s.settings.Agenda(s.phases()...)
	prices, err := s.findPrices(ctx, storage)
	if err != nil {
		return result, err
	}
	result = Result{Sensitivities: s.sensitivities, Imatrix: s.imatrix, RefIsGGUF: s.ref.IsGGUF()}
	result.RefIsQuantised = slices.ContainsFunc(s.ref.Tensors, func(tensor *mixing.Tensor) bool {
		return tensor.Format.BlockWeights > 1
	})
	for _, own := range s.mixes {
		described, err := s.choose(own, prices)
		if err != nil {
			return result, err
		}
		result.Mixes = append(result.Mixes, described)
	}
	if !s.NoMeasure {
		if err := s.comparison.Remade(ctx); err != nil {
			return result, err
		}
		result.Folders, err = s.comparison.Run(ctx, storage)
	}
	result.Warnings = slices.Concat(s.Models.Warnings, s.work.Warnings)
	return result, err
}

// findPrices completes the sensitivities.
func (s *Search) findPrices(ctx context.Context, storage task.Storage) (p *prices, err error) {
	klds := savedKLDs(s.sensitivities)
	if s.calibration != nil {
		if klds, err = s.calibrate(ctx, storage.Store); err != nil {
			return nil, err
		}
	}
	s.settings.Phase(pricingPhase)
	p = newPrices(s.probes, klds, s.sensitivities.Tensors)
	if err := s.completePrices(ctx, p); err != nil {
		return nil, err
	}
	s.sensitivities.Tensors = nil
	var unmoved []string
	for _, tensor := range s.ref.Tensors {
		s.sensitivities.Tensors = append(s.sensitivities.Tensors, p.describe(tensor, s.listed[tensor]))
		if own := p.byTensor[tensor]; own != nil && own.kld == 0 {
			unmoved = append(unmoved, tensor.Name)
		}
	}
	if unmoved != nil {
		s.warnOfMixes(fmt.Sprintf("rounding %d of the tensors, such as %s, changed nothing on the calibration text, "+
			"so they are treated as the most sensitive", len(unmoved), unmoved[0]))
	}
	return p, nil
}

func (s *Search) phases() (phases []task.Phase) {
	if s.calibration != nil {
		phases = slices.Clone(s.calibration.phases)
	}
	phases = append(phases, task.Phase{Name: pricingPhase})
	if !s.NoMeasure {
		phases = append(phases, s.comparison.Phases()...)
	}
	if s.Write != "" {
		phases = append(phases, task.Phase{Name: writingPhase})
	}
	return phases
}
