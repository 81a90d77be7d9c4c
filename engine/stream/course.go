package stream

import (
	"context"
	"errors"
	"unsafe"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/saving"
	"github.com/moeval/moeval/internal/budget"
)

// harvest is what a job has found out about consecutive sequences. Each kind of job fills its own part.
type harvest struct {
	Measurements []Measurement `saved:"Measurements"`
	Routes       []Routes      `saved:"Routes"`
	Findings     []Finding     `saved:"Findings"`
}

// finished is the saved state of the sequences that are done, which are the job's first.
type finished struct {
	Count      int        `saved:"Count"`
	Harvest    harvest    `saved:"Harvest"`
	Uncompared bool       `saved:"Uncompared"`
	Misses     [][]int64  `saved:"Misses"`   // [model][sequence]
	Best       [][]int32  `saved:"Best"`     // [sequence][model]
	Searches   [][][]byte `saved:"Searches"` // [sequence][model]
}

// Lists implements saving.Lister.
func (f *finished) Lists() []any {
	lists := []any{&f.Harvest.Findings, &f.Best, &f.Searches}
	for index := range f.Harvest.Measurements {
		lists = append(lists, f.Harvest.Measurements[index].Lists()...)
	}
	for index := range f.Harvest.Routes {
		lists = append(lists, f.Harvest.Routes[index].Lists()...)
	}
	return lists
}

// course takes a plan through its waves, and saves what a later attempt needs in order to carry on.
type course struct {
	*Plan
	name  string
	label string // for the user
	done  finished
	saved int // of the sequences that are done
	// resumed is the wave that an earlier attempt left, until it is taken up.
	resumed *paused
	cache   *cacheUse // nil if there is none
}

// newCourse takes up what the store holds. identity is anything else on which the harvest depends.
func (p *Plan) newCourse(label string, identity ...any) *course {
	j := p.job
	for _, model := range j.Models {
		if identity = append(identity, model.Name); model.Caching != nil {
			identity = append(identity, model.Caching.Capacity, model.Caching.Warm)
		}
	}
	for index := 0; index < len(j.Sequences) && j.Store != nil; index++ {
		identity = append(identity, saving.Key(j.Sequences[index].Tokens, j.Sequences[index].Scored))
	}
	c := &course{Plan: p, name: label + "-" + saving.Key(identity...), label: label}
	var done finished
	known := j.Store.Load(c.name, &done) && j.restore(done) == nil
	if known {
		c.done, c.saved = done, done.Count
		c.makeRoom()
	}
	if c.cache = j.surveyCache(); c.cache != nil && !known {
		// Whether layers are compared must not change because this run has filled the cache.
		c.done.Uncompared = c.cache.onlyFinal()
		c.saveFinished()
	}
	if wave := new(paused); j.Store.Load(c.waveName(), wave) && wave.First == c.done.Count &&
		(!wave.Cached || c.cache.serves(span{wave.First, wave.End}, c.done.Uncompared)) {
		c.resumed = wave
	}
	c.replan()
	return c
}

// makeRoom lengthens the saved lists of tokens for the rest of the job, with only one of them in memory twice.
func (c *course) makeRoom() {
	rest := c.job.scoredTokens(c.done.Count, len(c.job.Sequences))
	for index := range c.done.Harvest.Measurements {
		tokens := &c.done.Harvest.Measurements[index].Tokens
		*tokens = append(make([]Token, 0, len(*tokens)+rest), *tokens...)
		budget.MakeRoom(measuredBytes * int64(len(*tokens)))
	}
}

func (c *course) waveName() string { return c.name + "-wave" }

// replan cuts the rest anew, since the memory may have changed.
func (c *course) replan() {
	j, first := c.job, c.done.Count
	if c.resumed != nil {
		if plan := j.planFrom(first, c.resumed.End); plan.Bytes <= j.Memory {
			c.Plan = plan
			j.Store.Tellf("the %s resumes after layer %d of sequences %d to %d, of %d", c.label, c.resumed.Layers, first+1, c.resumed.End, len(j.Sequences))
			return
		}
		j.Store.Tellf("the sequences that were under way do not fit in --memory now, so they start again")
		c.resumed = nil
	}
	if first > 0 {
		c.Plan = j.planFrom(first, first)
		j.Store.Tellf("the %s resumes with %d of its %d sequences done", c.label, first, len(j.Sequences))
	}
}

// run gives each wave a harvest from start, has work fill it, and gather add it to the whole.
func (c *course) run(ctx context.Context, start func(*wave) harvest, work func(*wave), gather func(whole *harvest, part harvest, places []int)) (harvest, error) {
	if len(c.waves) == 0 {
		return c.done.Harvest, nil
	}
	dev, err := c.job.OpenDevice(ctx, c.activationBytes)
	if err != nil {
		return harvest{}, err
	}
	defer dev.Close()
	defer c.saveUnsaved() // whatever ends the loop
	for index, span := range c.waves {
		dev.Rewind(device.Mark{})
		v := newWave(dev, c.job, span.first, span.end)
		v.course, v.places, v.report, v.uncompared = c, c.places[span.first:span.end], c.reporter(index), c.done.Uncompared
		if v.resumed, c.resumed = c.resumed, nil; v.resumed != nil {
			v.harvest, v.cached = v.resumed.Harvest, v.resumed.Cached
		} else {
			v.harvest, v.cached = start(v), c.cache.serves(span, v.uncompared)
		}
		if work(v); dev.Err() != nil {
			return harvest{}, dev.Err()
		}
		places := make([]int, len(v.sequences))
		for index := range places {
			places[index] = span.first + index
		}
		gather(&c.done.Harvest, v.harvest, places)
		if c.done.Count = span.end; c.job.Store.Due(c.finishedBytes()) {
			c.saveUnsaved()
		}
	}
	return c.done.Harvest, nil
}

// finishedBytes estimates what saveUnsaved would write.
func (c *course) finishedBytes() int64 {
	if c.saved == c.done.Count {
		return 0
	}
	perToken := len(c.job.Models) * int(unsafe.Sizeof(Token{}))
	if c.job.traces {
		perToken = TraceBytes * c.job.choices()
	}
	return int64(perToken) * int64(c.job.tokens(0, c.done.Count))
}

func (c *course) saveUnsaved() {
	if c.saved < c.done.Count && c.saveFinished() {
		c.job.Store.Remove(c.waveName())
	}
}

func (c *course) saveFinished() bool {
	j, done := c.job, c.done
	if !j.Store.Active() {
		return false
	}
	done.Misses, done.Best, done.Searches = j.misses(0, done.Count), make([][]int32, done.Count), make([][][]byte, done.Count)
	for index, sequence := range j.Sequences[:done.Count] {
		done.Best[index] = sequence.Best
		for _, search := range sequence.Searches {
			done.Searches[index] = append(done.Searches[index], search.Result())
		}
	}
	if !j.Store.Save(c.name, &done) {
		return false
	}
	c.saved = done.Count
	return true
}

// restore puts back what finished sequences left outside the harvest.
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
