package stream

import (
	"fmt"
	"time"

	"github.com/moeval/moeval/engine/effort"
)

// This file says what share of a job's time has passed. A wave's steps are its layers, and then those below. A
// rehearsal counts the effort of each.

// The steps that follow the layers.
const (
	headStep = iota
	forksStep
	answersStep
	stepsAfterLayers
)

// depth is the number of layers of the deepest model.
func (j *Job) depth() (layers int) {
	for _, model := range j.Models {
		layers = max(layers, len(model.Network.Layers))
	}
	return layers
}

// beginHeadStep reports the start of a step of the output heads, and returns the function that reports the rest.
func (w *wave) beginHeadStep(step int) func(done float64) {
	report := func(done float64) { w.report(w.job.depth()+step, done, "output head") }
	report(0)
	return report
}

// marks has the effort of a wave before each of its steps, and then that of the whole wave.
type marks []float64

func (m marks) whole() float64 { return m[len(m)-1] }

// at returns the effort up to a share of a step.
func (m marks) at(step int, done float64) float64 { return m[step] + done*(m[step+1]-m[step]) }

// marksOf rehearses a wave. cached and uncompared are as in wave.
func (j *Job) marksOf(s span, cached, uncompared bool) (m marks) {
	dev, work := effort.Count(j.Rehearsal())
	w := newWave(dev, j, s.first, s.end)
	w.cached, w.uncompared = cached, uncompared
	m = marks{0}
	w.report = func(step int, _ float64, _ string) {
		for len(m) <= step {
			m = append(m, work.Estimate(j.settings()))
		}
	}
	w.rehearse()
	w.report(j.depth()+stepsAfterLayers, 0, "")
	return m
}

// Effort estimates the time of the whole job, in the unit of effort.Work.Estimate, if no cache stands in for the ref.
func (p *Plan) Effort() (sum float64) {
	for _, own := range p.parts {
		sum += own.Effort()
	}
	for _, wave := range p.waves {
		sum += p.job.marksOf(wave, false, false).whole()
	}
	return sum
}

// Effort is as for a Plan.
func (p *Profiler) Effort() float64 { return p.plan.Effort() }

// pacer turns the steps of a runner's waves into shares of the job.
type pacer struct {
	job   *Job
	marks []marks
	// starts has the share of the job that comes before each wave, and then 1.
	starts []float64
	// The effort and the time that layers, and the steps after them, have taken so far.
	layers, heads struct{ effort, seconds float64 }
}

// savedShare is that of the sequences which are done.
func (r *runner) savedShare() float64 {
	return float64(r.job.tokens(0, r.done.Count)) / float64(r.job.tokens(0, len(r.job.Sequences)))
}

// newPacer returns nil if nobody asks for progress.
func (r *runner) newPacer() *pacer {
	if r.job.Progress == nil {
		return nil
	}
	saved := r.savedShare()
	p := &pacer{job: r.job, starts: []float64{saved}}
	var whole, sum float64
	for _, wave := range r.waves {
		own := r.job.marksOf(wave, r.cache.serves(wave, r.done.Uncompared), r.done.Uncompared)
		p.marks = append(p.marks, own)
		whole += own.whole()
	}
	for _, own := range p.marks {
		sum += own.whole()
		p.starts = append(p.starts, min(saved+(1-saved)*sum/whole, 1))
	}
	return p
}

// headsFactor is how much longer than the layers the later steps have taken, for the same effort.
func (p *pacer) headsFactor() float64 {
	if min(p.layers.effort, p.layers.seconds, p.heads.effort, p.heads.seconds) <= 0 {
		return 1
	}
	return (p.heads.seconds / p.heads.effort) / (p.layers.seconds / p.layers.effort)
}

// reporter returns the function through which a wave tells how far it is. The times of the earlier waves correct the
// weight of its heads.
func (p *pacer) reporter(index int) func(step int, done float64, stage string) {
	own, factor := p.marks[index], p.headsFactor()
	layers := own[p.job.depth()]
	weigh := func(effort float64) float64 { return min(effort, layers) + factor*max(effort-layers, 0) }
	var lastEffort float64
	var lastTime time.Time
	return func(step int, done float64, stage string) {
		effort := own.at(step, done)
		if !lastTime.IsZero() {
			spent := &p.heads
			if lastEffort < layers {
				spent = &p.layers
			}
			spent.effort += effort - lastEffort
			spent.seconds += time.Since(lastTime).Seconds()
		}
		if len(p.marks) > 1 {
			stage = fmt.Sprintf("wave %d/%d, %s", index+1, len(p.marks), stage)
		}
		start, end := p.starts[index], p.starts[index+1]
		p.job.Progress(min(start+(end-start)*weigh(effort)/weigh(own.whole()), end), stage)
		lastEffort, lastTime = effort, time.Now()
	}
}
