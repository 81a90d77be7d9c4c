package evals

import "github.com/moeval/moeval/evals/task"

// Phases lists those of a comparison's run.
func (c *Comparison) Phases() []task.Phase {
	phases := c.Calibration.Phases()
	if c.runner != nil {
		phases = append(phases, c.runner.Phases()...)
	}
	if c.unmeasured {
		return phases
	}
	comparing := task.Phase{Name: task.Comparing}
	// Only a pass over known sequences has an effort, and a lone phase needs none.
	if (len(phases) > 0 || c.addCoders != nil) && c.runner == nil && !c.served() {
		job := c.Job(c.Work.Sequences)
		c.Settings.Shard.Keep(job)
		if plan, err := job.Plan(); err == nil { // or else the pass reports the error
			comparing = task.PassPhase(task.Comparing, plan.Effort())
		}
	}
	return append(phases, comparing)
}
