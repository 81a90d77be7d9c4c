package evals

import (
	"cmp"
	"context"
	"errors"

	"github.com/moeval/moeval/evals/prune"
	prunedoc "github.com/moeval/moeval/results/prune"
)

// Prune prepares a sweep of ways to prune the ref, which take the place of the settings' Coders.
//
// The types of the options and the result are internal: they serve moeval's command, and their members may change.
func Prune(ctx context.Context, settings Settings, options prune.Options) (*prune.Sweep, error) {
	err := options.Check()
	for _, data := range settings.Data {
		err = cmp.Or(err, prunedoc.CheckDomain(data.Domain))
	}
	if err != nil {
		return nil, err
	}
	settings.Coders = nil
	for _, variant := range options.Variants() {
		settings.Coders = append(settings.Coders, variant.Coder())
	}
	if settings.HasServer() {
		return nil, errors.New("a server does not show its experts: name the ref's files")
	}
	tasks, err := prune.LoadRubric(options.Rubric)
	if err != nil {
		return nil, err
	}
	settings.sweeps = true
	c, err := onText(ctx, settings, "", func(*Comparison) {})
	if err != nil {
		return nil, err
	}
	record := c.Outlines[0].Run
	record.Fingerprints.Coder, record.Settings["coder"] = "", settings.Coders
	s, err := prune.New(ctx, prune.Input{
		Options: options, Group: c.lineup, Work: c.work, DataSource: c.dataSource(), Job: *c.job(c.work.Sequences), Tasks: tasks,
		Calibration: c.calibration, Calibrate: c.calibrate, Phase: c.settings.Phase, Record: record, Long: settings.Long,
		Memory: c.memory,
	})
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return s, nil
}
