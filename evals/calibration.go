package evals

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals/experts"
	"github.com/moeval/moeval/evals/kld"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/caveat"
	expertsdoc "github.com/moeval/moeval/results/experts"
)

// readCalibration returns the profile, or if there is none, checks the texts. It comes before the models are opened,
// so that a mistyped name does not wait for a download.
func readCalibration(calibration task.Calibration) (*expertsdoc.Profile, error) {
	if calibration.Profile == "" {
		return nil, kld.Check(calibration.Data, task.OwnProtocol, calibration.Limit)
	}
	if len(calibration.Data) > 0 {
		return nil, errors.New("experts are ranked by a calibration text or by a profile, not both")
	}
	profile, err := expertsdoc.ReadProfile(calibration.Profile)
	return &profile, err
}

// calibrates reports whether the ref's experts are to be ranked.
func (c *Comparison) calibrates() bool {
	return c.ownPass || slices.ContainsFunc(c.Models.Models, func(model llm.Model) bool { return model.Ranked })
}

// planCalibration follows the evaluation's own preparation.
func (c *Comparison) planCalibration(
	ctx context.Context, profile *expertsdoc.Profile, request task.Request,
) (err error) {
	needed := c.calibrates()
	switch own := c.Settings.Calibration; {
	case profile != nil:
		c.Record.Settings["profile"] = own.Profile
		err = c.useProfile(ctx, *profile, needed)
	case needed:
		err = c.planOnText(ctx, request)
	case len(own.Data) > 0 && c.addCoders == nil:
		c.Work.Warnf("--calibration is not used: no coder ranks experts on a text" + caveat.Harmless)
	}
	if err != nil || c.Calibration == nil {
		return err
	}
	if warning := c.Calibration.Overlap(c.Work); warning != "" {
		c.warnOfCalibration(warning)
	}
	for index := range c.Models.Models {
		if model := &c.Models.Models[index]; model.Ranked {
			model.Fingerprint = RankedFingerprint(model.Fingerprint, c.Calibration.Fingerprint, c.Settings.TierPercents)
		}
	}
	return nil
}

// RankedFingerprint is that of a view once its experts are ranked by a calibration.
func RankedFingerprint(view, calibration string, tierPercents [2]float64) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, view, calibration, tierPercents)))
}

// warnOfCalibration names the coders that it bears on, unless that is all of them. A profile gives every coder's tiers.
func (c *Comparison) warnOfCalibration(warning string) {
	coders := c.Models.Models[1:]
	ranked := slices.DeleteFunc(slices.Clone(coders), func(coder llm.Model) bool { return !coder.Ranked })
	if len(ranked) == len(coders) || c.ownPass || c.Settings.Calibration.Profile != "" {
		c.Work.Warnf("%s", warning)
		return
	}
	for _, coder := range ranked {
		c.Work.Warnf("%s: %s", coder.Name, warning)
	}
}

func (c *Comparison) planOnText(ctx context.Context, request task.Request) (err error) {
	const longestWindow = 2048 // a benchmark's --ctx can be far longer than routing needs
	request.Limit, request.Context = c.Settings.Calibration.Limit, min(request.Context, longestWindow)
	request.Data, request.Protocol = task.OrSample(c.Settings.Calibration.Data), task.OwnProtocol
	text := new(task.Work)
	if err := kld.Prepare(ctx, request, text); err != nil {
		return fmt.Errorf("the calibration text: %w", err)
	}
	job := c.Job(nil)
	job.Analysis, job.Watched = nil, nil
	c.Calibration, err = experts.Calibrate(text, *job)
	if err := c.Settings.Budget.Defer(err); err != nil {
		return err
	}
	var paths []string
	for _, data := range text.Data {
		paths = append(paths, data.Source)
	}
	c.Record.Settings["calibration"] = slices.Compact(paths)
	c.Record.Settings["calibration-limit"] = task.UnlessZero(request.Limit)
	for _, warning := range text.Warnings {
		c.Calibration.Caveats = append(c.Calibration.Caveats, "the calibration text: "+warning)
	}
	if len(c.Settings.Calibration.Data) == 0 {
		const format = "experts are ranked on the built-in sample of %d tokens: " +
			"give a text like your users' as --calibration"
		c.Calibration.Caveats = append(c.Calibration.Caveats, fmt.Sprintf(format, c.Calibration.Tokens))
	}
	for _, warning := range c.Calibration.Caveats {
		c.warnOfCalibration(warning)
	}
	return nil
}

// useProfile ranks the views at once, and notes the tiers of each coder that the profile fits.
func (c *Comparison) useProfile(ctx context.Context, saved expertsdoc.Profile, needed bool) error {
	path, ref := c.Settings.Calibration.Profile, c.Models.Models[0]
	if c.served() && !needed {
		c.Work.Warnf("--profile is not used: routing is not measured where a server takes part" + caveat.Harmless)
		return nil
	}
	if c.Settings.TierPercents != task.Defaults().TierPercents {
		c.Work.Warnf("--tiers is not used: the tiers are the profile's, so give it to the command experts" +
			caveat.Harmless)
	}
	for _, inherited := range saved.Caveats {
		c.Work.Warnf("the profile: %s", inherited)
	}
	c.profiled = map[int][]llm.Usage{}
	for index, model := range c.Models.Models {
		if model.Server != nil || index == 0 && !needed {
			continue
		}
		numbered := model // whose numbering of the experts the profile must have
		if model.View {
			numbered = ref
		}
		fitted, err := experts.SavedCalibration(saved, numbered.Model)
		if err != nil {
			return fmt.Errorf("the profile %s is another model's: %w", path, err)
		}
		c.profiled[index] = fitted.Usage
		if index == 0 || c.Calibration == nil {
			c.Calibration = fitted
		}
		same, err := c.isProfiled(ctx, saved, ref, numbered)
		if err != nil {
			return err
		}
		if !same {
			c.Work.Warnf("the profile %s was made from other files (%s): "+
				"its rankings mean nothing unless that is the same model", path, saved.Model)
		}
	}
	return c.Models.Rank(c.profiled[0])
}

// Calibrate is the first of the long work. It fills in the Calibration, and has the coders choose their experts.
func (c *Comparison) Calibrate(ctx context.Context, storage task.Storage) error {
	if c.Calibration == nil || c.Calibration.Usage != nil {
		return nil
	}
	c.Settings.Phase(task.Calibrating)
	if err := c.Calibration.Run(ctx, storage.Store); err != nil {
		return err
	}
	if err := c.Models.Rank(c.Calibration.Usage); err != nil {
		return err
	}
	return c.Remade(ctx)
}

// tiersOf returns the tiers of a coder's layer, and whether they are a profile's; nil if they are to be cross-fitted.
func (c *Comparison) tiersOf(coder, layer int) (tiers []uint8, profiled bool) {
	own := &c.Models.Models[coder].Network.Layers[layer]
	if own.Tiers() != nil || c.profiled[coder] == nil {
		return own.Tiers(), false
	}
	for _, expert := range own.Origins() {
		tiers = append(tiers, c.profiled[coder][layer].Tiers[expert])
	}
	return tiers, tiers != nil
}
