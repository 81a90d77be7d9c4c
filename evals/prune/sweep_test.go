package prune_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/prune"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/metrics/moe"
	"github.com/moeval/moeval/results/folder"
	prunedoc "github.com/moeval/moeval/results/prune"
)

// smallJournal stops a run once it is full.
type smallJournal struct {
	lines []folder.Response
	room  int
}

var errJournalFull = errors.New("full")

func (j *smallJournal) Saved() ([]folder.Response, error) { return slices.Clone(j.lines), nil }

func (j *smallJournal) Save(line folder.Response) error {
	if len(j.lines) == j.room {
		return errJournalFull
	}
	j.lines = append(j.lines, line)
	return nil
}

// brief measures one window of the sample, and calibrates on some.
func brief(t *testing.T, ref string, context, calibrated int) task.Settings {
	settings := evalstest.Brief(t, ref)
	settings.Data, settings.Precision = nil, task.Auto
	settings.Context, settings.Calibration.Limit = context, calibrated
	return settings
}

// The tiered Kimi keeps its larger experts, so a variant's cache holds fewer than the ref's.
func TestCachesHoldAVariantsOwnSizes(t *testing.T) {
	const layers, resident = 6, 184_000
	options := prune.Options{
		Keep: []string{"6"}, Criteria: []string{"reap"}, Rubric: "none", Lambda: 0.5, Protect: 1,
		Device: moe.Device{Name: "small", ResidentGB: resident / moe.GB},
	}
	settings := brief(t, modeltest.Oracle(t, "kimi_k3", "coder"), 64, 2)
	sweep, err := prune.Prepare(t.Context(), settings, options)
	evalstest.Must(t, err)
	defer func() { evalstest.Must(t, sweep.Close()) }()
	result, err := sweep.Run(t.Context(), task.Storage{})
	evalstest.Must(t, err)
	for _, row := range result.Rows {
		if want := int(resident / layers / row.ExpertBytes); *row.CacheExperts != want || *row.NonresidentGB == 0 ||
			*row.HitRate == 1 || *row.HitRateGain <= 0 {
			t.Errorf("%s caches %d, want %d; it hits %v and gains %v",
				row.Name, *row.CacheExperts, want, *row.HitRate, *row.HitRateGain)
		}
	}
}

func TestSweepResumesItsRubric(t *testing.T) {
	options := prune.Options{Keep: []string{"8"}, Criteria: []string{"reap"}, MaxTokens: 1}
	evalstest.Must(t, options.SetDevice(prune.M5Air, 0))
	settings := brief(t, "demo", 16, 1)
	journal := &smallJournal{room: 25}
	run := func() (prunedoc.Result, error) {
		sweep, err := prune.Prepare(t.Context(), settings, options)
		evalstest.Must(t, err)
		defer func() { evalstest.Must(t, sweep.Close()) }()
		return sweep.Run(t.Context(), task.Storage{Journal: journal})
	}
	if _, err := run(); !errors.Is(err, errJournalFull) {
		t.Fatal(err)
	}
	journal.room, journal.lines[22].Text = 40, "kept"
	result, err := run()
	evalstest.Must(t, err)
	if kept := result.Samples[22]; len(result.Samples) != 40 || *kept.Response != "kept" || kept.Group != "K8_reap" {
		t.Errorf("%d samples, and %+v", len(result.Samples), kept)
	}
}
