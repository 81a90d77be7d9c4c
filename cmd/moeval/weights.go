package main

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/folder"
)

// A pass checksums the weights as it reads them. Bytes that it has not read are read for that alone: at the end,
// and before that if it costs little, so that a stopped run can be resumed on a copy of its models.
const (
	freeBytes = 512 << 20 // of each model
	// bytesPerSecond more for each second that the run has taken. That is 2 % of a slow disk's speed.
	bytesPerSecond = 10 << 20
	weightsPeriod  = 5 * time.Second
)

// weightsLog keeps the identity of a run's weights in its run.json.
type weightsLog struct {
	models  *llm.Group // nil if the command opens none
	threads int

	lock    sync.Mutex
	claimed *folder.Claimed
	started time.Time
	updated time.Time
}

// identify returns an entry for the ref and for each coder.
func (w *weightsLog) identify(ctx context.Context, mostBytes int64) (all []results.Weights, err error) {
	identities, err := w.models.Identify(ctx, w.threads, mostBytes)
	for _, identity := range identities {
		all = append(all, results.Weights(identity))
	}
	return all, err
}

// begin puts in a record what is known of the weights before the work. It reads a model whole only if that is the
// one way to tell whether an unfinished run had it too, as after the model was copied.
func (w *weightsLog) begin(ctx context.Context, record *results.Run, unfinished []results.Run) (err error) {
	for _, run := range unfinished {
		for index, earlier := range run.Fingerprints.Weights {
			if index >= len(w.models.Models) || w.models.Models[index].Stored == nil || earlier.Content == "" {
				continue
			}
			stored := w.models.Models[index].Stored
			if _, err := stored.Complete(ctx, w.threads, llm.Identity(earlier)); err != nil {
				return err
			}
		}
	}
	record.Fingerprints.Weights, err = w.identify(ctx, freeBytes)
	return err
}

// follow starts to keep a folder up to date.
func (w *weightsLog) follow(claimed *folder.Claimed, record results.Run) error {
	if w.models == nil {
		return nil
	}
	// A run of the first release recorded only samples of its weights, so they must be older than it.
	if earlier := claimed.Earlier; claimed.Resumed && claimed.HasProgress() && earlier.Fingerprints.Weights == nil &&
		w.lastChanged(true).After(earlier.Started) {
		return fmt.Errorf("%s holds an unfinished run whose models' files have been replaced since it began: "+
			"choose another --out, or remove it", claimed.Dir())
	}
	w.lock.Lock()
	defer w.lock.Unlock()
	w.claimed, w.started, w.updated = claimed, time.Now(), time.Now()
	return claimed.SetWeights(record.Fingerprints.Weights)
}

// update is called whenever the run makes progress. What fails here fails again, and is reported, at the end.
func (w *weightsLog) update(ctx context.Context) {
	w.lock.Lock()
	defer w.lock.Unlock()
	if w.claimed == nil || time.Since(w.updated) < weightsPeriod {
		return
	}
	if all, err := w.identify(ctx, freeBytes+int64(time.Since(w.started).Seconds())*bytesPerSecond); err == nil {
		_ = w.claimed.SetWeights(all)
	}
	w.updated = time.Now()
}

// settle comes between a run's work and its results. It fails if a model has been written to meanwhile.
func (w *weightsLog) settle(ctx context.Context, record *results.Run) (err error) {
	if w.models == nil {
		return nil
	}
	record.Fingerprints.Weights, err = w.identify(ctx, math.MaxInt64)
	if err != nil {
		return err
	}
	claimed := w.claimed
	w.claimed = nil // whose run.json now belongs to the results
	return claimed.SetWeights(record.Fingerprints.Weights)
}

// lastChanged is the latest time at which a model's files were written or moved into place. With onlySampled,
// it leaves out the models whose fingerprints cover every byte.
func (w *weightsLog) lastChanged(onlySampled bool) (last time.Time) {
	for _, model := range w.models.Models {
		if model.Stored == nil {
			continue
		}
		changed, sampled := model.Stored.LastChanged()
		if changed.After(last) && (sampled || !onlySampled) {
			last = changed
		}
	}
	return last
}
