package evals_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/moeval/moeval/engine/modeltest"
	"github.com/moeval/moeval/evals"
	"github.com/moeval/moeval/evals/evalstest"
	"github.com/moeval/moeval/evals/prune"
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

// The tiered Kimi keeps its larger experts, so a variant's cache holds fewer than the ref's.
func TestCachesHoldAVariantsOwnSizes(t *testing.T) {
	const layers, resident = 6, 184_000
	options := prune.Options{
		Keep: []string{"6"}, Criteria: []string{"reap"}, Rubric: "none", Lambda: 0.5, Protect: 1,
		Device: moe.Device{Name: "small", ResidentGB: resident / moe.GB},
	}
	settings := evals.Settings{
		Ref: modeltest.Oracle(t, "kimi_k3", "coder"), Context: 64, Limit: 1, Calibration: evals.Calibration{Limit: 2}, Threads: 1, Memory: 1 << 30,
	}
	sweep, err := evals.Prune(t.Context(), settings, options)
	evalstest.Must(t, err)
	defer func() { evalstest.Must(t, sweep.Close()) }()
	result, err := sweep.Run(t.Context(), &smallJournal{})
	evalstest.Must(t, err)
	for _, row := range result.Rows {
		if want := int(resident / layers / row.ExpertBytes); *row.CacheExperts != want || *row.NonresidentGB == 0 || *row.HitRate == 1 || *row.HitRateGain <= 0 {
			t.Errorf("%s caches %d, want %d; it hits %v and gains %v", row.Name, *row.CacheExperts, want, *row.HitRate, *row.HitRateGain)
		}
	}
}

func TestSweepResumesItsRubric(t *testing.T) {
	options := prune.Options{Keep: []string{"8"}, Criteria: []string{"reap"}, MaxTokens: 1}
	evalstest.Must(t, options.SetDevice(prune.M5Air, 0))
	settings := evals.Settings{Ref: "demo", Context: 16, Limit: 1, Calibration: evals.Calibration{Limit: 1}, Threads: 1, Memory: 1 << 30}
	journal := &smallJournal{room: 25}
	run := func() (prunedoc.Result, error) {
		sweep, err := evals.Prune(t.Context(), settings, options)
		evalstest.Must(t, err)
		defer func() { evalstest.Must(t, sweep.Close()) }()
		return sweep.Run(t.Context(), journal)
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
