package evals

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals/experts"
	"github.com/moeval/moeval/evals/kld"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/caveat"
	expertsdoc "github.com/moeval/moeval/results/experts"
)

// Calibration says what the coders prune: and tiered: rank the ref's experts by. The zero Calibration is the
// built-in sample.
type Calibration struct {
	Data  []Data
	Limit int // sequences of each Data; 0 for all
	// Profile, in place of Data, is a file that the command experts saved. It also gives every coder's tiers.
	Profile string
}

// calibrationInput is a Calibration's profile, or its texts, which have been checked.
type calibrationInput struct {
	texts   []task.Source
	profile *expertsdoc.Profile
}

// read comes before the models are opened, so that a mistyped name does not wait for a download.
func (c Calibration) read() (input calibrationInput, err error) {
	switch {
	case c.Limit < 0:
		return input, errors.New("the calibration's limit must not be below 0")
	case c.Profile != "" && len(c.Data) > 0:
		return input, errors.New("experts are ranked by a calibration text or by a profile, not both")
	case c.Profile != "":
		saved, err := expertsdoc.ReadProfile(c.Profile)
		return calibrationInput{profile: &saved}, err
	case len(c.Data) == 0:
		c.Data = []Data{{Path: datasets.Sample}}
	}
	input.texts = Settings{Data: c.Data}.sources()
	return input, kld.Check(input.texts, kld.Protocol, c.Limit)
}

// calibrates reports whether the ref's experts are to be ranked.
func (c *Comparison) calibrates() bool {
	return c.settings.sweeps || slices.ContainsFunc(c.lineup.Models, func(model llm.Model) bool { return model.Ranked })
}

// planCalibration follows the evaluation's own preparation.
func (c *Comparison) planCalibration(ctx context.Context, input calibrationInput, request task.Request) (err error) {
	needed := c.calibrates()
	switch own := c.settings.Calibration; {
	case input.profile != nil:
		c.resolved["profile"] = own.Profile
		err = c.useProfile(ctx, *input.profile, needed)
	case needed:
		err = c.planOnText(ctx, input.texts, request)
	case len(own.Data) > 0:
		c.work.Warnf("--calibration is not used: no coder ranks experts on a text" + caveat.Harmless)
	}
	if err != nil || c.calibration == nil {
		return err
	}
	if warning := c.calibration.Overlap(c.work); warning != "" {
		c.warnOfCalibration(warning)
	}
	for index := range c.lineup.Models {
		if model := &c.lineup.Models[index]; model.Ranked {
			model.Fingerprint = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, model.Fingerprint, c.calibration.Fingerprint, c.settings.tierPercents())))
		}
	}
	return nil
}

// warnOfCalibration names the coders that it bears on, unless that is all of them. A profile gives every coder's tiers.
func (c *Comparison) warnOfCalibration(warning string) {
	coders := c.lineup.Models[1:]
	ranked := slices.DeleteFunc(slices.Clone(coders), func(coder llm.Model) bool { return !coder.Ranked })
	if len(ranked) == len(coders) || c.settings.sweeps || c.settings.Calibration.Profile != "" {
		c.work.Warnf("%s", warning)
		return
	}
	for _, coder := range ranked {
		c.work.Warnf("%s: %s", coder.Name, warning)
	}
}

func (c *Comparison) planOnText(ctx context.Context, texts []task.Source, request task.Request) error {
	const longestWindow = 2048 // a benchmark's --ctx can be far longer than routing needs
	request.Limit, request.Context = c.settings.Calibration.Limit, min(request.Context, longestWindow)
	text, err := kld.Prepare(ctx, request, texts, kld.Protocol)
	if err != nil {
		return fmt.Errorf("the calibration text: %w", err)
	}
	job := c.job(nil)
	job.Study, job.Watched = nil, nil
	c.calibration, err = experts.Calibrate(text, *job)
	if err := c.memory.Defer(err); err != nil {
		return err
	}
	var paths []string
	for _, data := range text.Data {
		paths = append(paths, data.Source)
	}
	c.resolved["calibration"], c.resolved["calibration-limit"] = slices.Compact(paths), nil
	if request.Limit > 0 {
		c.resolved["calibration-limit"] = request.Limit
	}
	for _, warning := range text.Warnings {
		c.warnOfCalibration("the calibration text: " + warning)
	}
	if len(c.settings.Calibration.Data) == 0 {
		const format = "experts are ranked on the built-in sample of %d tokens: " +
			"give a text like your users' as --calibration"
		c.warnOfCalibration(fmt.Sprintf(format, c.calibration.Tokens))
	}
	return nil
}

// useProfile ranks the views at once, and notes the tiers of each coder that the profile fits.
func (c *Comparison) useProfile(ctx context.Context, saved expertsdoc.Profile, needed bool) error {
	path, ref := c.settings.Calibration.Profile, c.lineup.Models[0]
	if c.served() && !needed {
		c.work.Warnf("--profile is not used: routing is not measured where a server takes part" + caveat.Harmless)
		return nil
	}
	if c.settings.tierPercents() != new(Settings).tierPercents() {
		c.work.Warnf("--tiers is not used: the tiers are the profile's, so give it to the command experts" +
			caveat.Harmless)
	}
	for _, inherited := range saved.Caveats {
		c.work.Warnf("the profile: %s", inherited)
	}
	c.profiled = map[int][]llm.Usage{}
	for index, model := range c.lineup.Models {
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
		if c.profiled[index] = fitted.Usage; index == 0 || c.calibration == nil {
			c.calibration = fitted
		}
		same, err := c.isProfiled(ctx, saved, ref, numbered)
		if err != nil {
			return err
		}
		if !same {
			c.work.Warnf("the profile %s was made from other files (%s): its rankings mean nothing unless that is the same model", path, saved.Model)
		}
	}
	return c.lineup.Rank(c.profiled[0])
}

// calibrate is the first of the long work.
func (c *Comparison) calibrate(ctx context.Context) error {
	if c.calibration == nil || c.calibration.Usage != nil {
		return nil
	}
	c.settings.Phase("calibrating")
	if err := c.calibration.Run(ctx); err != nil {
		return err
	}
	if err := c.lineup.Rank(c.calibration.Usage); err != nil {
		return err
	}
	return c.allowRounding(ctx) // for the networks that Rank has made anew
}

// tiersOf returns the tiers of a coder's layer, and whether they are a profile's; nil if they are to be cross-fitted.
func (c *Comparison) tiersOf(coder, layer int) (tiers []uint8, profiled bool) {
	own := &c.lineup.Models[coder].Network.Layers[layer]
	if own.Tiers() != nil || c.profiled[coder] == nil {
		return own.Tiers(), false
	}
	for _, expert := range own.Origins() {
		tiers = append(tiers, c.profiled[coder][layer].Tiers[expert])
	}
	return tiers, tiers != nil
}

func (s Settings) tierPercents() [2]float64 { return *cmp.Or(s.TierPercents, &[2]float64{15, 30}) }
