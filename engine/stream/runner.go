package stream

import (
	"context"
	"errors"
	"unsafe"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/saving"
)

// accumulator holds the figures of consecutive sequences. Each kind of job fills its own field.
type accumulator struct {
	Measurements []Measurement `saved:"Measurements"`
	Routes       []Routes      `saved:"Routes"`
	Predictions  []Prediction  `saved:"Findings"`
	Sites        []Site        `saved:"Sites"`
	// Inputs are running sums, for each layer. A wave has its own outside its accumulator: see wave.inputs.
	Inputs []inputSums `saved:"Inputs"`
}

// finished is the saved state of the sequences that are done, which are the job's first.
type finished struct {
	Count       int         `saved:"Count"`
	Accumulator accumulator `saved:"Harvest"`
	Uncompared  bool        `saved:"Uncompared"`
	Misses      [][]int64   `saved:"Misses"`   // [model][sequence]
	Best        [][]int32   `saved:"Best"`     // [sequence][model]
	Searches    [][][]byte  `saved:"Searches"` // [sequence][model]
}

// Lists implements saving.Lister.
func (f *finished) Lists() []any {
	lists := []any{&f.Accumulator.Predictions, &f.Best, &f.Searches}
	for index := range f.Accumulator.Measurements {
		lists = append(lists, f.Accumulator.Measurements[index].Lists()...)
	}
	for index := range f.Accumulator.Routes {
		lists = append(lists, f.Accumulator.Routes[index].Lists()...)
	}
	for index := range f.Accumulator.Inputs {
		lists = append(lists, &f.Accumulator.Inputs[index].Sums)
	}
	return lists
}

// runner takes a plan through its waves, and saves what a later attempt needs in order to carry on.
type runner struct {
	*Plan
	name  string // of the saved state in the store
	label string // for the user
	done  finished
	saved int // how many of the finished sequences are in the store
	// resumed is the wave that an earlier attempt left half done, until run takes it up.
	resumed *paused
	cache   *cacheIndex // nil if there is none

	next int // among the waves
	// oneWave has run return after each wave.
	oneWave bool
	pacer   *pacer
	klds    []runningKLD // for each coder
}

// newRunner loads any progress that an earlier attempt saved. identity is whatever the figures depend on besides the
// models and the sequences.
func (p *Plan) newRunner(label string, identity ...any) *runner {
	j := p.job
	if backend := j.traits().Identity; backend != "" {
		identity = append(identity, backend)
	}
	for _, model := range j.Models {
		identity = append(identity, model.Name)
		if model.Encoding != "" {
			identity = append(identity, model.Encoding)
		}
		if model.Caching != nil {
			identity = append(identity, model.Caching.Capacity, model.Caching.Warm)
		}
	}
	for index := 0; index < len(j.Sequences) && j.Store != nil; index++ {
		identity = append(identity, saving.Key(j.Sequences[index].Tokens, j.Sequences[index].Scored))
	}
	r := &runner{Plan: p, name: label + "-" + saving.Key(identity...), label: label}
	var done finished
	known := j.Store.Load(r.name, &done) && j.restore(done) == nil
	if known {
		r.done, r.saved = done, done.Count
	}
	r.cache = j.indexCache()
	if r.cache != nil && !known {
		// Whether layers are compared must not change because this run has filled the cache.
		r.done.Uncompared = r.cache.onlyFinal()
		r.saveFinished()
	}
	wave := new(paused)
	isNext := j.Store.Load(r.waveName(), wave) && wave.First == r.done.Count
	if isNext && (!wave.Cached || r.cache.serves(span{wave.First, wave.End}, r.done.Uncompared)) {
		r.resumed = wave
	}
	r.replan()
	return r
}

func (r *runner) waveName() string { return r.name + "-wave" }

// replan cuts the remaining sequences into waves again, since the memory budget may have changed.
func (r *runner) replan() {
	j, first := r.job, r.done.Count
	if r.resumed != nil {
		if plan := j.planFrom(first, r.resumed.End); plan.Bytes <= j.Memory && j.fitsDevice(plan.needs) {
			r.Plan = plan
			j.Store.Tellf("the %s resumes after layer %d of sequences %d to %d, of %d", r.label, r.resumed.Layers,
				first+1, r.resumed.End, len(j.Sequences))
			return
		}
		j.Store.Tellf("the sequences that were under way do not fit in %s now, so they start again", j.budgets())
		r.resumed = nil
	}
	if first > 0 {
		r.Plan = j.planFrom(first, first)
		j.Store.Tellf("the %s resumes with %d of its %d sequences done", r.label, first, len(j.Sequences))
	}
}

// run computes the remaining waves, and returns the whole job's figures. For each wave, start makes an empty
// accumulator, and compute fills it.
func (r *runner) run(ctx context.Context, start func(*wave) accumulator, compute func(*wave)) (accumulator, error) {
	if r.next == len(r.waves) {
		return r.done.Accumulator, nil
	}
	if r.next == 0 {
		r.pacer = r.newPacer()
	}
	dev, err := r.job.OpenDeviceWith(ctx, device.Room{Host: r.needs.activations, Own: r.needs.own})
	if err != nil {
		return accumulator{}, err
	}
	defer dev.Close()
	defer r.saveUnsaved() // whatever ends the loop
	for _, span := range r.waves[r.next:] {
		dev.Rewind(device.Mark{})
		w := newWave(dev, r.job, span.first, span.end)
		w.runner = r
		if r.pacer != nil {
			w.report = r.pacer.reporter(r.next)
		}
		w.places, w.uncompared = r.places[span.first:span.end], r.done.Uncompared
		w.resumed, r.resumed = r.resumed, nil
		if w.resumed != nil {
			w.accumulator, w.cached = w.resumed.Accumulator, w.resumed.Cached
		} else {
			w.accumulator, w.cached = start(w), r.cache.serves(span, w.uncompared)
		}
		compute(w)
		if dev.Err() != nil {
			return accumulator{}, dev.Err()
		}
		r.merge(w)
		r.next++
		r.tellWaves()
		if r.job.Store.Due(r.finishedBytes()) {
			r.saveUnsaved()
		}
		if r.oneWave {
			break
		}
	}
	return r.done.Accumulator, nil
}

// merge adds a finished wave's figures to the job's.
func (r *runner) merge(w *wave) {
	whole, places := &r.done.Accumulator, make([]int, len(w.sequences))
	for index := range places {
		places[index] = w.first + index
	}
	for index, measurement := range w.Measurements {
		whole.Measurements[index].Add(measurement, places)
	}
	for index, routes := range w.Routes {
		at(&whole.Routes, index).Add(routes, places)
		if !r.job.traces { // so that memory does not grow with the text
			whole.Routes[index].Sum(r.job.Sequences)
		}
	}
	whole.Predictions = append(whole.Predictions, w.Predictions...)
	for index, site := range w.Sites {
		at(&whole.Sites, index).add(site, places)
	}
	whole.Inputs = w.inputs
	r.done.Count = w.end()
}

// finishedBytes estimates what saveUnsaved would write.
func (r *runner) finishedBytes() int64 {
	if r.saved == r.done.Count {
		return 0
	}
	perToken := len(r.job.Models) * int(unsafe.Sizeof(Token{}))
	if r.job.traces {
		perToken = TraceBytes * r.job.choices()
	}
	bytes := int64(perToken) * int64(r.job.tokens(0, r.done.Count))
	for _, layer := range r.done.Accumulator.Inputs {
		bytes += 4 * int64(len(layer.Sums))
	}
	return bytes
}

func (r *runner) saveUnsaved() {
	if r.saved < r.done.Count && r.saveFinished() {
		r.job.Store.Remove(r.waveName())
	}
}

func (r *runner) saveFinished() bool {
	j, done := r.job, r.done
	if !j.Store.Active() {
		return false
	}
	done.Misses = j.misses(0, done.Count)
	done.Best = make([][]int32, done.Count)
	done.Searches = make([][][]byte, done.Count)
	for index, sequence := range j.Sequences[:done.Count] {
		done.Best[index] = sequence.Best
		for _, search := range sequence.Searches {
			done.Searches[index] = append(done.Searches[index], search.Result())
		}
	}
	if !j.Store.Save(r.name, &done) {
		return false
	}
	r.saved = done.Count
	return true
}

// restore puts back the results that a job writes into its own sequences and models: Best, Searches and Misses.
func (j *Job) restore(done finished) (err error) {
	for index, sequence := range j.Sequences[:done.Count] {
		copy(sequence.Best, done.Best[index])
		for model, search := range sequence.Searches {
			err = errors.Join(err, search.Restore(done.Searches[index][model]))
		}
	}
	j.restoreMisses(0, done.Misses)
	return err
}

func (j *Job) misses(first, end int) [][]int64 {
	misses := make([][]int64, len(j.Models))
	for index, model := range j.Models {
		if model.Caching != nil {
			misses[index] = model.Caching.Misses[first:end]
		}
	}
	return misses
}

func (j *Job) restoreMisses(first int, misses [][]int64) {
	for index, model := range j.Models {
		if model.Caching != nil {
			copy(model.Caching.Misses[first:], misses[index])
		}
	}
}
